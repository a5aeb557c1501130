/* Sending signals, choosing who takes them, and what they do. */
#include <errno.h>
#include <stdlib.h>

#include "vmm/task/guest.h"
#include "vmm/task/sched.h"

#define HANDLER_DEFAULT 0
#define HANDLER_IGNORE  1
#define SYSCALL_LENGTH  2

/* A delivery takes exits, so a timer that a program keeps up with natively could starve it here. */
#define RESPITE MILLISECOND

/* There is no job control, so the signals that stop a process are ignored too. */
#define IGNORED_BY_DEFAULT                                                                   \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGCONT) | \
     SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))
#define SYNCHRONOUS                                                                        \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) | \
     SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSYS))

void thread_signals_init(struct thread_signals *signals)
{
    *signals = (struct thread_signals){.respite_end = NEVER, .stack.flags = SS_DISABLE};
}

/* Removes the first signal of that number. */
static void dequeue(struct guest *guest, struct signal_queue *queue, int number, siginfo_t *info)
{
    struct queued_signal **link = &queue->first;

    /* One that was sent when memory had run out has no details. */
    *info = (siginfo_t){.si_signo = number};
    queue->set &= ~SIGNAL_BIT(number);
    while (*link && (*link)->info.si_signo != number)
        link = &(*link)->next;
    if (!*link)
        return;

    struct queued_signal *found = *link;

    *info = found->info;
    *link = found->next;
    free(found);
    guest->signals.queued--;
    for (const struct queued_signal *later = *link; later; later = later->next)
        if (later->info.si_signo == number)
            queue->set |= SIGNAL_BIT(number);
}

static void discard(struct guest *guest, struct signal_queue *queue, signal_set set)
{
    siginfo_t info;

    while (queue->set & set)
        dequeue(guest, queue, __builtin_ctzll(queue->set & set) + 1, &info);
}

void signal_queue_clear(struct guest *guest, struct signal_queue *queue)
{
    discard(guest, queue, ~(signal_set)0);
}

static int enqueue(struct guest *guest, struct signal_queue *queue, const siginfo_t *info)
{
    bool real_time = info->si_signo >= FIRST_REAL_TIME;
    struct queued_signal **link = &queue->first;

    if (!real_time && (queue->set & SIGNAL_BIT(info->si_signo)))
        return 0;
    for (; *link; link = &(*link)->next) {
        siginfo_t *queued = &(*link)->info;

        /* A timer has at most one signal in the queue, which counts those that it stands for. */
        if (info->si_code == SI_TIMER && queued->si_code == SI_TIMER &&
            queued->si_timerid == info->si_timerid) {
            queued->si_overrun = (int)min_u64(
                (uint64_t)queued->si_overrun + (uint64_t)info->si_overrun + 1, INT_MAX);
            return 0;
        }
    }
    *link = real_time && guest->signals.queued >= QUEUED_MAX ? NULL : malloc(sizeof(**link));
    if (*link) {
        **link = (struct queued_signal){.info = *info};
        guest->signals.queued++;
    } else if (real_time) {
        return -EAGAIN;
    }
    queue->set |= SIGNAL_BIT(info->si_signo);
    return 0;
}

static bool is_ignored(const struct guest *guest, int number)
{
    guest_addr handler = guest->signals.actions[number].handler;

    return handler == HANDLER_IGNORE ||
           (handler == HANDLER_DEFAULT && (SIGNAL_BIT(number) & IGNORED_BY_DEFAULT));
}

/* What the thread does not block, or waits for in sigtimedwait(). */
static signal_set welcome(const struct thread *thread)
{
    bool waits = thread->call.in_progress && thread->call.wait == WAIT_SIGNAL;

    return ~thread->signals.mask | (waits ? thread->call.key : 0);
}

void signal_hand_over(struct guest *guest)
{
    signal_set left = guest->signals.pending.set;

    /* The first thread is the first choice, as on Linux. */
    for (struct thread *thread = TAILQ_FIRST(&guest->threads); thread && left;
         thread = TAILQ_NEXT(thread, sibling)) {
        if (left & welcome(thread)) {
            left &= ~welcome(thread);
            thread->signals.chosen = true;
            sched_interrupt(thread);
        }
    }
}

int signal_send(struct guest *guest, struct thread *thread, const siginfo_t *info)
{
    const struct thread *judge = thread ? thread : TAILQ_FIRST(&guest->threads);
    signal_set bit = SIGNAL_BIT(info->si_signo);

    /* A blocked signal is kept, because its action may change before it is unblocked. */
    if (!judge || (is_ignored(guest, info->si_signo) && !(judge->signals.mask & bit)))
        return 0;

    struct signal_queue *queue = thread ? &thread->signals.pending : &guest->signals.pending;
    bool is_news = !(queue->set & bit);
    int error = enqueue(guest, queue, info);

    if (is_news && !thread)
        signal_hand_over(guest);
    else if (is_news && (welcome(thread) & bit))
        sched_interrupt(thread);
    return error;
}

