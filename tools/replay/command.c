/* fpuvm replay */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/commands.h"
#include "tools/output/doc.h"
#include "tools/output/outfile.h"
#include "tools/replay/study.h"

enum {
    OPTION_POLICY = 1,
    OPTION_COSTS,
    OPTION_SWEEP = OPTION_COSTS + COST_OPTION_COUNT,
    OPTION_FORMAT,
    OPTION_HTML,
    OPTION_SVG,
    OPTION_PROFILES,
};

static const struct option_spec options[] = {
    {OPTION_POLICY, "--policy", "LIST", "policies, with commas between them (all)"},
    COST_OPTIONS(OPTION_COSTS, "kernel"),
    {OPTION_SWEEP, "--sweep", "WHAT", "vary trap-cost, threshold, period, or counter (both)"},
    FORMAT_OPTION(OPTION_FORMAT),
    {OPTION_HTML, "--html", "FILE", "also write a page with charts"},
    {OPTION_SVG, "--svg", "FILE", "also write the chart of cost against trap cost"},
    {OPTION_PROFILES, "--profiles", NULL, "list the cost profiles and their sources"},
    {0},
};

enum sweep {
    SWEEP_TRAP_COST,
    SWEEP_THRESHOLD,
    SWEEP_PERIOD,
    SWEEP_COUNTER,
    SWEEP_NONE,
};

static const char *const sweep_names[] = {"trap-cost", "threshold", "period", "counter", NULL};

struct replay {
    char **argv;
    const char *path, *name; /* of the trace */
    struct cost_options costs;
    unsigned sweep;
    enum format format;
    bool list_profiles;
    struct outfile html, svg;
    struct policy_list policies;
    struct trace trace;
    struct study study;
};

static bool take_option(struct replay *replay, const struct cli_parser *parser, int option)
{
    switch (option) {
    case OPTION_POLICY:
        return cli_policies(parser->value, &replay->policies);
    case OPTION_SWEEP:
        return cli_choice(parser, sweep_names, &replay->sweep);
    case OPTION_FORMAT:
        return cli_format(parser, &replay->format);
    case OPTION_HTML:
        replay->html.name = parser->value;
        return true;
    case OPTION_SVG:
        replay->svg.name = parser->value;
        return true;
    case OPTION_PROFILES:
        replay->list_profiles = true;
        return true;
    case CLI_OPERAND:
        if (replay->path) {
            cli_error("replay takes one trace, and '%s' is a second", parser->value);
            return false;
        }
        replay->path = parser->value;
        return true;
    default:
        return option >= OPTION_COSTS &&
               cost_options_take(&replay->costs, parser, option - OPTION_COSTS);
    }
}

static bool list_profiles(enum format format)
{
    static const char *const columns[] = {"profile", "trap",   "save", "restore",
                                          "unit",    "source", NULL};
    struct table table;

    table_init(&table, columns);
    for (const struct cost_profile *profile = cost_profiles; profile->name; profile++) {
        table_text(&table, "%s", profile->name);
        table_cost(&table, profile->costs.trap);
        table_cost(&table, profile->costs.save);
        table_cost(&table, profile->costs.restore);
        table_text(&table, "%s", profile->unit);
        table_text(&table, "%s", profile->source);
    }

    bool ok = table_print(&table, format, stdout);

    table_free(&table);
    return ok;
}

static bool open_output(struct outfile *file)
{
    return !file->name || outfile_open(file, file->name);
}

static bool read_trace(struct replay *replay)
{
    struct text_file file;
    bool ok = text_open(&file, replay->path, "the trace") && open_output(&replay->html) &&
              open_output(&replay->svg) && trace_read(&replay->trace, &file);

    replay->name = file.name;
    text_close(&file);
    return ok;
}

