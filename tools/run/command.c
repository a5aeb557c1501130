/* fpuvm run */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/commands.h"
#include "tools/launch/functions.h"
#include "tools/launch/inputs.h"
#include "tools/launch/report.h"
#include "tools/launch/supervise.h"
#include "tools/launch/warnings.h"
#include "tools/output/outfile.h"
#include "tools/output/table.h"
#include "tools/run/summary.h"
#include "tools/run/timeline.h"

#define DEFAULT_POLICY "adaptive"

enum {
    OPTION_POLICY = OPTION_OWN,
    OPTION_REPORT,
    OPTION_TRACE,
    OPTION_TIMELINE,
};

static const struct option_spec own_options[] = {
    {OPTION_POLICY, "--policy", "POLICY",
     "always, eager, semi-lazy, lazy, sleazy, adaptive (default) or auto"},
    {OPTION_REPORT, "--report", "FILE", "write every count as JSON"},
    {OPTION_TRACE, "--trace", "FILE", "record each slice's use of the FPU, for replay"},
    {OPTION_TIMELINE, "--timeline", "FILE", "record slices, traps and preloads, for Perfetto"},
    {0},
};

struct invocation {
    struct run_options options;
    struct policy_list policies;
    struct outfile report, trace, timeline_file; /* each is wanted if it has a name */
    struct timeline timeline;
    uint64_t trace_rows, fpu_slices[GUESTS_MAX];
    struct machine *machine;
    uint64_t began_ns;
};

static bool parse(struct invocation *run, char **argv)
{
    struct cli_parser parser = {.command = &command_run, .next = argv + 1};
    const char *policy = DEFAULT_POLICY;
    int id;

    while ((id = cli_next(&parser)) != CLI_END && id != CLI_OPERAND) {
        if (id == OPTION_POLICY)
            policy = parser.value;
        else if (id == OPTION_REPORT)
            run->report.name = parser.value;
        else if (id == OPTION_TRACE)
            run->trace.name = parser.value;
        else if (id == OPTION_TIMELINE)
            run->timeline_file.name = parser.value;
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
        run->trace.name || vfpu_policy_traps(&run->policies.items[0].policy);
    return run_options_guests(&run->options, id == CLI_END ? parser.next : parser.next - 1);
}

/* Before the guests run, so that a bad name costs no run. */
static bool open_outputs(struct invocation *run)
{
    struct outfile *const files[] = {&run->report, &run->trace, &run->timeline_file};

    if (!inputs_spare(&run->options.config))
        return false;
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i]->name && !outfile_open(files[i], files[i]->name))
            return false;
    return true;
}

static void begin_outputs(struct invocation *run)
{
    run->timeline = (struct timeline){run->timeline_file.stream, run->began_ns};
    if (run->timeline.out)
        timeline_begin(&run->timeline, run->options.config.vcpus);
    if (run->trace.stream)
        fputs("vcpu,context,used_fpu,exits,domain,pinned,guest,pid,ns,warning", run->trace.stream);
}

/* Each row is left open, so that the last can take the run's warnings. */
static bool write_row(void *arg, const struct trace_row *row)
{
    struct invocation *run = arg;

    run->trace_rows++;
    run->fpu_slices[row->guest] += row->used_fpu;
    return fprintf(run->trace.stream,
                   "\n%u,%" PRIu64 ",%d,%" PRIu64 ",%" PRIu32 ",%d,%zu,%d,%" PRIu64 ",", row->vcpu,
                   row->context, row->used_fpu, row->exits, row->domain, row->pinned,
                   row->guest + 1, row->pid, row->end_ns - row->start_ns) > 0;
}

static bool write_slice(void *arg, const struct trace_row *row)
{
    return timeline_slice(&((struct invocation *)arg)->timeline, row);
}

static bool write_mark(void *arg, const struct trace_row *row, enum mark mark, uint64_t ns)
{
    return timeline_mark(&((struct invocation *)arg)->timeline, row, mark, ns);
}

static void print_fault(void *arg, const char *message)
{
    (void)arg;
    cli_error("%s", message);
}