void signal_force(struct thread *thread, const siginfo_t *info)
{
    if ((thread->signals.mask & SIGNAL_BIT(info->si_signo)) ||
        is_ignored(thread->guest, info->si_signo))
        fault_kill(thread, info);
    else
        enqueue(thread->guest, &thread->signals.pending, info);
}

static signal_set deliverable(const struct thread *thread)
{
    const struct thread_signals *signals = &thread->signals;

    return (signals->pending.set | (signals->chosen ? thread->guest->signals.pending.set : 0)) &
           ~signals->mask;
}

bool signal_pending(const struct thread *thread)
{
    return deliverable(thread) || thread->guest->dying;
}

void signal_grant_respite(struct thread *thread)
{
    const struct alarm *alarms = thread->guest->alarms;
    signal_set periodic = 0;

    if (!alarms)
        return;
    sched_tick(thread->guest->machine, now_ns());
    for (size_t i = 0; i < ALARMS_MAX; i++)
        if (alarms[i].interval && alarms[i].info.si_signo)
            periodic |= SIGNAL_BIT(alarms[i].info.si_signo);
    if (deliverable(thread) && !(deliverable(thread) & ~periodic))
        thread->signals.respite_end = now_ns() + RESPITE;
}

bool signal_due(struct thread *thread, uint64_t now)
{
    struct thread_signals *signals = &thread->signals;

    if (signals->respite_end != NEVER && now < signals->respite_end)
        return false;
    signals->respite_end = NEVER;
    if (!deliverable(thread) && signals->has_saved_mask) {
        signals->has_saved_mask = false;
        signal_set_mask(thread, signals->saved_mask);
    }
    signals->chosen &= thread->guest->signals.pending.set != 0;
    return deliverable(thread);
}

bool signal_take(struct thread *thread, signal_set wanted, siginfo_t *info)
{
    struct signal_queue *queue = thread->signals.pending.set & wanted
                                     ? &thread->signals.pending
                                     : &thread->guest->signals.pending;
    signal_set set = queue->set & wanted;

    if (!set)
        return false;
    dequeue(thread->guest, queue, __builtin_ctzll(set & SYNCHRONOUS ? set & SYNCHRONOUS : set) + 1,
            info);
    return true;
}

static void run_handler(struct thread *thread, const siginfo_t *info, struct action action)
{
    struct thread_signals *signals = &thread->signals;
    const siginfo_t no_room = {.si_signo = SIGSEGV, .si_code = SI_KERNEL};

    if (action.flags & SA_RESETHAND)
        thread->guest->signals.actions[info->si_signo].handler = HANDLER_DEFAULT;
    if (signal_push_frame(thread, info, &action)) {
        signals->has_saved_mask = false;
        signal_set_mask(thread, signals->mask | action.mask |
                                    (action.flags & SA_NODEFER ? 0 : SIGNAL_BIT(info->si_signo)));
    } else if (info->si_signo == SIGSEGV) {
        fault_kill(thread, info);
    } else {
        signal_force(thread, &no_room);
    }
}

void signal_deliver(struct thread *thread, bool restartable)
{
    struct kvm_regs *regs = &thread->context.regs;
    struct action action = {.flags = SA_RESTART};
    siginfo_t info;
    bool acts = signal_take(thread, deliverable(thread), &info) &&
                !is_ignored(thread->guest, info.si_signo);

    if (acts)
        action = thread->guest->signals.actions[info.si_signo];
    if (restartable && (action.flags & SA_RESTART)) {
        regs->rax = thread->call.number;
        regs->rip -= SYSCALL_LENGTH;
    }
    if (acts && action.handler == HANDLER_DEFAULT)
        fault_kill(thread, &info);
    else if (acts)
        run_handler(thread, &info, action);
}

void signal_set_mask(struct thread *thread, signal_set mask)
{
    signal_set shared = thread->guest->signals.pending.set;
    signal_set newly_blocked = mask & ~thread->signals.mask;

    thread->signals.mask = mask & ~UNBLOCKABLE;
    if (shared & ~thread->signals.mask)
        thread->signals.chosen = true;
    if (shared & newly_blocked)
        signal_hand_over(thread->guest);
}

void signal_set_action(struct guest *guest, int number, const struct action *action)
{
    struct thread *thread;

    guest->signals.actions[number] = *action;
    guest->signals.actions[number].mask &= ~UNBLOCKABLE;
    if (!is_ignored(guest, number))
        return;
    discard(guest, &guest->signals.pending, SIGNAL_BIT(number));
    TAILQ_FOREACH (thread, &guest->threads, sibling)
        discard(guest, &thread->signals.pending, SIGNAL_BIT(number));
}
