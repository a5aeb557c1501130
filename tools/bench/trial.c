#include "tools/bench/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/launch/supervise.h"

bool bench_has_kvm(const struct bench *bench)
{
    struct failure failure;
    struct host host;
    bool ok = host_open(&host, FEATURES_HOST, &failure);

    host_close(&host);
    if (!ok)
        bench_skip(bench, "all of it", failure.text);
    return ok;
}

static void discard(void *arg, size_t guest, int stream, const void *bytes, size_t size)
{
    (void)arg, (void)guest, (void)stream, (void)bytes, (void)size;
}

struct trial *trial_create(const char *policy, const char *guests, ...)
{
    struct trial *trial = calloc(1, sizeof(*trial));
    char line[256];
    va_list args;

    if (!trial) {
        cli_error("out of memory");
        return NULL;
    }
    va_start(args, guests);
    vsnprintf(line, sizeof(line), guests, args);
    va_end(args);
    run_options_init(&trial->options);
    trial->run = (struct run_config){.input_fd = -1, .output = discard};
    if (vfpu_policy_parse(&trial->run.policy, policy, NULL) == 0 &&
        suite_words(&(struct workload){.guests = line}, &trial->words) &&
        run_options_guests(&trial->options, trial->words.words)) {
        trial->options.config.needs_gate = vfpu_policy_traps(&trial->run.policy);
        return trial;
    }
    trial_destroy(trial);
    return NULL;
}

void trial_destroy(struct trial *trial)
{
    if (!trial)
        return;
    machine_destroy(trial->machine);
    run_options_free(&trial->options);
    free(trial);
}

static double guest_failed(const struct trial *trial, int status)
{
    cli_error("%s ended with status %d", trial->options.config.guests[0][0], status);
    return -1;
}

double trial_run(void *arg, uint64_t count)
{
    struct trial *trial = arg;
    struct failure failure;
    bool ready = trial->machine
                     ? machine_reset(trial->machine, &failure)
                     : (trial->machine = machine_create(&trial->options.config, &failure)) != NULL;

    (void)count;
    if (!ready || !machine_run(trial->machine, &trial->run, &failure)) {
        report_failure(&failure);
        return -1;
    }

    const struct run_result *result = machine_result(trial->machine);

    return guests_status(result) ? guest_failed(trial, guests_status(result))
                                 : (double)result->wall_ns;
}

double trial_run_whole(void *arg, uint64_t count)
{
    struct trial *trial = arg;

    machine_destroy(trial->machine);
    trial->machine = NULL;

    double start = bench_now_ns(), wall = trial_run(trial, count);

    machine_destroy(trial->machine);
    trial->machine = NULL;
    return wall < 0 ? wall : bench_now_ns() - start;
}

/* Keeps this thread, and so the processes that it starts, to the first few of its processors. */
static void narrow(const cpu_set_t *all, unsigned processors)
{
    cpu_set_t some;

    CPU_ZERO(&some);
    for (size_t i = 0; i < CPU_SETSIZE && (unsigned)CPU_COUNT(&some) < processors; i++)
        if (CPU_ISSET(i, all))
            CPU_SET(i, &some);
    if (processors)
        sched_setaffinity(0, sizeof(some), &some);
}

int trial_spawn(char *const *argv, char *const *env, int input_fd)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    pid_t pid;

    if (error)
        return error;
    error = posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    if (!error)
        error = input_fd < 0 ? posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null",
                                                                O_RDONLY, 0)
                             : posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
    if (!error)
        error = posix_spawn(&pid, argv[0], &actions, NULL, argv, env);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

double trial_run_native(void *arg, uint64_t count)
{
    const struct trial *trial = arg;
    const struct machine_config *config = &trial->options.config;
    int error = 0, failed = 0, status;
    cpu_set_t all;

    (void)count;
    sched_getaffinity(0, sizeof(all), &all);
    narrow(&all, trial->processors);

    double start = bench_now_ns();

    for (size_t i = 0; !error && i < config->guest_count; i++)
        error = trial_spawn(config->guests[i], config->env, -1);
    while (wait(&status) > 0)
        failed = failed              ? failed
                 : WIFEXITED(status) ? WEXITSTATUS(status)
                                     : SIGNAL_STATUS + WTERMSIG(status);

    double ns = bench_now_ns() - start;

    sched_setaffinity(0, sizeof(all), &all);
    if (error) {
        cli_error("cannot start %s: %s", config->guests[0][0], strerror(error));
        return -1;
    }
    return failed ? guest_failed(trial, failed) : ns;
}
