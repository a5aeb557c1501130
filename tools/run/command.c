/* fpuvm run */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "tools/commands.h"
#include "tools/launch/report.h"
#include "tools/launch/supervise.h"
#include "tools/output/outfile.h"
#include "tools/output/table.h"

#define DEFAULT_POLICY "adaptive"

enum {
    OPTION_POLICY = OPTION_OWN,
    OPTION_REPORT,
    OPTION_TRACE,
};

static const struct option_spec own_options[] = {
    {OPTION_POLICY, "--policy", "POLICY",
     "always, eager, semi-lazy, lazy, sleazy, adaptive (default) or auto"},
    {OPTION_REPORT, "--report", "FILE", "write every count as JSON"},
    {OPTION_TRACE, "--trace", "FILE", "record each slice's use of the FPU, for replay"},
    {0},
};

struct run {
    struct run_options options;
    struct policy_list policies;
    const char *report_name, *trace_name;
    struct outfile report, trace;
    struct machine *machine;
    uint64_t began_ns;
};

static bool parse(struct run *run, char **argv)
{
    struct cli_parser parser = {.command = &command_run, .next = argv + 1};
    const char *policy = DEFAULT_POLICY;
    int id;

    while ((id = cli_next(&parser)) != CLI_END && id != CLI_OPERAND) {
        if (id == OPTION_POLICY)
            policy = parser.value;
        else if (id == OPTION_REPORT)
            run->report_name = parser.value;
        else if (id == OPTION_TRACE)
            run->trace_name = parser.value;
        else if (!run_options_take(&run->options, &parser, id))
            return false;
    }
    if (!cli_policies(policy, &run->policies))
        return false;
    if (run->policies.count > 1) {
        cli_error("run takes one policy; 'fpuvm compare' takes a list");
        return false;
    }
    run->options.config.needs_gate =
        run->trace_name || vfpu_policy_traps(&run->policies.items[0].policy);
    return run_options_guests(&run->options, id == CLI_END ? parser.next : parser.next - 1);
}

/* Before the guests run, so that a bad name costs no run. */
static bool open_outputs(struct run *run)
{
    if (!run_options_spare_inputs(&run->options) ||
        (run->report_name && !outfile_open(&run->report, run->report_name)) ||
        (run->trace_name && !outfile_open(&run->trace, run->trace_name)))
        return false;
    if (run->trace_name)
        fputs("vcpu,context,used_fpu,exits,domain,pinned\n", run->trace.stream);
    return true;
}

static bool write_row(void *arg, const struct trace_row *row)
{
    FILE *out = ((struct run *)arg)->trace.stream;

    return fprintf(out, "%u,%" PRIu64 ",%d,%" PRIu64 ",%" PRIu32 ",%d\n", row->vcpu, row->context,
                   row->used_fpu, row->exits, row->domain, row->pinned) > 0;
}

static void print_fault(void *arg, const char *message)
{
    (void)arg;
    cli_error("%s", message);
}

static bool write_outputs(struct run *run, const struct report_source *source)
{
    /* A write to the trace that failed has already been reported. */
    bool ok = !run->trace_name || (!ferror(run->trace.stream) && outfile_commit(&run->trace));

    if (!run->report_name)
        return ok;
    return print_json(report_build(source), run->report.stream) && outfile_commit(&run->report) &&
           ok;
}

static int execute(struct run *run)
{
    struct named_policy *policy = &run->policies.items[0];
    struct failure failure;

    if (!open_outputs(run))
        return STATUS_FAILED;
    run->machine = machine_create(&run->options.config, &failure);
    if (!run->machine || !machine_price(run->machine, &policy->policy, &failure))
        return report_failure(&failure);
    if (!sandbox_enter(run->machine))
        return STATUS_FAILED;

    const struct report_source source = {run->machine, &run->options, policy, run->began_ns,
                                         run->trace_name};
    struct run_config config = {.policy = policy->policy,
                                .input_fd = STDIN_FILENO,
                                .trace = run->trace_name ? write_row : NULL,
                                .fault = print_fault,
                                .arg = run};
    int status = supervise_run(run->machine, &config, run->options.timeout_ns);
    const struct run_result *result = machine_result(run->machine);

    if (!write_outputs(run, &source) && result->cut != CUT_PIPE)
        return STATUS_FAILED;
    if (!run->options.quiet && result->cut != CUT_PIPE && result->cut != CUT_ERROR)
        report_summary(&source, stderr);
    return status ? status : guests_status(result);
}

static int run_main(int argc, char **argv)
{
    struct run run = {.began_ns = now_ns()};

    (void)argc;
    supervise_start();
    run_options_init(&run.options);

    int status = parse(&run, argv) ? execute(&run) : STATUS_FAILED;

    outfile_discard(&run.report);
    outfile_discard(&run.trace);
    machine_destroy(run.machine);
    run_options_free(&run.options);
    return status;
}

const struct command command_run = {
    .name = "run",
    .usage = "[OPTION...] [-n COPIES] PROGRAM [ARG...] [: [-n COPIES] PROGRAM [ARG...]]...",
    .summary = "Run static Linux programs as guests, under one FPU policy",
    .details =
        "A policy takes settings, as in adaptive:threshold=2:period=64 or lazy:save=exit.\n"
        "The status is the first guest's that is not 0, with 128 + the signal's number for a\n"
        "fault. Otherwise 124 is a time-out, 125 a failure of fpuvm, 126 a file that is no\n"
        "guest, and 127 one that was not found.",
    .options = {own_options, machine_options},
    .main = run_main,
};
