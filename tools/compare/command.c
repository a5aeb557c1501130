/* fpuvm compare */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/commands.h"
#include "tools/compare/export.h"
#include "tools/compare/measure.h"
#include "tools/compare/page.h"
#include "tools/compare/suite.h"
#include "tools/launch/functions.h"
#include "tools/launch/inputs.h"
#include "tools/launch/supervise.h"
#include "tools/output/outfile.h"

#define DEFAULT_RUNS  7
#define EMULATED_RUNS 1 /* repeats only steady the times, which then mean nothing */

enum {
    OPTION_POLICY = OPTION_OWN,
    OPTION_RUNS,
    OPTION_WORKLOAD,
    OPTION_LIST,
    OPTION_PER_GUEST,
    OPTION_VARYING_OUTPUT,
    OPTION_FORMAT,
    OPTION_HTML,
    OPTION_VERBOSE,
    OPTION_COSTS,
};

static const struct option_spec own_options[] = {
    {OPTION_POLICY, "--policy", "LIST", "policies, with commas between them (all)"},
    {OPTION_RUNS, "--runs", "N", "timed runs of each policy (7); checking times takes 5"},
    COST_OPTIONS(OPTION_COSTS, "measured here"),
    {OPTION_WORKLOAD, "--workload", "LIST", "workloads or groups of the bundled suite (demo)"},
    {OPTION_VERBOSE, "--verbose", NULL, "show the tables of each workload"},
    {OPTION_LIST, "--list", NULL, "list the bundled suite"},
    {OPTION_PER_GUEST, "--per-guest", NULL, "also show each guest's own counts"},
    {OPTION_VARYING_OUTPUT, "--varying-output", NULL, "check only statuses, not what guests print"},
    FORMAT_OPTION(OPTION_FORMAT),
    {OPTION_HTML, "--html", "FILE", "also write a page with charts"},
    {0},
};

struct compare {
    char **argv;
    struct run_options options;
    struct plan plan;
    struct policy_list policies;
    uint64_t runs;
    bool chosen[WORKLOADS_MAX], any_chosen;
    bool list, verbose, per_guest, emulated, slice_given;
    enum format format;
    struct doc terminal;
    struct outfile html;
    struct workload_words words;
    struct comparison comparisons[WORKLOADS_MAX];
    size_t count;
    int guest_status;
};

static bool take_option(struct compare *compare, const struct cli_parser *parser, int id)
{
    switch (id) {
    case OPTION_POLICY:
        return cli_policies(parser->value, &compare->policies);
    case OPTION_RUNS:
        return cli_count(parser, 1, RUNS_MAX, &compare->runs);
    case OPTION_WORKLOAD:
        compare->any_chosen = true;
        return suite_choose(parser->value, compare->chosen);
    case OPTION_LIST:
        compare->list = true;
        return true;
    case OPTION_VERBOSE:
        compare->verbose = true;
        return true;
    case OPTION_PER_GUEST:
        compare->verbose = compare->per_guest = true;
        return true;
    case OPTION_VARYING_OUTPUT:
        compare->plan.varying_output = true;
        return true;
    case OPTION_FORMAT:
        return cli_format(parser, &compare->format);
    case OPTION_HTML:
        compare->html.name = parser->value;
        return true;
    default:
        if (id >= OPTION_COSTS)
            return cost_options_take(&compare->plan.prices.options, parser, id - OPTION_COSTS);
        compare->slice_given |= id > 0 && strcmp(parser->name, "--slice") == 0;
        return run_options_take(&compare->options, parser, id);
    }
}

static bool parse(struct compare *compare)
{
    struct cli_parser parser = {.command = &command_compare, .next = compare->argv + 1};
    struct plan *plan = &compare->plan;
    int id;

    plan->prices.options = COST_OPTIONS_NONE;
    compare->emulated = getenv("FPUVM_EMULATED");
    compare->runs = compare->emulated ? EMULATED_RUNS : DEFAULT_RUNS;
    while ((id = cli_next(&parser)) != CLI_END && id != CLI_OPERAND)
        if (!take_option(compare, &parser, id))
            return false;
    if (!compare->policies.count)
        cli_all_policies(&compare->policies);
    if (!prices_load(&plan->prices))
        return false;
    plan->options = &compare->options;
    plan->runs = (unsigned)compare->runs;
    plan->record = compare->html.name;
    plan->bundled = id == CLI_END && compare->options.copies == 1;
    compare->options.config.needs_gate = plan->record;
    for (size_t i = 0; i < compare->policies.count; i++)
        compare->options.config.needs_gate |= vfpu_policy_traps(&compare->policies.items[i].policy);
    if (plan->bundled)
        return compare->any_chosen || suite_choose("demo", compare->chosen);
    if (compare->any_chosen) {
        cli_error("--workload picks from the bundled suite; give it or guests, not both");
        return false;
    }
    return run_options_guests(&compare->options, id == CLI_END ? parser.next : parser.next - 1);
}

