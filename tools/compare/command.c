/* fpuvm compare */
#include <stdlib.h>
#include <string.h>

#include "tools/commands.h"
#include "tools/compare/measure.h"
#include "tools/compare/suite.h"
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
};

static const struct option_spec own_options[] = {
    {OPTION_POLICY, "--policy", "LIST", "policies, with commas between them (all)"},
    {OPTION_RUNS, "--runs", "N", "timed runs of each policy (7); a winner needs 5"},
    {OPTION_WORKLOAD, "--workload", "LIST", "workloads or groups of the bundled suite (all)"},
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
    bool list, per_guest, emulated, slice_given;
    enum format format;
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
    case OPTION_PER_GUEST:
        compare->per_guest = true;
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
        compare->slice_given |= id > 0 && strcmp(parser->name, "--slice") == 0;
        return run_options_take(&compare->options, parser, id);
    }
}

static bool parse(struct compare *compare)
{
    struct cli_parser parser = {.command = &command_compare, .next = compare->argv + 1};
    struct plan *plan = &compare->plan;
    int id;

    compare->emulated = getenv("FPUVM_EMULATED");
    compare->runs = compare->emulated ? EMULATED_RUNS : DEFAULT_RUNS;
    while ((id = cli_next(&parser)) != CLI_END && id != CLI_OPERAND)
        if (!take_option(compare, &parser, id))
            return false;
    if (!compare->policies.count)
        cli_all_policies(&compare->policies);
    plan->options = &compare->options;
    plan->runs = (unsigned)compare->runs;
    plan->record = compare->html.name;
    plan->bundled = id == CLI_END && compare->options.copies == 1;
    compare->options.config.needs_gate = plan->record;
    for (size_t i = 0; i < compare->policies.count; i++)
        compare->options.config.needs_gate |= vfpu_policy_traps(&compare->policies.items[i].policy);
    if (plan->bundled)
        return true;
    if (compare->any_chosen) {
        cli_error("--workload picks from the bundled suite; give it or guests, not both");
        return false;
    }
    return run_options_guests(&compare->options, id == CLI_END ? parser.next : parser.next - 1);
}

static bool print_warnings(const struct comparison *comparison)
{
    json_t *warnings = comparison_warnings(comparison), *warning;
    size_t i;

    if (!warnings) {
        cli_error("out of memory");
        return false;
    }
    fflush(stdout);
    json_array_foreach (warnings, i, warning)
        cli_error("warning: %s%s%s", comparison->summary ? comparison->name : "",
                  comparison->summary ? ": " : "", json_string_value(warning));
    json_decref(warnings);
    return true;
}

/* People get each workload's table as it ends. */
static int compare_one(struct compare *compare, const char *name, const char *summary)
{
    struct comparison *comparison = &compare->comparisons[compare->count];

    *comparison = (struct comparison){.name = name,
                                      .summary = summary,
                                      .policies = &compare->policies,
                                      .emulated = compare->emulated};

    int status = measure(&compare->plan, comparison, &compare->guest_status);

    if (status) {
        comparison_free(comparison);
        return status == STATUS_SKIPPED ? 0 : status;
    }
    compare->count++;
    if (compare->format == FORMAT_TABLE) {
        if (compare->count == 1)
            printf(
                "Medians of %u interleaved run%s; ± is half the distance between the quartiles.\n",
                compare->plan.runs, compare->plan.runs == 1 ? "" : "s");
        putchar('\n');
        if (!print_comparison(comparison, compare->per_guest, stdout))
            return STATUS_FAILED;
    }
    return print_warnings(comparison) && !ferror(stdout) ? 0 : STATUS_FAILED;
}

static int compare_suite(struct compare *compare)
{
    int status = 0;

    /* These guests yield by themselves, and with no timer their counts are repeatable. */
    if (!compare->slice_given)
        compare->options.config.slice_ns = 0;
    for (size_t i = 0; !status && workloads[i].name; i++) {
        if (compare->any_chosen && !compare->chosen[i])
            continue;
        if (!suite_words(&workloads[i], &compare->words) ||
            !run_options_guests(&compare->options, compare->words.words))
            return STATUS_FAILED;
        status = compare_one(compare, workloads[i].name, workloads[i].summary);
    }
    return status || compare->count ? status : cli_error("every workload was skipped");
}

static bool print_results(const struct compare *compare)
{
    if (compare->format == FORMAT_JSON)
        return print_comparisons_json(compare->comparisons, compare->count, stdout);
    if (compare->format == FORMAT_CSV)
        return print_comparisons_csv(compare->comparisons, compare->count, compare->per_guest,
                                     stdout);
    if (compare->count == 1 || !comparison_is_timed(compare->comparisons))
        return true;
    putchar('\n');
    return print_overview(compare->comparisons, compare->count, stdout);
}

static int execute(struct compare *compare)
{
    if (compare->list)
        return suite_list(compare->format) ? 0 : STATUS_FAILED;
    /* Before the guests run, so that a bad name costs no run. */
    if (compare->html.name && (!run_options_spare_inputs(&compare->options) ||
                               !outfile_open(&compare->html, compare->html.name)))
        return STATUS_FAILED;

    int status =
        compare->plan.bundled ? compare_suite(compare) : compare_one(compare, "guests", NULL);

    if (status)
        return status;

    bool printed = print_results(compare);

    fflush(stdout);
    if (compare->html.name &&
        (!write_comparisons_page(compare->comparisons, compare->count, compare->per_guest,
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
    run_options_init(&compare->options);

    int status = parse(compare) ? execute(compare) : STATUS_FAILED;

    outfile_discard(&compare->html);
    for (size_t i = 0; i < compare->count; i++)
        comparison_free(&compare->comparisons[i]);
    run_options_free(&compare->options);
    free(compare);
    return status;
}

const struct command command_compare = {
    .name = "compare",
    .usage = "[OPTION...] [[-n COPIES] PROGRAM [ARG...] [: [-n COPIES] PROGRAM [ARG...]]...]",
    .summary = "Run guests under each FPU policy, and compare their exits and times",
    .details =
        "With no PROGRAM, it runs the bundled suite. Every run gets the same standard input.\n"
        "Guests' output is not shown, but checked against a run under eager: a difference\n"
        "is an error, with status 125. Otherwise the status is as for 'fpuvm run'.",
    .options = {own_options, machine_options},
    .main = compare_main,
};
