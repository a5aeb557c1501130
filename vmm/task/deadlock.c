#include "vmm/task/deadlock.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "vmm/task/alarm.h"
#include "vmm/task/guest.h"
#include "vmm/task/lock.h"
#include "vmm/task/names.h"

#define THREADS_SHOWN 12

static bool something_may_happen(struct sched *sched)
{
    const struct timer *timer;

    FOR_QUEUES (queue, sched)
        if (queue->queued)
            return true;
    TAILQ_FOREACH (timer, &sched->alarms, link)
        if (((const struct alarm *)timer->owner)->base == ON_WALL_TIME)
            return true;
    return !TAILQ_EMPTY(&sched->input_waiters) || !TAILQ_EMPTY(&sched->timeouts);
}

static void __attribute__((format(printf, 2, 3)))
append(struct failure *failure, const char *format, ...)
{
    size_t used = strlen(failure->text);
    va_list args;

    va_start(args, format);
    vsnprintf(failure->text + used, sizeof(failure->text) - used, format, args);
    va_end(args);
}

static bool is_stopped(const struct thread *thread)
{
    return thread->sched.waiting_in == &thread->process->stopped_threads;
}

static void describe_call(struct failure *failure, const struct thread *thread)
{
    const struct call *call = &thread->call;
    char buffer[SYSCALL_NAME_MAX];
    const char *name = syscall_name(thread->guest->result, call->number, buffer);
    const struct thread *other;

    if (call->wait == WAIT_FUTEX)
        append(failure, "on the futex at %#" PRIx64, call->key);
    else if (call->number == SYS_read || call->number == SYS_write || call->number == SYS_readv ||
             call->number == SYS_writev)
        append(failure, "to %s the pipe at descriptor %d", name, (int)call->arguments[0]);
    else
        append(failure, "in %s%s", name,
               call->wait == WAIT_SIGNAL  ? ", for a signal"
               : call->wait == WAIT_CHILD ? ", for a child"
                                          : "");
    TAILQ_FOREACH (other, &thread->process->threads, sibling)
        if (call->wait == WAIT_FUTEX && other->clear_tid == call->key)
            append(failure, ", to join thread %d", other->tid);
}

static void describe(struct failure *failure, const struct thread *thread)
{
    const struct guest *guest = thread->guest;

    append(failure, "\n  guest %zu (%.60s), ", guest->index + 1, basename(guest->result->argv[0]));
    if (thread->process->pid != FIRST_PID)
        append(failure, "process %d, ", thread->process->pid);
    append(failure, "thread %d waits ", thread->tid);
    if (is_stopped(thread))
        append(failure, "for SIGCONT");
    else
        describe_call(failure, thread);
}

void deadlock_check(const struct commons *commons)
{
    if (something_may_happen(commons->sched))
        return;

    struct failure failure = {.text = "deadlock: every thread waits, and nothing can wake one"};
    const struct process *process;
    const struct thread *thread;
    bool only_signals = true;
    size_t count = 0;

    for (size_t i = 0; i < commons->config->guest_count; i++) {
        TAILQ_FOREACH (process, &commons->guests[i].life.processes, link) {
            TAILQ_FOREACH (thread, &process->threads, sibling) {
                only_signals &= is_stopped(thread) ||
                                (thread->call.wait != WAIT_FUTEX && thread->call.wait != WAIT_IO);
                if (count++ < THREADS_SHOWN)
                    describe(&failure, thread);
            }
        }
    }
    if (count > THREADS_SHOWN)
        append(&failure, "\n  and %zu more", count - THREADS_SHOWN);
    /* Natively, a program in pause() is ended by timeout(1), and that is no deadlock. */
    if (!only_signals || !commons->run->has_timeout)
        machine_fail(commons, CUT_DEADLOCK, &failure);
}