static json_t *to_json(const struct replay *replay, const struct table *runs,
                       const struct table *sweep)
{
    const struct cost_profile *profile = &replay->study.profile;
    const struct trace *trace = &replay->trace;
    struct ranking ranking = study_ranking(&replay->study);
    json_t *rows = table_rows(runs);
    json_t *oracle = json_incref(json_array_get(rows, replay->policies.count));

    json_array_remove(rows, replay->policies.count);

    json_t *result = json_pack(
        "{s:i, s:{s:I, s:I, s:I, s:i, s:i}, s:{s:f, s:f, s:f, s:s, s:s}, s:o, s:o, s:s}", "format",
        1, "trace", "rows", (json_int_t)trace->rows, "used_rows", (json_int_t)trace->used_rows,
        "switches", (json_int_t)replay->study.eager.switches, "contexts", (int)trace->context_count,
        "vcpus", (int)trace->vcpu_count, "costs", "trap", profile->costs.trap, "save",
        profile->costs.save, "restore", profile->costs.restore, "unit", profile->unit, "source",
        profile->source, "runs", rows, "oracle", oracle, "winner",
        replay->policies.items[study_winner(&replay->study)].name);

    if (json_object_update_new(result,
                               json_pack("{s:o, s:s?, s:o}", "verdict",
                                         prose_to_json(study_verdict(&replay->study)), "advice",
                                         ranking_advice(&ranking, &trace->warnings), "warnings",
                                         warnings_to_json(&trace->warnings))) ||
        (sweep && json_object_set_new(result, "sweep", table_rows(sweep))) ||
        (replay->sweep == SWEEP_TRAP_COST &&
         json_object_set_new(result, "changes", study_changes(&replay->study)))) {
        json_decref(result);
        return NULL;
    }
    return result;
}

static bool print_changes(const struct study *study)
{
    json_t *changes = study_changes(study), *change;
    size_t i;

    if (!changes) {
        cli_error("out of memory");
        return false;
    }
    putchar('\n');
    json_array_foreach (changes, i, change)
        printf("The winner changes from %s to %s where a trap costs about %.1f pairs (%.4g %s).\n",
               json_string_value(json_object_get(change, "from")),
               json_string_value(json_object_get(change, "to")),
               json_real_value(json_object_get(change, "trap_in_pairs")),
               json_real_value(json_object_get(change, "trap_cost")), study->profile.unit);
    if (!json_array_size(changes))
        puts("The winner is the same at every one of these trap costs.");
    json_decref(changes);
    return true;
}

static bool print_for_people(const struct replay *replay, const struct table *table)
{
    const struct cost_profile *profile = &replay->study.profile;
    const struct trace *trace = &replay->trace;
    struct doc doc = {.out = stdout, .started = true};

    printf(
        "slices: %" PRIu64 " (%.1f%% use the FPU)  switches: %" PRIu64 "  contexts: %u  vCPUs: %u\n"
        "trap: %g  save: %g  restore: %g %s (%s)\n\n",
        trace->rows, 100 * (double)trace->used_rows / (double)trace->rows,
        replay->study.eager.switches, trace->context_count, trace->vcpu_count, profile->costs.trap,
        profile->costs.save, profile->costs.restore, profile->unit, profile->name);
    if (!table_print(table, FORMAT_TABLE, stdout))
        return false;
    if (replay->sweep == SWEEP_NONE) {
        doc_advice(&doc, study_verdict(&replay->study));
        return doc_finish(&doc);
    }
    if (trace->warnings.flaws) {
        putchar('\n');
        warnings_explain(&trace->warnings, stdout);
    }
    return replay->sweep != SWEEP_TRAP_COST || print_changes(&replay->study);
}

static bool print_csv(const struct table *table, const struct warnings *warnings)
{
    char *line = warnings_to_line(warnings);
    struct table noted = *table;

    noted.failed |= !line;
    noted.last_column = "warnings";
    noted.last_cell = line;

    bool ok = table_print(&noted, FORMAT_CSV, stdout);

    free(line);
    return ok;
}

