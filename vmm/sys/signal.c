/* The system calls for signals. */
#include <unistd.h>

#include "vmm/signal/deliver.h"
#include "vmm/signal/frame.h"
#include "vmm/sys/waiting.h"

SYSCALL(rt_sigaction, int number, guest_addr from, guest_addr old_to, uint64_t set_size)
{
    struct action action;

    if (set_size != sizeof(signal_set))
        return -EINVAL;
    if (from && get_value(thread, from, &action))
        return -EFAULT;
    if (number < 1 || number > SIGNALS || (from && (SIGNAL_BIT(number) & UNBLOCKABLE)))
        return -EINVAL;

    const struct action old = thread->process->signals.actions[number];

    if (from)
        signal_set_action(thread->process, number, &action);
    return old_to ? put_value(thread, old_to, &old) : 0;
}

SYSCALL(rt_sigprocmask, int how, guest_addr from, guest_addr old_to, uint64_t set_size)
{
    signal_set old = thread->signals.mask, set;

    if (set_size != sizeof(set))
        return -EINVAL;
    if (from) {
        if (get_value(thread, from, &set))
            return -EFAULT;
        if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
            return -EINVAL;
        signal_set_mask(thread, how == SIG_BLOCK     ? old | set
                                : how == SIG_UNBLOCK ? old & ~set
                                                     : set);
    }
    return old_to ? put_value(thread, old_to, &old) : 0;
}

SYSCALL(rt_sigpending, guest_addr to, uint64_t set_size)
{
    signal_set set =
        (thread->signals.pending.set | thread->process->signals.pending.set) & thread->signals.mask;

    return set_size > sizeof(set) ? -EINVAL : guest_write(thread->space, to, &set, set_size);
}

SYSCALL(sigaltstack, guest_addr from, guest_addr old_to)
{
    struct alternate_stack old = signal_get_stack(thread), stack;
    int error = 0;

    if (from)
        error = get_value(thread, from, &stack) ? -EFAULT : signal_set_stack(thread, &stack);
    return error || !old_to ? error : put_value(thread, old_to, &old);
}

SYSCALL0(rt_sigreturn)
{
    if (signal_pop_frame(thread)) {
        signal_grant_respite(thread);
    } else {
        thread->signals.trap = 0;
        signal_force(thread, &(siginfo_t){.si_signo = SIGSEGV, .si_code = SI_KERNEL});
    }
    return CALL_NO_RESULT;
}

SYSCALL0(pause)
{
    return signal_pending(thread) ? -EINTR : call_wait(thread, WAIT_SIGNAL, 0, NULL);
}

SYSCALL(rt_sigsuspend, guest_addr mask_from, uint64_t set_size)
{
    int error = mask_from ? call_set_mask(thread, mask_from, set_size) : -EFAULT;

    return error ? error : sys_pause(thread);
}

SYSCALL(rt_sigtimedwait, guest_addr set_from, guest_addr info_to, guest_addr time,
        uint64_t set_size)
{
    signal_set wanted;
    siginfo_t info;
    int error = set_size == sizeof(wanted) ? get_value(thread, set_from, &wanted) : -EINVAL;

    if (error || (error = call_set_timeout(thread, time, TIMESPEC_UNIT)))
        return error;
    wanted &= ~UNBLOCKABLE;
    if (signal_take(thread, wanted, &info)) {
        /* More may have been offered to this thread while it waited. */
        thread->call.key = 0;
        signal_hand_over(thread->process);
        return info_to && put_value(thread, info_to, &info) ? -EFAULT : info.si_signo;
    }
    if (now_ns() >= thread->call.deadline)
        return -EAGAIN;
    return signal_pending(thread) ? -EINTR : call_wait(thread, WAIT_SIGNAL, wanted, NULL);
}

/* To the thread `tid` or, if that is 0, to the whole process. Signal 0 only looks for the target.
 */
static long send_to(struct process *process, int tid, const siginfo_t *info)
{
    struct thread *target = process && tid ? process_thread(process, tid) : NULL;

    if (!process || (tid && !target))
        return -ESRCH;
    if (info->si_signo < 0 || info->si_signo > SIGNALS)
        return -EINVAL;
    return info->si_signo ? signal_send(process, target, info) : 0;
}

static long send_plain(const struct thread *sender, struct process *process, int tid, int number)
{
    siginfo_t info = {.si_signo = number, .si_code = tid ? SI_TKILL : SI_USER};

    info.si_pid = sender->process->pid;
    info.si_uid = getuid();
    return send_to(process, tid, &info);
}

static long send_queued(struct thread *sender, int pid, int tid, int number, guest_addr from)
{
    siginfo_t info;

    if (get_value(sender, from, &info))
        return -EFAULT;
    /* Nobody may pass for the kernel, or for kill(), to another process. */
    if ((info.si_code >= 0 || info.si_code == SI_TKILL) && pid != sender->process->pid)
        return -EPERM;
    info.si_signo = number;
    return send_to(process_find(sender->guest, pid), tid, &info);
}

/* No signal leaves its guest. */
SYSCALL(kill, int pid, int number)
{
    struct process *sender = thread->process, *process;
    long result = -ESRCH;

    if (pid > 0)
        return send_plain(thread, process_find(thread->guest, pid), 0, number);
    TAILQ_FOREACH (process, &thread->guest->life.processes, link)
        if (pid == -1 ? process != sender : process->group == (pid ? -(long)pid : sender->group))
            result = send_plain(thread, process, 0, number);
    return result;
}

SYSCALL(tkill, int tid, int number)
{
    const struct thread *target = guest_thread(thread->guest, tid);

    return tid <= 0 ? -EINVAL : send_plain(thread, target ? target->process : NULL, tid, number);
}

SYSCALL(tgkill, int pid, int tid, int number)
{
    return pid <= 0 || tid <= 0 ? -EINVAL
                                : send_plain(thread, process_find(thread->guest, pid), tid, number);
}

SYSCALL(rt_sigqueueinfo, int pid, int number, guest_addr from)
{
    return send_queued(thread, pid, 0, number, from);
}

SYSCALL(rt_tgsigqueueinfo, int pid, int tid, int number, guest_addr from)
{
    return tid <= 0 ? -EINVAL : send_queued(thread, pid, tid, number, from);
}

const struct syscall signal_calls[] = {
    CALL(rt_sigaction),
    CALL(rt_sigprocmask),
    CALL(rt_sigpending),
    CALL(sigaltstack),
    CALL(rt_sigreturn),
    CALL(pause),
    CALL(rt_sigsuspend),
    CALL(rt_sigtimedwait),
    CALL(kill),
    CALL(tkill),
    CALL(tgkill),
    CALL(rt_sigqueueinfo),
    CALL(rt_tgsigqueueinfo),
    {0},
};
