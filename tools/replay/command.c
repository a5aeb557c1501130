/* fpuvm replay */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/commands.h"
#include "tools/output/outfile.h"
#include "tools/replay/study.h"

enum {
    OPTION_POLICY = 1,
    OPTION_COSTS,
    OPTION_TRAP_COST,
    OPTION_SAVE_COST,
    OPTION_RESTORE_COST,
    OPTION_SWEEP,
    OPTION_FORMAT,
    OPTION_HTML,
    OPTION_SVG,
    OPTION_PROFILES,
};

static const struct option_spec options[] = {
    {OPTION_POLICY, "--policy", "LIST", "policies, with commas between them (all)"},
    {OPTION_COSTS, "--costs", "SOURCE", "a profile (kernel), or a file of doctor's JSON"},
    {OPTION_TRAP_COST, "--trap-cost", "T", "the cost of a trap, without its save and restore"},
    {OPTION_SAVE_COST, "--save-cost", "S", "the cost of a save, in the same unit"},
    {OPTION_RESTORE_COST, "--restore-cost", "R", "the cost of a restore, likewise"},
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
    const char *costs_name;
    struct unit_costs given;
    unsigned sweep;
    enum format format;
    bool list_profiles;
    struct outfile html, svg;
    struct policy_list policies;
    struct trace trace;
    struct study study;
    char source[ADVICE_MAX];
};

static bool take_option(struct replay *replay, const struct cli_parser *parser, int option)
{
    switch (option) {
    case OPTION_POLICY:
        return cli_policies(parser->value, &replay->policies);
    case OPTION_COSTS:
        replay->costs_name = parser->value;
        return true;
    case OPTION_TRAP_COST:
        return cli_cost(parser, &replay->given.trap);
    case OPTION_SAVE_COST:
        return cli_cost(parser, &replay->given.save);
    case OPTION_RESTORE_COST:
        return cli_cost(parser, &replay->given.restore);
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
        return false;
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

/* Flags go over the profile or file, wherever they stand on the command line. */
static bool settle_costs(struct replay *replay)
{
    static const char *const names[] = {"trap", "save", "restore"};
    struct cost_profile *profile = &replay->study.profile;
    double *const costs[] = {&profile->costs.trap, &profile->costs.save, &profile->costs.restore};
    const double given[] = {replay->given.trap, replay->given.save, replay->given.restore};
    size_t given_count = 0;

    if (!costs_load(replay->costs_name, profile))
        return false;
    for (size_t i = 0; i < COUNT_OF(costs); i++) {
        if (!isnan(given[i])) {
            *costs[i] = given[i];
            given_count++;
        } else if (isnan(*costs[i])) {
            cli_error("%s: doctor could not measure a %s; give --%s-cost, in ns", profile->name,
                      names[i], names[i]);
            return false;
        }
    }
    if (given_count == COUNT_OF(costs)) {
        *profile = (struct cost_profile){"given", profile->costs, "units", "the command line"};
    } else if (given_count) {
        snprintf(replay->source, sizeof(replay->source), "the command line, and for the rest %s",
                 profile->source);
        profile->name = "given";
        profile->source = replay->source;
    }
    return true;
}

static bool open_output(struct outfile *file)
{
    return !file->name || outfile_open(file, file->name);
}

static bool read_trace(struct replay *replay)
{
    struct source source;
    bool ok = source_open(&source, replay->path, "the trace") && open_output(&replay->html) &&
              open_output(&replay->svg) && trace_read(&replay->trace, &source);

    replay->name = source.name;
    source_close(&source);
    return ok;
}

static json_t *to_json(const struct replay *replay, const struct table *runs,
                       const struct table *sweep)
{
    const struct cost_profile *profile = &replay->study.profile;
    const struct trace *trace = &replay->trace;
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

    if ((sweep && json_object_set_new(result, "sweep", table_rows(sweep))) ||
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
    char advice[ADVICE_MAX];

    printf(
        "slices: %" PRIu64 " (%.1f%% use the FPU)  switches: %" PRIu64 "  contexts: %u  vCPUs: %u\n"
        "trap: %g  save: %g  restore: %g %s (%s)\n\n",
        trace->rows, 100 * (double)trace->used_rows / (double)trace->rows,
        replay->study.eager.switches, trace->context_count, trace->vcpu_count, profile->costs.trap,
        profile->costs.save, profile->costs.restore, profile->unit, profile->name);
    if (!table_print(table, FORMAT_TABLE, stdout))
        return false;
    if (replay->sweep == SWEEP_TRAP_COST) {
        putchar('\n');
        return print_changes(&replay->study);
    }
    study_advise(&replay->study, advice);
    if (replay->sweep == SWEEP_NONE)
        printf("\n%s\n", advice);
    return true;
}

static bool print_results(const struct replay *replay, const struct table *sweep)
{
    struct table runs;
    bool ok;

    study_table(&replay->study, &runs);
    if (replay->format == FORMAT_JSON)
        ok = print_json(to_json(replay, &runs, sweep), stdout);
    else if (replay->format == FORMAT_CSV)
        ok = table_print(sweep ? sweep : &runs, FORMAT_CSV, stdout);
    else
        ok = print_for_people(replay, sweep ? sweep : &runs);
    table_free(&runs);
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
    return settle_costs(replay) && read_trace(replay) && study_play(&replay->study) &&
           report(replay);
}

static int replay_main(int argc, char **argv)
{
    struct replay *replay = calloc(1, sizeof(*replay));

    (void)argc;
    if (!replay)
        return cli_error("out of memory");
    replay->argv = argv;
    replay->costs_name = cost_profiles[0].name;
    replay->given = (struct unit_costs){NAN, NAN, NAN};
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
        "vcpu, context and used_fpu (0 or 1); it may have exits, domain and pinned.\n"
        "'fpuvm run --trace FILE' records one.",
    .options = {options},
    .main = replay_main,
};
