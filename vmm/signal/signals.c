#include "vmm/signal/signals.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "vmm/task/alarm.h"
#include "vmm/task/process.h"

#define STATUS_CONTINUED 0xffff

#define IGNORED_BY_DEFAULT \
    (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) | SIGNAL_BIT(SIGCONT))

void thread_signals_init(struct thread_signals *signals)
{
    *signals = (struct thread_signals){.respite_end = NEVER, .stack.flags = SS_DISABLE};
}

/* Removes the first signal of that number. */
static void dequeue(struct process *process, struct signal_queue *queue, int number,
                    siginfo_t *info)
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
    process->signals.queued--;
    for (const struct queued_signal *later = *link; later; later = later->next)
        if (later->info.si_signo == number)
            queue->set |= SIGNAL_BIT(number);
}

static void discard(struct process *process, struct signal_queue *queue, signal_set set)
{
    siginfo_t info;

    while (queue->set & set)
        dequeue(process, queue, __builtin_ctzll(queue->set & set) + 1, &info);
}

void signal_queue_clear(struct process *process, struct signal_queue *queue)
{
    discard(process, queue, ~(signal_set)0);
}

static void discard_everywhere(struct process *process, signal_set set)
{
    struct thread *thread;

    discard(process, &process->signals.pending, set);
    TAILQ_FOREACH (thread, &process->threads, sibling)
        discard(process, &thread->signals.pending, set);
}

static int enqueue(struct process *process, struct signal_queue *queue, const siginfo_t *info)
{
    bool real_time = info->si_signo >= FIRST_REAL_TIME;
    struct queued_signal **link = &queue->first;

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
    if (!real_time && (queue->set & SIGNAL_BIT(info->si_signo)))
        return 0;
    *link = real_time && process->signals.queued >= QUEUED_MAX ? NULL : malloc(sizeof(**link));
    if (*link) {
        **link = (struct queued_signal){.info = *info};
        process->signals.queued++;
    } else if (real_time) {
        return -EAGAIN;
    }
    queue->set |= SIGNAL_BIT(info->si_signo);
    return 0;
}

bool signal_is_ignored(const struct process *process, int number)
{
    guest_addr handler = process->signals.actions[number].handler;
    /* Nobody outside a guest could continue its first process. */
    signal_set ignored = IGNORED_BY_DEFAULT | (process->pid == FIRST_PID ? STOPPING : 0);

    return handler == HANDLER_IGNORE ||
           (handler == HANDLER_DEFAULT && (SIGNAL_BIT(number) & ignored));
}

/* What the thread does not block, or waits for in sigtimedwait(). */
static signal_set welcome(const struct thread *thread)
{
    bool waits = thread->call.in_progress && thread->call.wait == WAIT_SIGNAL;

    return thread->exiting ? 0 : ~thread->signals.mask | (waits ? thread->call.key : 0);
}

/* Returns what is left for others. */
static signal_set offer(struct thread *thread, signal_set set)
{
    if (set & welcome(thread)) {
        thread->signals.chosen = true;
        sched_interrupt(thread);
    }
    return set & ~welcome(thread);
}

/* The first thread is the first choice, as on Linux. */
static void offer_around(struct process *process, signal_set set)
{
    for (struct thread *thread = TAILQ_FIRST(&process->threads); thread && set;
         thread = TAILQ_NEXT(thread, sibling))
        set = offer(thread, set);
}

void signal_hand_over(struct process *process)
{
    offer_around(process, process->signals.pending.set);
}

static int post(struct process *process, struct thread *thread, struct thread *first_choice,
                const siginfo_t *info)
{
    const struct thread *judge = thread ? thread : TAILQ_FIRST(&process->threads);
    signal_set bit = SIGNAL_BIT(info->si_signo);

    /* A blocked signal is kept, because its action may change before it is unblocked. */
    if (!judge || (signal_is_ignored(process, info->si_signo) && !(judge->signals.mask & bit)))
        return 0;

    struct signal_queue *queue = thread ? &thread->signals.pending : &process->signals.pending;
    bool is_news = !(queue->set & bit);
    int error = enqueue(process, queue, info);

    if (is_news && !thread)
        offer_around(process, first_choice ? offer(first_choice, bit) : bit);
    else if (is_news && (welcome(thread) & bit))
        sched_interrupt(thread);
    return error;
}

