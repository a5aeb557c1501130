/* Loads one of the seccomp filters that the build made from tools/launch/sandbox-rules.c. */
#include "tools/launch/sandbox.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tools/cli/cli.h"
#include "tools/launch/supervise.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED 1
#endif
#endif
#ifndef SANITIZED
#define SANITIZED 0
#endif

#define STEPS_MAX 160

static const struct filter {
    struct sock_filter steps[STEPS_MAX];
    unsigned short count;
} filters[SANDBOX_LEVELS] = {
#include "sandbox_filters.h"
};

static enum sandbox_level level_for(const struct machine *machine)
{
    const struct machine_config *config = machine_config(machine);

    for (size_t i = 0; i < config->dir_count; i++)
        if (config->dirs[i].writable)
            return SANDBOX_WRITES;
    return machine_shows_files(machine) ? SANDBOX_READS : SANDBOX_NO_FILES;
}

bool sandbox_enter(const struct machine *machine)
{
    return sandbox_load(level_for(machine));
}

bool sandbox_load(enum sandbox_level level)
{
    struct filter filter = filters[level];
    const struct sock_fprog program = {filter.count, filter.steps};

    /* A sanitizer reads /proc and traces its own process. */
    if (SANITIZED)
        return true;
    for (size_t i = 0; i < filter.count; i++)
        if (filter.steps[i].k == SANDBOX_OWN_PID)
            filter.steps[i].k = (uint32_t)getpid();
    /* Without SPEC_ALLOW, some kernels would slow guests with speculation controls. */
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) ==
            0)
        return true;
    cli_error("cannot confine the monitor with seccomp: %s", strerror(errno));
    return false;
}
