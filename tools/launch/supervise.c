#include "tools/launch/supervise.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "tools/cli/cli.h"

/* The stop is repeated, to break a write that blocked just after it. */
#define REPEAT (100 * MILLISECOND)

static _Atomic(struct machine *) running;
static atomic_int noted;

static void start_timer(uint64_t ns)
{
    uint64_t us = (ns + MICROSECOND - 1) / MICROSECOND;
    const struct itimerval timer = {
        .it_value = {(time_t)(us / 1000000), (suseconds_t)(us % 1000000)}};

    setitimer(ITIMER_REAL, &timer, NULL);
}

static void on_signal(int signal)
{
    struct machine *machine = running;

    if (signal != SIGALRM && !noted)
        noted = signal;
    if (!machine)
        return;
    machine_stop(machine, signal == SIGALRM ? CUT_TIMEOUT : CUT_SIGNAL);
    start_timer(REPEAT);
}

void supervise_start(void)
{
    static const int signals[] = {SIGALRM, SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = on_signal};
    struct sigaction old;
    struct rlimit files;
    sigset_t set;

    /* With a standard stream closed, /dev/kvm would take its number, and a guest its descriptor. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        /* nohup's wish is kept. */
        if (signals[i] == SIGHUP && sigaction(SIGHUP, NULL, &old) == 0 && old.sa_handler == SIG_IGN)
            continue;
        sigaction(signals[i], &action, NULL);
        sigaddset(&set, signals[i]);
    }
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

int supervise_signal(void)
{
    return noted;
}

int report_failure(const struct failure *failure)
{
    cli_error("%s", failure->text);
    return failure->kind == FAILURE_NOT_FOUND      ? STATUS_NOT_FOUND
           : failure->kind == FAILURE_NOT_RUNNABLE ? STATUS_NOT_RUNNABLE
                                                   : STATUS_FAILED;
}

int supervise_run(struct machine *machine, struct run_config *run, uint64_t timeout_ns)
{
    struct failure failure;

    run->has_timeout = timeout_ns != 0;
    running = machine;
    if (noted)
        machine_stop(machine, CUT_SIGNAL);
    start_timer(timeout_ns);

    bool ok = machine_run(machine, run, &failure);

    running = NULL;
    start_timer(0);
    if (!ok)
        return report_failure(&failure);
    switch (machine_result(machine)->cut) {
    case CUT_TIMEOUT:
        cli_error("timed out after %gs; the run is cut short", (double)timeout_ns / SECOND);
        return STATUS_TIMEOUT;
    case CUT_SIGNAL:
        return SIGNAL_STATUS + noted;
    case CUT_PIPE:
        return SIGNAL_STATUS + SIGPIPE;
    default:
        return 0;
    }
}

int guests_status(const struct run_result *result)
{
    for (size_t i = 0; i < result->guest_count; i++)
        if (result->guests[i].exit_code > 0)
            return result->guests[i].exit_code;
    return 0;
}
