/* What is each thread's own. */
#include <asm/prctl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "vmm/sys/syscall.h"

/* From Linux 5.17's headers. */
#define GET_SUPPORTED_STATE 0x1021
#define GET_PERMITTED_STATE 0x1022
#define REQUEST_STATE       0x1023
#define NAME_MAPPING        0x53564d41 /* PR_SET_VMA */

#define USUAL_PRIORITY 20 /* a niceness of 0, as the kernel gives it */

SYSCALL0(sched_yield)
{
    thread->sched.yielded = true;
    return 0;
}

SYSCALL0(gettid)
{
    return thread->tid;
}

SYSCALL(set_tid_address, guest_addr address)
{
    thread->clear_tid = address;
    return thread->tid;
}

SYSCALL(arch_prctl, int code, guest_addr address)
{
    const struct host *host = thread->commons->host;
    enum base which = code == ARCH_SET_FS || code == ARCH_GET_FS ? BASE_FS : BASE_GS;
    uint64_t base = context_base(&thread->context, which);

    switch (code) {
    case ARCH_GET_FS:
    case ARCH_GET_GS:
        return put_value(thread, address, &base);
    case ARCH_SET_FS:
    case ARCH_SET_GS:
        if (address >= USER_END)
            return -EPERM;
        context_set_base(&thread->context, which, address);
        return 0;
    case GET_SUPPORTED_STATE:
    case GET_PERMITTED_STATE:
        return put_value(thread, address, &(uint64_t){host->xcr0 & host->state});
    case REQUEST_STATE:
        return call_unsupported(thread, -EOPNOTSUPP, "ARCH_REQ_XCOMP_PERM");
    default:
        return -EINVAL;
    }
}

SYSCALL(prctl, int option, guest_addr address)
{
    static const char *const names[] = {NAMED(PR_SET_PDEATHSIG),  NAMED(PR_GET_DUMPABLE),
                                        NAMED(PR_SET_DUMPABLE),   NAMED(PR_SET_SECCOMP),
                                        NAMED(PR_SET_TIMERSLACK), NAMED(PR_SET_CHILD_SUBREAPER)};
    char name[THREAD_NAME_SIZE] = {0};

    if (option == PR_GET_NAME)
        return put_value(thread, address, &thread->name);
    /* No execve gives a guest a privilege in any case. */
    if (option == PR_SET_NO_NEW_PRIVS)
        return address == 1 ? 0 : -EINVAL;
    /* Run-time libraries try these two, whatever the program. */
    if (option == PR_CAPBSET_READ || option == NAME_MAPPING)
        return -EINVAL;
    if (option != PR_SET_NAME)
        return call_refuse(thread, -EINVAL, (uint32_t)option, names, COUNT_OF(names));
    if (guest_read_string(thread->space, name, address, sizeof(name) - 1) == -EFAULT)
        return -EFAULT;
    strncpy(thread->name, name, sizeof(thread->name));
    return 0;
}

SYSCALL(sched_getaffinity, int tid, uint32_t size, guest_addr to)
{
    uint64_t set = UINT64_MAX >> (VCPUS_MAX - thread->commons->config->vcpus);

    if (!size || size % sizeof(set))
        return -EINVAL;
    if (tid && !guest_thread(thread->guest, tid))
        return -ESRCH;
    return put_value(thread, to, &set) ? -EFAULT : (long)sizeof(set);
}

/* Accepted, and not followed: where threads run is what --affinity measures. */
SYSCALL(sched_setaffinity, int tid, uint32_t size, guest_addr from)
{
    uint8_t first;

    if (get_value(thread, from, &first))
        return -EFAULT;
    return tid && !guest_thread(thread->guest, tid) ? -ESRCH : size ? 0 : -EINVAL;
}

/* All threads take equal turns, so a niceness too is accepted and not followed. */
SYSCALL(setpriority, uint32_t kind, int id)
{
    if (kind > PRIO_USER)
        return -EINVAL;
    return kind == PRIO_PROCESS && id && !guest_thread(thread->guest, id) ? -ESRCH : 0;
}

SYSCALL(getpriority, uint32_t kind, int id)
{
    long error = sys_setpriority(thread, kind, id);

    return error ? error : USUAL_PRIORITY;
}

SYSCALL(getcpu, guest_addr cpu_to, guest_addr node_to)
{
    const uint32_t node = 0;

    if (cpu_to && put_value(thread, cpu_to, &thread->sched.queue->vcpu->index))
        return -EFAULT;
    return node_to ? put_value(thread, node_to, &node) : 0;
}

const struct syscall thread_calls[] = {
    CALL(sched_yield),       CALL(gettid), CALL(set_tid_address),
    CALL(arch_prctl),        CALL(prctl),  CALL(sched_getaffinity),
    CALL(sched_setaffinity), CALL(getcpu), CALL(setpriority),
    CALL(getpriority),       {0},
};
