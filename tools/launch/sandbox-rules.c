/*
 * What the monitor may still ask of Linux once guests run. The build runs this program, which
 * prints the seccomp filters as C: libseccomp is slow to compile one, and does not survive lack of
 * memory.
 */
#include <asm/ioctls.h>
#include <asm/prctl.h>
#include <asm/termbits.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/kvm.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "fpu/kvm/ioctl.h"
#include "tools/cli/cli.h"
#include "tools/launch/sandbox.h"

#define S SCMP_SYS

static const int always[] = {
    /* Memory. */
    S(brk),
    S(mmap),
    S(munmap),
    S(mremap),
    S(mprotect),
    S(madvise),
    S(memfd_create),
    S(ftruncate),
    S(fcntl),
    /* vCPUs' threads, and getting their attention. */
    S(futex),
    S(sched_yield),
    S(set_robust_list),
    S(rseq),
    S(gettid),
    S(getpid),
    S(exit),
    S(exit_group),
    S(rt_sigaction),
    S(rt_sigprocmask),
    S(rt_sigreturn),
    S(restart_syscall),
    S(sched_getaffinity),
    S(timer_create),
    S(timer_settime),
    S(timer_delete),
    S(setitimer),
    S(poll),
    S(ppoll),
    /* Descriptors that are already open. */
    S(read),
    S(pread64),
    S(preadv2),
    S(readv),
    S(write),
    S(pwritev2),
    S(flock),
    S(writev),
    S(lseek),
    S(fstat),
    S(newfstatat),
    S(readlinkat),
    S(stat), /* musl uses these two where glibc uses the one above */
    S(lstat),
    S(fsync),
    S(close),
    /* Putting a finished report in place, or dropping it. */
    S(linkat),
    S(rename),
    S(unlink),
    /* What guests ask. */
    S(clock_gettime),
    S(clock_getres),
    S(getrandom),
    S(getuid),
    S(geteuid),
    S(getgid),
    S(getegid),
    S(uname),
};

static const int for_dirs[] = {S(openat2), S(fstatfs), S(getdents64), S(faccessat2)};
static const int for_writable_dirs[] = {S(mkdirat), S(unlinkat), S(renameat),
                                        S(linkat),  S(fchmod),   S(utimensat)};

static const unsigned long requests[] = {
    KVM_RUN, KVM_GET_XSAVE, KVM_GET_XSAVE2, KVM_SET_XSAVE, KVM_SET_USER_MEMORY_REGION,
    TCGETS,  TCGETS2,       FIONREAD,       TIOCGWINSZ,
};

static int allow(scmp_filter_ctx filter, const int *calls, size_t count)
{
    int error = 0;

    for (size_t i = 0; !error && i < count; i++)
        error = seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
    return error;
}

static int allow_if(scmp_filter_ctx filter, int call, struct scmp_arg_cmp condition)
{
    return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call, 1, &condition);
}

static int add_rules(scmp_filter_ctx filter, enum sandbox_level level)
{
    const struct scmp_arg_cmp to_self = SCMP_A0(SCMP_CMP_EQ, SANDBOX_OWN_PID, 0);
    int error = allow(filter, always, COUNT_OF(always));

    for (size_t i = 0; !error && i < COUNT_OF(requests); i++)
        error = allow_if(filter, S(ioctl), SCMP_A1(SCMP_CMP_MASKED_EQ, UINT32_MAX, requests[i]));
    if (!error && level >= SANDBOX_READS)
        error = allow(filter, for_dirs, COUNT_OF(for_dirs));
    if (!error && level >= SANDBOX_WRITES)
        error = allow(filter, for_writable_dirs, COUNT_OF(for_writable_dirs));
    if (!error)
        error = allow_if(filter, S(arch_prctl), SCMP_A0(SCMP_CMP_EQ, ARCH_SET_CPUID, 0));
    if (!error)
        error = allow_if(filter, S(tgkill), to_self);
    if (!error)
        error = allow_if(filter, S(clone), SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD));
    /* A filter cannot see clone3's flags. On this error libc goes back to clone. */
    return error ? error : seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), S(clone3), 0);
}

static int print_filter(enum sandbox_level level)
{
    /* An error, not a kill: libc tries calls that it can do without. */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    FILE *program = tmpfile();
    int error = filter && program ? add_rules(filter, level) : -ENOMEM;
    struct sock_filter step;
    size_t count = 0;

    if (!error)
        error = seccomp_export_bpf(filter, fileno(program));
    if (!error) {
        rewind(program);
        printf("{.steps = {\n");
        for (; fread(&step, sizeof(step), 1, program) == 1; count++)
            printf("    {%#x, %u, %u, %#x},\n", step.code, step.jt, step.jf, step.k);
        printf("}, .count = %zu},\n", count);
    }
    if (program)
        fclose(program);
    seccomp_release(filter);
    return error;
}

int main(void)
{
    for (enum sandbox_level level = 0; level < SANDBOX_LEVELS; level++) {
        int error = print_filter(level);

        if (error) {
            fprintf(stderr, "sandbox-rules: %s\n", strerror(-error));
            return 1;
        }
    }
    return fflush(stdout) != 0;
}
