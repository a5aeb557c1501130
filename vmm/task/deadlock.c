/* Noticing that no thread can ever wake, and saying who waits on what. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "vmm/task/sched.h"

#define THREADS_SHOWN 12

static bool something_may_happen(const struct machine *machine)
{
    const struct timer *timer;

    for (unsigned i = 0; i < machine->config.vcpus; i++)
        if (machine->workers[i].queued)
            return true;
    TAILQ_FOREACH (timer, &machine->alarms, link)
        if (!((const struct alarm *)timer->owner)->counts_cpu_time)
            return true;
    return machine->input_waiters || !TAILQ_EMPTY(&machine->timeouts);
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

static void describe(struct failure *failure, const struct thread *thread)
{
    const struct guest *guest = thread->guest;
    const struct thread *other;
    char buffer[SYSCALL_NAME_MAX];
    const char *call = syscall_name(guest->result, thread->call.number, buffer);

    append(failure, "\n  guest %zu (%.60s), thread %d waits ", guest->index + 1,
           basename(guest->result->argv[0]), thread->tid);
    if (thread->call.wait == WAIT_FUTEX)
        append(failure, "on the futex at %#" PRIx64, thread->call.key);
    else if (thread->call.wait == WAIT_IO && thread->call.key)
        append(failure, "to %s the pipe at descriptor %d", call, (int)thread->context.regs.rdi);
    else
        append(failure, "in %s%s", call, thread->call.wait == WAIT_SIGNAL ? ", for a signal" : "");
    TAILQ_FOREACH (other, &guest->threads, sibling)
        if (thread->call.wait == WAIT_FUTEX && other->clear_tid == thread->call.key)
            append(failure, ", to join thread %d", other->tid);
}

void sched_check_deadlock(struct machine *machine)
{
    if (something_may_happen(machine))
        return;

    struct failure failure = {.text = "deadlock: every thread waits, and nothing can wake one"};
    const struct thread *thread;
    bool only_signals = true;
    size_t count = 0;

    for (size_t i = 0; i < machine->config.guest_count; i++) {
        TAILQ_FOREACH (thread, &machine->guests[i].threads, sibling) {
            only_signals &= thread->call.wait == WAIT_SIGNAL || thread->call.wait == WAIT_SLEEP;
            if (count++ < THREADS_SHOWN)
                describe(&failure, thread);
        }
    }
    if (count > THREADS_SHOWN)
        append(&failure, "\n  and %zu more", count - THREADS_SHOWN);
    /* Natively, a program in pause() is ended by timeout(1), and that is no deadlock. */
    if (!only_signals || !machine->run.has_timeout)
        machine_fail(machine, CUT_DEADLOCK, &failure);
}
