#include "tools/compare/measure.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/compare/input.h"
#include "tools/compare/outputs.h"
#include "tools/compare/suite.h"
#include "tools/launch/report.h"
#include "tools/launch/supervise.h"

#define ERASE_LINE "\r\033[K"

struct session {
    const struct plan *plan;
    struct comparison *comparison;
    struct machine *machine;
    struct policy_list priced; /* the comparison's policies, with their costs */
    struct named_policy eager; /* the reference */
    struct input input;
    size_t guest_count;
    struct guest_record *reference, *latest;
    uint64_t began_ns; /* of the latest run's set-up */
    bool used;         /* the machine needs a reset */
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
    struct trace *trace = &((struct session *)arg)->comparison->trace;
    struct packed_row packed = {
        .context = row->context & (TRACE_CONTEXTS_MAX - 1),
        .vcpu = row->vcpu & (TRACE_VCPUS_MAX - 1),
        .exits = (row->exits < TRACE_EXITS_MAX ? row->exits : TRACE_EXITS_MAX) & TRACE_EXITS_MAX,
        .used = row->used_fpu,
        .pinned = row->pinned,
    };

    if (trace->rows == TRACE_BLOCK_ROWS || row->context >= TRACE_CONTEXTS_MAX)
        return true;
    return trace_add(trace, packed, row->domain);
}

/* Leaves what the guests wrote, and their statuses, in `latest`. */
static int run_once(struct session *session, const struct named_policy *policy, bool record)
{
    struct run_config run = {.policy = policy->policy,
                             .input_fd = session->input.fd,
                             .output = take_output,
                             .trace = record ? take_row : NULL,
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

static int run_checked(struct session *session, const struct named_policy *policy, bool record)
{
    char difference[DIFFERENCE_MAX];
    int status = run_once(session, policy, record);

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
        if (session->plan->bundled && result->guests[i].exit_code == STATUS_SKIPPED)
            return skip(session, &session->reference[i]);
        if (result->guests[i].fault)
            cli_error("%s", result->guests[i].fault);
    }
    *guest_status = *guest_status ? *guest_status : guests_status(result);
    return 0;
}

static int run_timed(struct session *session, size_t index)
{
    const struct named_policy *policy = &session->priced.items[index];
    int status = run_checked(session, policy, false);
    struct report_source source = {session->machine, session->plan->options, policy,
                                   session->began_ns, false};

    if (!status &&
        json_array_append_new(session->comparison->reports[index], report_build(&source)))
        return cli_error("out of memory");
    return status;
}

/* The order turns and reverses, so that no policy always has the same place or follows another. */
static int run_rounds(struct session *session)
{
    size_t count = session->priced.count;
    int status = 0;

    for (size_t round = 0; round < session->plan->runs; round++)
        for (size_t turn = 0; !status && turn < count; turn++)
            status = run_timed(session, (round + (round % 2 ? count - turn : turn)) % count);
    if (!status && session->plan->record)
        status = run_checked(session, &session->eager, true);
    return status;
}

static bool price(struct session *session, struct failure *failure)
{
    struct vfpu_policy weighing;

    session->priced = *session->comparison->policies;
    for (size_t i = 0; i < session->priced.count; i++)
        if (!machine_price(session->machine, &session->priced.items[i].policy, failure))
            return false;
    if (!session->plan->record)
        return true;
    (void)vfpu_policy_parse(&weighing, "auto", NULL);
    if (!machine_price(session->machine, &weighing, failure))
        return false;
    session->comparison->costs =
        (struct unit_costs){weighing.trap_cost, weighing.save_cost, weighing.restore_cost};
    return true;
}

static int set_up(struct session *session)
{
    const struct machine_config *config = &session->plan->options->config;
    struct comparison *comparison = session->comparison;
    struct failure failure;

    session->reference = calloc(session->guest_count, sizeof(*session->reference));
    session->latest = calloc(session->guest_count, sizeof(*session->latest));
    if (!session->reference || !session->latest)
        return cli_error("out of memory");
    for (size_t i = 0; i < comparison->policies->count; i++)
        if (!(comparison->reports[i] = json_array()))
            return cli_error("out of memory");
    (void)vfpu_policy_parse(&session->eager.policy, session->eager.name, NULL);
    session->machine = machine_create(config, &failure);
    if (!session->machine || !price(session, &failure))
        return report_failure(&failure);
    if (session->plan->bundled)
        return 0;
    return input_open(&session->input) && sandbox_enter(config) && input_start(&session->input)
               ? 0
               : STATUS_FAILED;
}

static void free_records(struct guest_record *records, size_t count)
{
    for (size_t i = 0; records && i < count; i++)
        record_clear(&records[i]);
    free(records);
}

int measure(const struct plan *plan, struct comparison *comparison, int *guest_status)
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
    input_close(&session.input);
    machine_destroy(session.machine);
    free_records(session.reference, session.guest_count);
    free_records(session.latest, session.guest_count);
    return status;
}

void comparison_free(struct comparison *comparison)
{
    for (size_t i = 0; i < CLI_POLICIES_MAX; i++)
        json_decref(comparison->reports[i]);
    trace_free(&comparison->trace);
    *comparison = (struct comparison){0};
}