static bool finish_trace(struct invocation *run, const json_t *report)
{
    struct warnings warnings = {0};

    /* Replay sees the other flaws for itself. */
    warn_of_report(&warnings, report, FLAW_CUT_SHORT | FLAW_FAILED | FLAW_ENOSYS | FLAW_ASSUMED);

    char *line = report ? warnings_to_line(&warnings) : NULL;
    bool ok = line;

    if (ok && warnings.flaws && run->trace_rows)
        print_csv_text(line, run->trace.stream);
    fputc('\n', run->trace.stream);
    free(line);
    warnings_free(&warnings);
    if (report && !ok)
        cli_error("out of memory");
    return ok && outfile_commit(&run->trace);
}

/* A write that failed during the run has already been reported. */
static bool finish_outputs(struct invocation *run, json_t *report)
{
    bool ok = !run->trace.stream || (!ferror(run->trace.stream) && finish_trace(run, report));

    if (run->timeline.out && ferror(run->timeline.out)) {
        ok = false;
    } else if (run->timeline.out) {
        timeline_end(&run->timeline);
        ok &= outfile_commit(&run->timeline_file);
    }
    if (run->report.stream)
        ok &= report && print_json(json_incref(report), run->report.stream) &&
              outfile_commit(&run->report);
    return ok;
}

static bool tell(struct invocation *run)
{
    const struct report_source source = {run->machine, &run->options, &run->policies.items[0],
                                         run->began_ns, run->trace.name ? run->fpu_slices : NULL};
    enum cut cut = machine_result(run->machine)->cut;
    bool summary = !run->options.quiet && cut != CUT_PIPE && cut != CUT_ERROR;
    bool wanted = summary || run->report.name || run->trace.name;
    json_t *report = wanted ? report_build(&source) : NULL;

    if (wanted && !report)
        cli_error("out of memory");

    bool ok =
        finish_outputs(run, report) && (!summary || (report && print_summary(report, stderr)));

    json_decref(report);
    return ok || cut == CUT_PIPE;
}

static int execute(struct invocation *run)
{
    struct named_policy *policy = &run->policies.items[0];
    struct failure failure;

    if (!open_outputs(run))
        return STATUS_FAILED;
    run->machine = machine_create(&run->options.config, &failure);
    if (!run->machine || !machine_price(run->machine, &policy->policy, &failure))
        return report_failure(&failure);
    inputs_open_debug_files(run->machine);
    if (!sandbox_enter(run->machine))
        return STATUS_FAILED;
    begin_outputs(run);

    struct run_config config = {.policy = policy->policy,
                                .input_fd = STDIN_FILENO,
                                .trace = run->trace.name ? write_row : NULL,
                                .timeline_slice = run->timeline.out ? write_slice : NULL,
                                .timeline_mark = run->timeline.out ? write_mark : NULL,
                                .fault = print_fault,
                                .arg = run};
    int status = supervise_run(run->machine, &config, run->options.timeout_ns);

    if (!tell(run))
        return STATUS_FAILED;
    return status ? status : guests_status(machine_result(run->machine));
}

static int run_main(int argc, char **argv)
{
    struct invocation run = {.began_ns = now_ns()};

    (void)argc;
    supervise_start();
    run_options_init(&run.options);

    int status = parse(&run, argv) ? execute(&run) : STATUS_FAILED;

    outfile_discard(&run.report);
    outfile_discard(&run.trace);
    outfile_discard(&run.timeline_file);
    functions_forget();
    machine_destroy(run.machine);
    run_options_free(&run.options);
    return status;
}

const struct command command_run = {
    .name = "run",
    .usage = "[OPTION...] [-n COPIES] PROGRAM [ARG...] [: [-n COPIES] PROGRAM [ARG...]]...",
    .summary = "Run Linux programs as guests, under one FPU policy",
    .details =
        "A policy takes settings, as in adaptive:threshold=2:period=64 or lazy:save=exit.\n"
        "The status is the first guest's that is not 0, with 128 + the signal's number for a\n"
        "fault. Otherwise 124 is a time-out, 125 a failure of fpuvm, 126 a file that is no\n"
        "guest, and 127 one that was not found.",
    .options = {own_options, machine_options},
    .main = run_main,
};
