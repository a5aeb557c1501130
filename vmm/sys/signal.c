/* The system calls for signals. */
#include <unistd.h>

#include "vmm/sys/syscall.h"
#include "vmm/task/guest.h"

static long sys_sigaction(struct thread *thread, const uint64_t *arg)
{
    int number = (int)arg[0];
    struct action action;

    if (arg[3] != sizeof(signal_set))
        return -EINVAL;
    if (arg[1] && get_value(thread, arg[1], &action))
        return -EFAULT;
    if (number < 1 || number > SIGNALS || (arg[1] && (SIGNAL_BIT(number) & UNBLOCKABLE)))
        return -EINVAL;

    const struct action old = thread->guest->signals.actions[number];

    if (arg[1])
        signal_set_action(thread->guest, number, &action);
    return arg[2] ? put_value(thread, arg[2], &old) : 0;
}

static int get_set(struct thread *thread, guest_addr from, uint64_t size, signal_set *set)
{
    return size != sizeof(*set) ? -EINVAL : get_value(thread, from, set);
}

static long sys_sigprocmask(struct thread *thread, const uint64_t *arg)
{
    signal_set old = thread->signals.mask, set;
    int how = (int)arg[0];

    if (arg[3] != sizeof(set))
        return -EINVAL;
    if (arg[1]) {
        if (get_value(thread, arg[1], &set))
            return -EFAULT;
        if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
            return -EINVAL;
        signal_set_mask(thread, how == SIG_BLOCK     ? old | set
                                : how == SIG_UNBLOCK ? old & ~set
                                                     : set);
    }
    return arg[2] ? put_value(thread, arg[2], &old) : 0;
}

static long sys_sigpending(struct thread *thread, const uint64_t *arg)
{
    signal_set set =
        (thread->signals.pending.set | thread->guest->signals.pending.set) & thread->signals.mask;

    return arg[1] > sizeof(set) ? -EINVAL
                                : guest_write(&thread->guest->memory, arg[0], &set, arg[1]);
}

static long sys_sigaltstack(struct thread *thread, const uint64_t *arg)
{
    struct alternate_stack old = signal_get_stack(thread), stack;
    int error = 0;

    if (arg[0])
        error = get_value(thread, arg[0], &stack) ? -EFAULT : signal_set_stack(thread, &stack);
    return error || !arg[1] ? error : put_value(thread, arg[1], &old);
}

static long sys_sigreturn(struct thread *thread, const uint64_t *arg)
{
    (void)arg;
    if (signal_pop_frame(thread)) {
        signal_grant_respite(thread);
    } else {
        thread->signals.trap = 0;
        signal_force(thread, &(siginfo_t){.si_signo = SIGSEGV, .si_code = SI_KERNEL});
    }
    return CALL_NO_RESULT;
}

static long sys_pause(struct thread *thread, const uint64_t *arg)
{
    (void)arg;
    return signal_pending(thread) ? -EINTR : call_wait(thread, WAIT_SIGNAL, 0, NULL);
}

int call_set_mask(struct thread *thread, guest_addr from, uint64_t size)
{
    signal_set mask;

    if (thread->call.resumed || !from)
        return 0;

    int error = get_set(thread, from, size, &mask);

    if (error)
        return error;
    thread->signals.saved_mask = thread->signals.mask;
    thread->signals.has_saved_mask = true;
    signal_set_mask(thread, mask);
    return 0;
}

static long sys_sigsuspend(struct thread *thread, const uint64_t *arg)
{
    int error = arg[0] ? call_set_mask(thread, arg[0], arg[1]) : -EFAULT;

    return error ? error : sys_pause(thread, arg);
}

static long sys_sigtimedwait(struct thread *thread, const uint64_t *arg)
{
    signal_set wanted;
    siginfo_t info;
    int error = get_set(thread, arg[0], arg[3], &wanted);

    if (error || (error = call_set_timeout(thread, arg[2], TIMESPEC_UNIT)))
        return error;
    wanted &= ~UNBLOCKABLE;
    if (signal_take(thread, wanted, &info))
        return arg[1] && put_value(thread, arg[1], &info) ? -EFAULT : info.si_signo;
    if (now_ns() >= thread->call.deadline)
        return -EAGAIN;
    return signal_pending(thread) ? -EINTR : call_wait(thread, WAIT_SIGNAL, wanted, NULL);
}

/* To the thread `tid` or, if that is 0, to the whole guest. Signal 0 only looks for the target. */
static long send_to(struct thread *sender, int pid, int tid, const siginfo_t *info)
{
    struct thread *target = tid ? thread_find(sender->guest, tid) : NULL;

    if (pid != GUEST_PID || (tid && !target))
        return -ESRCH;
    if (info->si_signo < 0 || info->si_signo > SIGNALS)
        return -EINVAL;
    return info->si_signo ? signal_send(sender->guest, target, info) : 0;
}

static long send_plain(struct thread *sender, int pid, int tid, uint64_t number)
{
    siginfo_t info = {.si_signo = (int)number, .si_code = tid ? SI_TKILL : SI_USER};

    info.si_pid = GUEST_PID;
    info.si_uid = getuid();
    return send_to(sender, pid, tid, &info);
}

static long send_queued(struct thread *sender, int pid, int tid, uint64_t number, guest_addr from)
{
    siginfo_t info;

    if (get_value(sender, from, &info))
        return -EFAULT;
    info.si_signo = (int)number;
    return send_to(sender, pid, tid, &info);
}

static long sys_kill(struct thread *thread, const uint64_t *arg)
{
    int pid = (int)arg[0];

    /* The guest is all of its process group. */
    return send_plain(thread, pid == 0 || pid == -GUEST_PID ? GUEST_PID : pid, 0, arg[1]);
}

static long sys_tkill(struct thread *thread, const uint64_t *arg)
{
    return (int)arg[0] <= 0 ? -EINVAL : send_plain(thread, GUEST_PID, (int)arg[0], arg[1]);
}

static long sys_tgkill(struct thread *thread, const uint64_t *arg)
{
    return (int)arg[0] <= 0 || (int)arg[1] <= 0
               ? -EINVAL
               : send_plain(thread, (int)arg[0], (int)arg[1], arg[2]);
}

static long sys_sigqueueinfo(struct thread *thread, const uint64_t *arg)
{
    return send_queued(thread, (int)arg[0], 0, arg[1], arg[2]);
}

static long sys_tgsigqueueinfo(struct thread *thread, const uint64_t *arg)
{
    return (int)arg[1] <= 0 ? -EINVAL
                            : send_queued(thread, (int)arg[0], (int)arg[1], arg[2], arg[3]);
}

const struct syscall signal_calls[] = {
    {SYS_rt_sigaction, sys_sigaction},
    {SYS_rt_sigprocmask, sys_sigprocmask},
    {SYS_rt_sigpending, sys_sigpending},
    {SYS_sigaltstack, sys_sigaltstack},
    {SYS_rt_sigreturn, sys_sigreturn},
    {SYS_pause, sys_pause},
    {SYS_rt_sigsuspend, sys_sigsuspend},
    {SYS_rt_sigtimedwait, sys_sigtimedwait},
    {SYS_kill, sys_kill},
    {SYS_tkill, sys_tkill},
    {SYS_tgkill, sys_tgkill},
    {SYS_rt_sigqueueinfo, sys_sigqueueinfo},
    {SYS_rt_tgsigqueueinfo, sys_tgsigqueueinfo},
    {0},
};
