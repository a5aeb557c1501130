#include "tools/compare/measure.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/compare/input.h"
#include "tools/compare/outputs.h"
#include "tools/compare/suite.h"
#include "tools/launch/inputs.h"
#include "tools/launch/report.h"
#include "tools/launch/supervise.h"

#define QUOTES_MAX 4
#define ERASE_LINE "\r\033[K"

struct session {
    struct plan *plan;
    struct comparison *comparison;
    struct machine *machine;
    struct named_policy eager; /* the reference */
    struct input input;
    size_t guest_count;
    struct guest_record *reference, *latest;
    uint64_t *fpu_slices; /* each guest's, in the census */
    uint64_t began_ns;    /* of the latest run's set-up */
    bool used;            /* the machine needs a reset */
    bool input_changed;
    bool progress;
};

static void take_output(void *arg, size_t guest, int stream, const void *bytes, size_t size)
{
    record_add(&((struct session *)arg)->latest[guest], stream, bytes, size);
}

/* Keeps what fits in memory, since the sandbox lets no temporary file be opened. */
static bool take_row(void *arg, const struct trace_row *row)
{
    struct session *session = arg;
    struct trace *trace = &session->comparison->trace;
    struct packed_row packed = {
        .context = row->context & (TRACE_CONTEXTS_MAX - 1),
        .vcpu = row->vcpu & (TRACE_VCPUS_MAX - 1),
        .exits = (row->exits < TRACE_EXITS_MAX ? row->exits : TRACE_EXITS_MAX) & TRACE_EXITS_MAX,
        .used = row->used_fpu,
        .pinned = row->pinned,
    };

    session->fpu_slices[row->guest] += row->used_fpu;
    if (!session->plan->record || trace->rows == TRACE_BLOCK_ROWS ||
        row->context >= TRACE_CONTEXTS_MAX)
        return true;
    return trace_add(trace, packed, row->domain);
}

/* Leaves what the guests wrote, and their statuses, in `latest`. */
static int run_once(struct session *session, const struct named_policy *policy, bool watched)
{
    struct run_config run = {.policy = policy->policy,
                             .input_fd = session->input.fd,
                             .output = take_output,
                             .trace = watched ? take_row : NULL,
                             .arg = session};
    struct failure failure;

    if (session->used) {
        session->began_ns = now_ns();
        if (!machine_reset(session->machine, &failure))
            return report_failure(&failure);
    }
    session->used = true;
    for (size_t i = 0; i < session->guest_count; i++)
        record_clear(&session->latest[i]);
    /* The cursor goes back to the start, so that a message takes the line's place. */
    if (session->progress)
        fprintf(stderr, ERASE_LINE "%s: %zu of %u, %.40s\r", session->comparison->name,
                comparison_runs(session->comparison), session->plan->runs, policy->name);

    int status = supervise_run(session->machine, &run, session->plan->options->timeout_ns);

    if (session->progress)
        fputs(ERASE_LINE, stderr);
    if (status)
        return status;
    for (size_t i = 0; i < session->guest_count; i++)
        session->latest[i].exit_code = machine_result(session->machine)->guests[i].exit_code;
    return input_rewind(&session->input, &session->input_changed) ? 0 : STATUS_FAILED;
}

static bool differs(const struct session *session, size_t guest, char difference[DIFFERENCE_MAX])
{
    return records_differ(&session->reference[guest], &session->latest[guest],
                          session->plan->varying_output, difference);
}

/* One more run under eager tells a guest that varies by itself from a policy that broke it. */
static int explain_difference(struct session *session, size_t guest)
{
    char difference[DIFFERENCE_MAX];
    int status = run_once(session, &session->eager, false);

    if (status)
        return status;
    if (!differs(session, guest, difference))
        return cli_error(
            "a second run under eager matched the first, so the policy or the gate may "
            "have corrupted this guest. If it prints times or depends on the "
            "schedule, pass --varying-output");
    if (session->plan->varying_output)
        return cli_error("its status also differs between runs under eager, so they are not alike");
    return cli_error("it also differs between runs under eager; pass --varying-output to check "
                     "only statuses");
}

static int run_checked(struct session *session, const struct named_policy *policy, bool watched)
{
    char difference[DIFFERENCE_MAX];
    int status = run_once(session, policy, watched);

    for (size_t i = 0; !status && i < session->guest_count; i++) {
        if (differs(session, i, difference)) {
            cli_error("MISMATCH: guest %zu (%s) differs between eager and %s: %s", i + 1,
                      session->plan->options->config.guests[i][0], policy->name, difference);
            return explain_difference(session, i);
        }
    }
    return status;
}

static int skip(const struct session *session, const struct guest_record *record)
{
    const struct stream_record *said = &record->streams[record->streams[1].size != 0];
    const char *end = said->head ? memchr(said->head, '\n', record_head_size(said)) : NULL;

    cli_error("skipping %s: %.*s", session->comparison->name, end ? (int)(end - said->head) : 0,
              end ? said->head : "");
    return STATUS_SKIPPED;
}

/* Of the latest run. Reports a failure. */
static json_t *report_of(const struct session *session, const struct named_policy *policy,
                         bool watched)
{
    struct report_source source = {session->machine, session->plan->options, policy,
                                   session->began_ns, watched ? session->fpu_slices : NULL};
    json_t *report = report_build(&source);

    if (!report)
        cli_error("out of memory");
    return report;
}

