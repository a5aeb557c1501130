/* Comparisons as one page. */
#include <inttypes.h>
#include <stdlib.h>

#include "tools/compare/comparison.h"
#include "tools/output/chart.h"
#include "tools/output/html.h"

#define MS_PER_NS     1e-6
#define GUESTS_LISTED 8

static const char *const reasons[] = {"fpu_trap", "syscall", "preempt", "fault"};

/* Writes text that was allocated. False if it was not. */
static bool write_owned(FILE *out, const char *tag, char *text)
{
    bool ok = text != NULL;

    if (ok)
        html_element(out, tag, "%s", text);
    free(text);
    return ok;
}

static bool write_table(FILE *out, struct table *table)
{
    html_table(out, table);
    table_free(table);
    return !table->failed;
}

static void draw_runs(const struct comparison *comparison, FILE *out)
{
    const struct policy_list *policies = comparison->policies;
    double exits[CLI_POLICIES_MAX][COUNT_OF(reasons)];
    struct series bars[CLI_POLICIES_MAX];
    struct spread times[CLI_POLICIES_MAX];

    for (size_t i = 0; i < policies->count; i++) {
        struct summary ns = comparison_summary(comparison, i, ALL_GUESTS, &metric_wall);

        for (size_t j = 0; j < COUNT_OF(reasons); j++) {
            struct metric metric = {reasons[j], "exits", reasons[j]};

            exits[i][j] = comparison_summary(comparison, i, ALL_GUESTS, &metric).median;
        }
        bars[i] = (struct series){policies->items[i].name, exits[i]};
        times[i] = (struct spread){policies->items[i].name,
                                   {ns.min * MS_PER_NS, ns.lower_quartile * MS_PER_NS,
                                    ns.median * MS_PER_NS, ns.upper_quartile * MS_PER_NS,
                                    ns.max * MS_PER_NS}};
    }
    chart_bars(out, "Exits by reason", reasons, COUNT_OF(reasons), bars, policies->count);
    chart_spreads(out,
                  comparison->emulated ? "Emulated time in ms, which means nothing"
                                       : "Time in ms: median, quartiles and extremes",
                  times, policies->count);
}

static bool draw_replay(const struct comparison *comparison, FILE *out)
{
    struct study study = {
        .trace = &comparison->trace,
        .policies = comparison->policies,
        .profile = {.name = comparison->emulated ? "emulated" : "this host",
                    .costs = comparison->costs},
    };

    if (!study_play(&study) || !study_sweep(&study))
        return false;
    html_element(out, "p class=\"note\"",
                 "The next two charts replay %" PRIu64
                 " slices from one more run. They price FPU work "
                 "alone: a trap was measured at %.0f ns, a save at %.0f and a restore at %.0f.",
                 comparison->trace.rows, comparison->costs.trap, comparison->costs.save,
                 comparison->costs.restore);
    study_draw_costs(&study, out);
    return study_draw_timeline(&study, out);
}

static bool write_guests(const struct comparison *comparison, bool per_guest, FILE *out)
{
    size_t count = json_array_size(comparison_guests(comparison, 0));
    struct wide_table wide;
    bool ok = true;

    for (size_t guest = 0; ok && guest < count; guest++) {
        if (!per_guest && guest == GUESTS_LISTED) {
            html_element(out, "div class=\"note\"", "and %zu more", count - guest);
            break;
        }
        ok = write_owned(out, per_guest ? "h3" : "div class=\"note\"",
                         comparison_guest_name(comparison, guest));
        if (ok && per_guest) {
            comparison_table(comparison, guest, &wide);
            ok = write_table(out, &wide.table);
        }
    }
    return ok;
}

static bool write_counts(const struct comparison *comparison, bool per_guest, FILE *out)
{
    json_t *warnings = comparison_warnings(comparison), *warning;
    struct wide_table wide;
    size_t i;

    if (!warnings)
        return false;
    json_array_foreach (warnings, i, warning)
        html_element(out, "p class=\"warning\"", "Warning: %s", json_string_value(warning));
    json_decref(warnings);
    comparison_table(comparison, ALL_GUESTS, &wide);
    return write_table(out, &wide.table) && write_guests(comparison, per_guest, out);
}

static bool write_overview(const struct comparison *comparisons, size_t count, FILE *out)
{
    struct wide_table wide;

    if (!write_owned(out, "p class=\"advice\"", overview_verdict(comparisons, count)))
        return false;
    html_element(out, "p",
                 "Figures are medians of %zu interleaved runs, and ± is half the distance between "
                 "the quartiles.",
                 comparison_runs(comparisons));
    if (count == 1 || !comparison_is_timed(comparisons))
        return true;
    html_element(out, "p",
                 "Time against the fastest policy's; * is slower by more than the noise.");
    overview_table(comparisons, count, &wide);
    return write_table(out, &wide.table);
}

static void write_setting(const json_t *report, char *const *argv, FILE *out)
{
    html_element(out, "h2", "Host and command");
    html_command(out, argv);
    html_element(out, "p", "Gate: %s.", json_string_value(json_object_get(report, "gate")));
    html_element(out, "h3", "Host");
    html_facts(out, json_object_get(report, "host"));
    html_element(out, "h3", "Settings");
    html_facts(out, json_object_get(report, "settings"));
}

bool write_comparisons_page(const struct comparison *comparisons, size_t count, bool per_guest,
                            char *const *argv, FILE *out)
{
    html_begin(out, "FPU policies compared on KVM");

    bool ok = write_overview(comparisons, count, out);

    for (const struct comparison *one = comparisons; ok && one < comparisons + count; one++) {
        if (one->summary)
            html_element(out, "h2", "%s: %s", one->name, one->summary);
        ok = (count == 1 || write_owned(out, "p", comparison_verdict(one))) &&
             write_counts(one, per_guest, out);
        draw_runs(one, out);
        if (ok && !draw_replay(one, out))
            return false;
    }
    write_setting(json_array_get(comparisons->reports[comparisons->policies->count - 1], 0), argv,
                  out);
    html_end(out);
    if (!ok)
        cli_error("out of memory");
    return ok;
}
