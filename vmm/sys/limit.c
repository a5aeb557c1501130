/* Resource limits. A process may change its stack's and its descriptors'; the rest are the
 * monitor's. */
#include "vmm/load/map.h"
#include "vmm/sys/syscall.h"

static struct rlimit limit_of(const struct process *process, uint32_t resource)
{
    rlim_t fixed = resource == RLIMIT_DATA         ? process->guest->life.budget.limit
                   : resource == RLIMIT_NPROC      ? THREADS_MAX
                   : resource == RLIMIT_SIGPENDING ? QUEUED_MAX
                   : resource == RLIMIT_CORE       ? 0
                                                   : RLIM_INFINITY;

    return resource == RLIMIT_STACK    ? process->stack_limit
           : resource == RLIMIT_NOFILE ? process->descriptor_limit
                                       : (struct rlimit){fixed, fixed};
}

/* A stack grows with its limit at once. A lower limit takes effect at the next exec. */
static long set_limit(struct thread *thread, uint32_t resource, struct rlimit wanted)
{
    static const char *const names[] = {NAMED(RLIMIT_CPU),  NAMED(RLIMIT_FSIZE),
                                        NAMED(RLIMIT_DATA), NAMED(RLIMIT_NPROC),
                                        NAMED(RLIMIT_AS),   NAMED(RLIMIT_MEMLOCK)};
    struct process *process = thread->process;
    struct rlimit old = limit_of(process, resource);

    if (wanted.rlim_cur > wanted.rlim_max)
        return -EINVAL;
    if (resource != RLIMIT_STACK && resource != RLIMIT_NOFILE) {
        if (wanted.rlim_cur >= old.rlim_cur)
            return wanted.rlim_cur == old.rlim_cur ? 0 : -EPERM;
        return call_refuse(thread, -EPERM, resource, names, COUNT_OF(names));
    }
    if (wanted.rlim_max > old.rlim_max)
        return -EPERM;
    if (resource == RLIMIT_STACK && map_more_stack(thread->space, wanted.rlim_cur))
        return -ENOMEM;
    *(resource == RLIMIT_STACK ? &process->stack_limit : &process->descriptor_limit) = wanted;
    return 0;
}

SYSCALL(prlimit64, int pid, uint32_t resource, guest_addr from, guest_addr old_to)
{
    const struct process *process = pid ? process_find(thread->guest, pid) : thread->process;
    struct rlimit wanted;

    if (from && get_value(thread, from, &wanted))
        return -EFAULT;
    if (!process || resource >= RLIM_NLIMITS)
        return process ? -EINVAL : -ESRCH;
    if (from && process != thread->process)
        return call_unsupported(thread, -EPERM, "another process");

    const struct rlimit old = limit_of(process, resource);
    long error = from ? set_limit(thread, resource, wanted) : 0;

    return error || !old_to ? error : put_value(thread, old_to, &old);
}

SYSCALL(getrlimit, uint32_t resource, guest_addr to)
{
    return to ? sys_prlimit64(thread, 0, resource, 0, to) : -EFAULT;
}

SYSCALL(setrlimit, uint32_t resource, guest_addr from)
{
    return from ? sys_prlimit64(thread, 0, resource, from, 0) : -EFAULT;
}

const struct syscall limit_calls[] = {CALL(prlimit64), CALL(getrlimit), CALL(setrlimit), {0}};