/* With --verbose, people get each workload's tables as it ends. */
static int compare_one(struct compare *compare, const struct workload *workload)
{
    struct comparison *comparison = &compare->comparisons[compare->count];

    *comparison = (struct comparison){.name = workload ? workload->name : "guests",
                                      .summary = workload ? workload->summary : NULL,
                                      .real = workload && workload->needs,
                                      .policies = &compare->policies,
                                      .prices = compare->plan.prices.at,
                                      .emulated = compare->emulated};

    int status = measure(&compare->plan, comparison, &compare->guest_status);

    if (status) {
        comparison_free(comparison);
        return status == STATUS_SKIPPED ? 0 : status;
    }
    compare->count++;
    if (compare->format == FORMAT_TABLE && compare->verbose)
        show_workload(&compare->terminal, comparison, compare->per_guest);
    show_warnings(&compare->terminal, comparison);
    return ferror(stdout) ? STATUS_FAILED : 0;
}

static int compare_suite(struct compare *compare)
{
    struct machine_config *config = &compare->options.config;
    const struct machine_config given = *config;
    bool varying_output = compare->plan.varying_output;
    int status = 0;

    for (size_t i = 0; !status && workloads[i].name; i++) {
        const struct workload *workload = &workloads[i];

        if (!compare->chosen[i] || !suite_is_installed(workload))
            continue;
        if (!suite_words(workload, &compare->words) ||
            !run_options_guests(&compare->options, compare->words.words))
            return STATUS_FAILED;
        /* Most guests give way by themselves, and with no timer their counts are repeatable. */
        config->slice_ns =
            compare->slice_given || workload->flags & WORKLOAD_TIMER ? given.slice_ns : 0;
        config->env = workload->needs ? suite_environment : given.env;
        compare->plan.varying_output = varying_output || workload->flags & WORKLOAD_PRINTS_TIMES;
        status = compare_one(compare, workload);
    }
    return status || compare->count ? status : cli_error("every workload was skipped");
}

static bool print_results(struct compare *compare)
{
    if (compare->format == FORMAT_JSON)
        return export_json(compare->comparisons, compare->count, stdout);
    if (compare->format == FORMAT_CSV)
        return export_csv(compare->comparisons, compare->count, compare->per_guest, stdout);
    if (compare->count > 1)
        show_suite(&compare->terminal, compare->comparisons, compare->count);
    else if (!compare->verbose)
        show_workload(&compare->terminal, compare->comparisons, false);
    return doc_finish(&compare->terminal);
}

static int execute(struct compare *compare)
{
    if (compare->list)
        return suite_list(compare->format) ? 0 : STATUS_FAILED;
    /* Before the guests run, so that a bad name costs no run. */
    if (compare->html.name && (!inputs_spare(&compare->options.config) ||
                               !outfile_open(&compare->html, compare->html.name)))
        return STATUS_FAILED;

    int status = compare->plan.bundled ? compare_suite(compare) : compare_one(compare, NULL);

    if (status)
        return status;

    bool printed = print_results(compare);

    fflush(stdout);
    if (compare->html.name && (!write_page(compare->comparisons, compare->count, compare->per_guest,
                                           compare->argv, compare->html.stream) ||
                               !outfile_commit(&compare->html)))
        return STATUS_FAILED;
    return printed ? compare->guest_status : STATUS_FAILED;
}

static int compare_main(int argc, char **argv)
{
    struct compare *compare = calloc(1, sizeof(*compare));

    (void)argc;
    if (!compare)
        return cli_error("out of memory");
    supervise_start();
    compare->argv = argv;
    compare->terminal.out = stdout;
    run_options_init(&compare->options);

    int status = parse(compare) ? execute(compare) : STATUS_FAILED;

    outfile_discard(&compare->html);
    for (size_t i = 0; i < compare->count; i++)
        comparison_free(&compare->comparisons[i]);
    functions_forget();
    run_options_free(&compare->options);
    free(compare);
    return status;
}

const struct command command_compare = {
    .name = "compare",
    .usage = "[OPTION...] [[-n COPIES] PROGRAM [ARG...] [: [-n COPIES] PROGRAM [ARG...]]...]",
    .summary = "Run guests under each FPU policy, and say which is cheapest, and why",
    .details = "With no PROGRAM, it runs the bundled suite. Costs are given in nanoseconds.\n"
               "Every run gets the same standard input.\n"
               "Guests' output is not shown, but checked against a run under eager: a difference\n"
               "is an error, with status 125. Otherwise the status is as for 'fpuvm run'.",
    .options = {own_options, machine_options},
    .main = compare_main,
};
