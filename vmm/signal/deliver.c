#include "vmm/signal/deliver.h"

#include "vmm/signal/death.h"
#include "vmm/signal/frame.h"
#include "vmm/task/alarm.h"

/* A delivery takes exits, so a timer that a program keeps up with natively could starve it here. */
#define RESPITE MILLISECOND

#define STATUS_STOPPED(number) ((number) << 8 | 0x7f)

void signal_force(struct thread *thread, const siginfo_t *info)
{
    if ((thread->signals.mask & SIGNAL_BIT(info->si_signo)) ||
        signal_is_ignored(thread->process, info->si_signo))
        die_of_signal(thread, info);
    else
        signal_send(thread->process, thread, info);
}

void signal_grant_respite(struct thread *thread)
{
    if (!thread->process->alarms)
        return;
    sched_tick(thread->commons->sched, now_ns());

    signal_set due = signal_deliverable(thread);

    if (due && !(due & ~alarms_periodic(thread->process)))
        thread->signals.respite_end = now_ns() + RESPITE;
}

bool signal_due(struct thread *thread, uint64_t now)
{
    struct thread_signals *signals = &thread->signals;

    if (signals->respite_end != NEVER && now < signals->respite_end)
        return false;
    signals->respite_end = NEVER;
    if (!signal_deliverable(thread) && signals->has_saved_mask) {
        signals->has_saved_mask = false;
        signal_set_mask(thread, signals->saved_mask);
    }
    signals->chosen &= thread->process->signals.pending.set != 0;
    return signal_deliverable(thread);
}

static void run_handler(struct thread *thread, const siginfo_t *info, struct action action)
{
    struct thread_signals *signals = &thread->signals;
    const siginfo_t no_room = {.si_signo = SIGSEGV, .si_code = SI_KERNEL};

    if (action.flags & SA_RESETHAND)
        thread->process->signals.actions[info->si_signo].handler = HANDLER_DEFAULT;
    if (signal_push_frame(thread, info, &action)) {
        signals->has_saved_mask = false;
        signal_set_mask(thread, signals->mask | action.mask |
                                    (action.flags & SA_NODEFER ? 0 : SIGNAL_BIT(info->si_signo)));
    } else if (info->si_signo == SIGSEGV) {
        die_of_signal(thread, info);
    } else {
        signal_force(thread, &no_room);
    }
}

static void stop(struct process *process, int number)
{
    struct thread *thread;

    process->stopped = true;
    TAILQ_FOREACH (thread, &process->threads, sibling)
        if (thread->sched.state == THREAD_RUNNING)
            sched_interrupt(thread);
    signal_parent(process, STATUS_STOPPED(number));
}

bool signal_stop_if_due(struct thread *thread)
{
    signal_set due = signal_deliverable(thread), stops = 0;
    siginfo_t info;

    if (due & SIGNAL_BIT(SIGKILL))
        return false;
    for (int number = SIGSTOP; (due & STOPPING) && number <= SIGTTOU; number++)
        if (thread->process->signals.actions[number].handler == HANDLER_DEFAULT)
            stops |= due & SIGNAL_BIT(number);
    if (stops && signal_take(thread, stops, &info) && !thread->process->stopped &&
        !signal_is_ignored(thread->process, info.si_signo))
        stop(thread->process, info.si_signo);
    return thread->process->stopped;
}

void signal_die_if_due(struct thread *thread)
{
    signal_set due = signal_deliverable(thread) & ~STOPPING;
    siginfo_t info;

    for (int number = 1; number <= SIGNALS; number++)
        if (thread->process->signals.actions[number].handler == HANDLER_DEFAULT &&
            !signal_is_ignored(thread->process, number) &&
            signal_take(thread, due & SIGNAL_BIT(number), &info))
            die_of_signal(thread, &info);
}

void signal_deliver(struct thread *thread, bool restartable)
{
    struct action action = {.flags = SA_RESTART};
    siginfo_t info;
    bool acts = !signal_stop_if_due(thread) &&
                signal_take(thread, signal_deliverable(thread), &info) &&
                !signal_is_ignored(thread->process, info.si_signo);

    if (acts)
        action = thread->process->signals.actions[info.si_signo];
    if (restartable && (action.flags & SA_RESTART))
        context_repeat_call(&thread->context, thread->call.number);
    if (acts && action.handler == HANDLER_DEFAULT)
        die_of_signal(thread, &info);
    else if (acts)
        run_handler(thread, &info, action);
}