siginfo_t signal_child_info(const struct process *child, int status)
{
    siginfo_t info = {.si_signo = SIGCHLD,
                      .si_code = WIFCONTINUED(status) ? CLD_CONTINUED
                                 : WIFSTOPPED(status) ? CLD_STOPPED
                                 : WIFEXITED(status)  ? CLD_EXITED
                                                      : CLD_KILLED};

    info.si_pid = child->pid;
    info.si_uid = getuid();
    info.si_status = WIFCONTINUED(status)  ? SIGCONT
                     : WIFSIGNALED(status) ? WTERMSIG(status)
                                           : WEXITSTATUS(status);
    return info;
}

void signal_parent(struct process *child, int status)
{
    struct process *parent = child->parent;
    siginfo_t info = signal_child_info(child, status);

    if (!parent)
        return;

    const struct action *action = &parent->signals.actions[SIGCHLD];

    if (child->ended)
        info.si_signo = child->exit_signal;
    else
        child->news = status;
    if (info.si_signo && !(info.si_signo == SIGCHLD && action->handler == HANDLER_IGNORE) &&
        (child->ended || !(action->flags & SA_NOCLDSTOP)))
        post(parent, NULL, NULL, &info);
    sched_wake_all(&parent->child_waiters);
}

/* Stopping and continuing cancel each other when they are sent, whatever the actions and masks. */
static void steer(struct process *process, int number)
{
    if (SIGNAL_BIT(number) & STOPPING)
        discard_everywhere(process, SIGNAL_BIT(SIGCONT));
    if (number == SIGCONT)
        discard_everywhere(process, STOPPING);
    if (!process->stopped || (number != SIGCONT && number != SIGKILL))
        return;
    process->stopped = false;
    sched_wake_all(&process->stopped_threads);
    if (number == SIGCONT)
        signal_parent(process, STATUS_CONTINUED);
}

int signal_send(struct process *process, struct thread *thread, const siginfo_t *info)
{
    steer(process, info->si_signo);
    return post(process, thread, NULL, info);
}

void signal_send_to_runner(struct process *process, const siginfo_t *info)
{
    struct thread *runner = process_thread(process, process->last_tid);

    for (struct thread *other = TAILQ_FIRST(&process->threads);
         other && (!runner || runner->sched.state == THREAD_BLOCKED);
         other = TAILQ_NEXT(other, sibling))
        if (other->sched.state != THREAD_BLOCKED)
            runner = other;
    post(process, NULL, runner, info);
}

signal_set signal_deliverable(const struct thread *thread)
{
    const struct thread_signals *signals = &thread->signals;

    return (signals->pending.set | (signals->chosen ? thread->process->signals.pending.set : 0)) &
           ~signals->mask;
}

bool signal_pending(struct thread *thread)
{
    siginfo_t info;

    /* An ignored one may have been kept while it was blocked. It interrupts nothing. */
    for (signal_set rest = signal_deliverable(thread); rest; rest &= rest - 1)
        if (signal_is_ignored(thread->process, __builtin_ctzll(rest) + 1))
            while (signal_take(thread, rest & -rest, &info))
                continue;
    return signal_deliverable(thread) || thread->exiting;
}

bool signal_take(struct thread *thread, signal_set wanted, siginfo_t *info)
{
    struct signal_queue *queue = thread->signals.pending.set & wanted
                                     ? &thread->signals.pending
                                     : &thread->process->signals.pending;
    signal_set set = queue->set & wanted;

    if (!set)
        return false;
    dequeue(thread->process, queue,
            __builtin_ctzll(set & SYNCHRONOUS ? set & SYNCHRONOUS : set) + 1, info);
    if (info->si_code == SI_TIMER && thread->process->alarms &&
        (unsigned)info->si_timerid < ALARMS_MAX - INTERVAL_TIMERS)
        thread->process->alarms[INTERVAL_TIMERS + info->si_timerid].overruns = info->si_overrun;
    return true;
}

void signal_set_mask(struct thread *thread, signal_set mask)
{
    signal_set shared = thread->process->signals.pending.set;
    signal_set newly_blocked = mask & ~thread->signals.mask;

    thread->signals.mask = mask & ~UNBLOCKABLE;
    if (shared & ~thread->signals.mask)
        thread->signals.chosen = true;
    if (shared & newly_blocked)
        signal_hand_over(thread->process);
}

void signal_set_action(struct process *process, int number, const struct action *action)
{
    process->signals.actions[number] = *action;
    process->signals.actions[number].mask &= ~UNBLOCKABLE;
    if (signal_is_ignored(process, number))
        discard_everywhere(process, SIGNAL_BIT(number));
}

void signal_reset_handlers(struct process *process)
{
    for (int number = 1; number <= SIGNALS; number++) {
        struct action *action = &process->signals.actions[number];

        *action = (struct action){.handler = action->handler == HANDLER_IGNORE ? HANDLER_IGNORE
                                                                               : HANDLER_DEFAULT};
    }
}