static bool print_results(const struct replay *replay, const struct table *sweep)
{
    struct table runs;
    bool ok;

    study_table(&replay->study, &runs);
    if (replay->format == FORMAT_JSON)
        ok = print_json(to_json(replay, &runs, sweep), stdout);
    else if (replay->format == FORMAT_CSV)
        ok = print_csv(sweep ? sweep : &runs, &replay->trace.warnings);
    else
        ok = print_for_people(replay, sweep ? sweep : &runs);
    table_free(&runs);
    doc_warnings(&(struct doc){.out = stdout}, NULL, replay->trace.warnings.sentences);
    return ok;
}

static bool write_files(struct replay *replay, const struct table *sweep)
{
    if (replay->svg.stream) {
        study_draw_costs(&replay->study, replay->svg.stream);
        if (!outfile_commit(&replay->svg))
            return false;
    }
    return !replay->html.stream || (study_write_page(&replay->study, replay->name, sweep,
                                                     replay->argv, replay->html.stream) &&
                                    outfile_commit(&replay->html));
}

static bool report(struct replay *replay)
{
    const char *columns[CLI_POLICIES_MAX + 5];
    struct table table = {0}, *sweep = replay->sweep == SWEEP_NONE ? NULL : &table;
    bool ok = true;

    warn_of_switches(&replay->trace.warnings, (double)replay->study.eager.switches, 0);
    if (replay->trace.warnings.failed)
        return !cli_error("out of memory");
    if ((replay->sweep == SWEEP_TRAP_COST || replay->html.stream || replay->svg.stream) &&
        !study_sweep(&replay->study))
        return false;
    if (replay->sweep == SWEEP_TRAP_COST)
        study_sweep_table(&replay->study, columns, &table);
    else if (sweep)
        ok = study_counter_table(&replay->study, replay->sweep != SWEEP_PERIOD,
                                 replay->sweep != SWEEP_THRESHOLD, &table);
    ok = ok && write_files(replay, sweep) && print_results(replay, sweep);
    table_free(&table);
    return ok;
}

static bool run(struct replay *replay)
{
    struct cli_parser parser = {.command = &command_replay, .next = replay->argv + 1};

    for (int option; (option = cli_next(&parser)) != CLI_END;)
        if (!take_option(replay, &parser, option))
            return false;
    if (replay->list_profiles)
        return list_profiles(replay->format);
    if (!replay->path) {
        cli_error("replay needs a trace: a CSV file, or - for standard input");
        return false;
    }
    if (!replay->policies.count)
        cli_all_policies(&replay->policies);
    return costs_load(replay->costs.source, &replay->study.profile) &&
           costs_override(&replay->costs, &replay->study.profile) && read_trace(replay) &&
           study_play(&replay->study) && report(replay);
}

static int replay_main(int argc, char **argv)
{
    struct replay *replay = calloc(1, sizeof(*replay));

    (void)argc;
    if (!replay)
        return cli_error("out of memory");
    replay->argv = argv;
    replay->costs = COST_OPTIONS_NONE;
    replay->costs.source = cost_profiles[0].name;
    replay->sweep = SWEEP_NONE;
    replay->study.trace = &replay->trace;
    replay->study.policies = &replay->policies;

    bool ok = run(replay);

    outfile_discard(&replay->html);
    outfile_discard(&replay->svg);
    trace_free(&replay->trace);
    free(replay);
    return ok ? 0 : STATUS_FAILED;
}

const struct command command_replay = {
    .name = "replay",
    .usage = "[OPTION...] TRACE",
    .summary = "Run every policy on a recorded schedule; needs no KVM",
    .details =
        "TRACE is CSV, or - for standard input. It has a row for each slice, and the columns\n"
        "vcpu, context and used_fpu (0 or 1); it may have exits, domain, pinned and ns.\n"
        "'fpuvm run --trace FILE' records one.",
    .options = {options},
    .main = replay_main,
};