/* It is not timed, and so also warms the caches. */
static int run_reference(struct session *session, int *guest_status)
{
    int status = run_once(session, &session->eager, false);

    if (!status && session->input_changed)
        status = run_once(session, &session->eager, false);
    if (status)
        return status;

    const struct run_result *result = machine_result(session->machine);
    struct guest_record *empty = session->reference;

    session->reference = session->latest;
    session->latest = empty;
    for (size_t i = 0; i < session->guest_count; i++) {
        if (session->plan->bundled && !session->comparison->real &&
            result->guests[i].exit_code == STATUS_SKIPPED)
            return skip(session, &session->reference[i]);
        if (result->guests[i].fault)
            cli_error("%s", result->guests[i].fault);
    }
    *guest_status = *guest_status ? *guest_status : guests_status(result);
    session->comparison->reference = report_of(session, &session->eager, false);
    return session->comparison->reference ? 0 : STATUS_FAILED;
}

static int run_reported(struct session *session, struct named_policy policy, enum price price,
                        bool watched, json_t **report)
{
    if (policy.policy.restore == VFPU_RESTORE_COST)
        policy.policy = costs_tell(&session->plan->prices.at[price].costs, &policy.policy);

    int status = run_checked(session, &policy, watched);

    *report = status ? NULL : report_of(session, &policy, watched);
    return status || *report ? status : STATUS_FAILED;
}

static int run_timed(struct session *session, size_t index)
{
    struct comparison *comparison = session->comparison;
    json_t *report;
    int status =
        run_reported(session, comparison->policies->items[index], PRICE_MAIN, false, &report);

    if (!status && json_array_append_new(comparison->reports[index], report))
        return cli_error("out of memory");
    return status;
}

/* The order turns and reverses, so that no policy always has the same place or follows another. */
static int run_rounds(struct session *session)
{
    size_t count = session->comparison->policies->count;
    int status = 0;

    for (size_t round = 0; round < session->plan->runs; round++)
        for (size_t turn = 0; !status && turn < count; turn++)
            status = run_timed(session, (round + (round % 2 ? count - turn : turn)) % count);
    return status;
}

/* What guests print is not shown, but this is where one says why it failed. */
static void quote_failures(const struct session *session)
{
    char line[TAIL_SIZE + 1];

    for (size_t i = 0, quoted = 0; i < session->guest_count && quoted < QUOTES_MAX; i++) {
        const struct guest_record *record = &session->reference[i];

        if (record->exit_code && *record_last_line(&record->streams[1], line)) {
            warnings_add(&session->comparison->warnings, 0, "guest %zu last said: %s", i + 1, line);
            quoted++;
        }
    }
}

static int run_untimed(struct session *session)
{
    struct comparison *comparison = session->comparison;
    const struct policy_list *policies = comparison->policies;
    int status = 0;

    for (size_t i = 0; !status && comparison_prices(comparison) > 1 && i < policies->count; i++)
        if (policies->items[i].policy.restore == VFPU_RESTORE_COST)
            status = run_reported(session, policies->items[i], PRICE_KERNEL, false,
                                  &comparison->as_kernel[i]);
    if (!status && session->plan->options->config.needs_gate)
        status = run_reported(session, session->eager, PRICE_MAIN, true, &comparison->census);
    if (status)
        return status;
    comparison_warn(comparison);
    quote_failures(session);
    return comparison->warnings.failed ? cli_error("out of memory") : 0;
}

static int set_up(struct session *session)
{
    const struct machine_config *config = &session->plan->options->config;
    struct comparison *comparison = session->comparison;
    struct failure failure;

    session->reference = calloc(session->guest_count, sizeof(*session->reference));
    session->latest = calloc(session->guest_count, sizeof(*session->latest));
    session->fpu_slices = calloc(session->guest_count, sizeof(*session->fpu_slices));
    if (!session->reference || !session->latest || !session->fpu_slices)
        return cli_error("out of memory");
    for (size_t i = 0; i < comparison->policies->count; i++)
        if (!(comparison->reports[i] = json_array()))
            return cli_error("out of memory");
    (void)vfpu_policy_parse(&session->eager.policy, session->eager.name, NULL);
    session->machine = machine_create(config, &failure);
    if (!session->machine)
        return report_failure(&failure);

    int status = prices_settle(&session->plan->prices, session->machine, comparison->emulated);

    if (status || session->plan->bundled)
        return status;
    inputs_open_debug_files(session->machine);
    return input_open(&session->input) && sandbox_enter(session->machine) &&
                   input_start(&session->input)
               ? 0
               : STATUS_FAILED;
}

static void free_records(struct guest_record *records, size_t count)
{
    for (size_t i = 0; records && i < count; i++)
        record_clear(&records[i]);
    free(records);
}

int measure(struct plan *plan, struct comparison *comparison, int *guest_status)
{
    struct session session = {.plan = plan,
                              .comparison = comparison,
                              .eager.name = "eager",
                              .input = INPUT_NONE,
                              .guest_count = plan->options->config.guest_count,
                              .began_ns = now_ns(),
                              .progress = !plan->options->quiet && isatty(STDERR_FILENO)};
    int status = set_up(&session);

    if (!status)
        status = run_reference(&session, guest_status);
    if (!status)
        status = run_rounds(&session);
    if (!status)
        status = run_untimed(&session);
    input_close(&session.input);
    machine_destroy(session.machine);
    free(session.fpu_slices);
    free_records(session.reference, session.guest_count);
    free_records(session.latest, session.guest_count);
    return status;
}
