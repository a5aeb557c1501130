/* A study as charts, and as a page. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "tools/output/chart.h"
#include "tools/output/doc.h"
#include "tools/output/html.h"
#include "tools/replay/study.h"

#define TIMELINE_CONTEXTS 8
#define COST_CEILING      2 /* times eager's: above it no policy is of interest */

enum {
    SHADE_USED = ROW_TRAP + 1,
};

static const struct shade shades[] = {
    [ROW_CLOSED] = {"FPU not used", "#dde1e6"}, [ROW_OWNER] = {"owner hit", "#009e73"},
    [ROW_PRELOAD] = {"preload", "#56b4e9"},     [ROW_TRAP] = {"trap", "#d55e00"},
    [SHADE_USED] = {"FPU used", "#1f2328"},
};

void study_draw_costs(const struct study *study, FILE *out)
{
    const struct unit_costs *costs = &study->profile.costs;
    double eager = play_cost(&study->eager, costs);
    double values[CLI_POLICIES_MAX][SWEEP_POINTS], least[SWEEP_POINTS];
    struct series lines[CLI_POLICIES_MAX], oracle = {"below the oracle", least};
    struct plot plot = {
        .title = study->trace->warnings.flaws
                     ? "Cost against the cost of a trap (from a flawed trace)"
                     : "Cost against the cost of a trap (lower is better)",
        .x_title = "cost of a trap, in pairs of a save and a restore",
        .y_title = "cost, with eager's as 1",
        .x = sweep_ratios,
        .points = SWEEP_POINTS,
        .y_most = COST_CEILING,
        .mark = costs->trap / (costs->save + costs->restore),
        .mark_name = study->profile.name,
        .floor = &oracle,
    };

    /* Even eager's one restore may be free. */
    eager = eager > 0 ? eager : costs->save;
    for (size_t point = 0; point < SWEEP_POINTS; point++)
        least[point] = play_cost(&study->oracle, costs) / eager;
    for (size_t i = 0; i < study->policies->count; i++) {
        for (size_t point = 0; point < SWEEP_POINTS; point++)
            values[i][point] = study->swept[i][point] / eager;
        lines[i] = (struct series){study->policies->items[i].name, values[i]};
    }
    chart_lines(out, &plot, lines, study->policies->count);
}

static const struct play *play_at(const struct study *study, size_t index, const char **name)
{
    bool oracle = index == study->policies->count;

    *name = oracle ? "oracle" : study->policies->items[index].name;
    return oracle ? &study->oracle : &study->plays[index];
}

bool study_draw_timeline(const struct study *study, FILE *out)
{
    const struct trace *trace = study->trace;
    unsigned char cells[TIMELINE_CONTEXTS + CLI_POLICIES_MAX + 1][TIMELINE_ROWS];
    char names[TIMELINE_CONTEXTS][CLI_POLICY_NAME_MAX];
    struct strip strips[COUNT_OF(cells)];
    struct packed_row *buffer = malloc(TRACE_BLOCK_ROWS * sizeof(*buffer));
    size_t length = 0, count = 0;
    const struct packed_row *rows = buffer ? trace_block(trace, 0, buffer, &length) : NULL;

    if (!buffer)
        cli_error("out of memory");
    if (!rows) {
        free(buffer);
        return false;
    }
    length = length < TIMELINE_ROWS ? length : TIMELINE_ROWS;
    for (; count < TIMELINE_CONTEXTS && count < trace->context_count; count++) {
        for (size_t i = 0; i < length; i++)
            cells[count][i] = rows[i].context != count ? STRIP_BLANK
                              : rows[i].used           ? SHADE_USED
                                                       : ROW_CLOSED;
        if (count < trace->context_names.count)
            snprintf(names[count], sizeof(names[0]), "context %s",
                     trace->context_names.texts[count]);
        else
            snprintf(names[count], sizeof(names[0]), "context %zu", count);
        strips[count] = (struct strip){names[count], cells[count]};
    }
    free(buffer);
    for (size_t policy = 0; policy <= study->policies->count; policy++, count++) {
        const struct play *play = play_at(study, policy, &strips[count].name);

        for (size_t i = 0; i < length; i++)
            cells[count][i] = (unsigned char)play->timeline[i];
        strips[count].cells = cells[count];
    }
    chart_strips(out, "The first slices, and what each policy did in them", shades,
                 COUNT_OF(shades), strips, count, length);
    return true;
}

static void draw_bars(const struct study *study, FILE *out)
{
    static const char *const cost_parts[] = {"traps", "saves", "restores"};
    static const char *const exit_parts[] = {"FPU traps", "the trace's own exits"};
    const struct unit_costs *costs = &study->profile.costs;
    double spent[CLI_POLICIES_MAX + 1][3], exits[CLI_POLICIES_MAX + 1][2];
    struct series cost_bars[CLI_POLICIES_MAX + 1], exit_bars[CLI_POLICIES_MAX + 1];
    size_t count = study->policies->count + 1;

    for (size_t i = 0; i < count; i++) {
        const char *name;
        const struct vfpu_stats *stats = &play_at(study, i, &name)->stats;

        spent[i][0] = (double)stats->traps * costs->trap;
        spent[i][1] = (double)stats->saves * costs->save;
        spent[i][2] = (double)stats->restores * costs->restore;
        exits[i][0] = (double)stats->traps;
        exits[i][1] = (double)study->trace->exits;
        cost_bars[i] = (struct series){name, spent[i]};
        exit_bars[i] = (struct series){name, exits[i]};
    }
    chart_bars(out, "Where the cost goes", cost_parts, COUNT_OF(cost_parts), cost_bars, count);
    chart_bars(out, "Exits by reason", exit_parts, COUNT_OF(exit_parts), exit_bars, count);
}

static void write_setting(const struct study *study, char *const *argv, FILE *out)
{
    const struct cost_profile *profile = &study->profile;
    struct utsname host;

    html_element(out, "h2", "Costs, host and command");
    html_element(out, "p", "A trap costs %g, a save %g and a restore %g %s. Source: %s.",
                 profile->costs.trap, profile->costs.save, profile->costs.restore, profile->unit,
                 profile->source);
    if (uname(&host) == 0)
        html_element(out, "p",
                     "Replayed on %s %s, %s. Nothing was timed: every figure is a count, or a "
                     "count times a cost, and is the same on any host.",
                     host.sysname, host.release, host.machine);
    html_command(out, argv);
}

bool study_write_page(const struct study *study, const char *trace_name, const struct table *extra,
                      char *const *argv, FILE *out)
{
    const struct trace *trace = study->trace;
    struct doc doc = {.out = out, .html = true};
    struct table table;

    html_begin(out, "FPU policies on a recorded schedule");
    doc_advice(&doc, study_verdict(study));
    doc_warnings(&doc, NULL, trace->warnings.sentences);
    html_element(out, "p",
                 "The trace is %s. Slices: %" PRIu64 ", of which %.1f%% use the FPU. Contexts: %u. "
                 "vCPUs: %u.",
                 trace_name, trace->rows, 100 * (double)trace->used_rows / (double)trace->rows,
                 trace->context_count, trace->vcpu_count);
    html_element(out, "h2", "Counts and costs");
    study_table(study, &table);
    doc_table(&doc, &table);
    draw_bars(study, out);
    html_element(out, "h2", "On other hosts");
    study_draw_costs(study, out);
    if (extra)
        html_table(out, extra);
    html_element(out, "h2", "Timeline");
    if (!study_draw_timeline(study, out))
        return false;
    write_setting(study, argv, out);
    html_end(out);
    return doc_finish(&doc);
}
