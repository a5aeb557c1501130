#include "vmm/task/thread.h"

#include <stdlib.h>

#include "vcpu/stats.h"
#include "vmm/task/guest.h"
#include "vmm/task/lock.h"

struct thread *thread_create(struct guest *guest)
{
    const struct commons *commons = guest->commons;
    struct thread *thread = aligned_alloc(_Alignof(struct thread), sizeof(*thread));

    if (!thread)
        return NULL;
    *thread = (struct thread){.commons = commons, .guest = guest};
    if (!vcpu_create_context(commons->sched->queues[0].vcpu, &thread->context,
                             guest_domain(guest))) {
        free(thread);
        return NULL;
    }
    thread_signals_init(&thread->signals);
    return thread;
}

void thread_set_space(struct thread *thread, struct space *space)
{
    space->holds++;
    space_release(thread->space);
    thread->space = space;
    context_set_paging(&thread->context, &space->paging);
}

void thread_join(struct thread *thread, struct process *process, struct space *space)
{
    struct sched *sched = thread->commons->sched;

    thread->process = process;
    thread->id = sched->next_thread_id++;
    thread->tid = thread->guest->life.next_id++;
    if (space)
        thread_set_space(thread, space);
    TAILQ_INSERT_TAIL(&process->threads, thread, sibling);
    process->thread_count++;
    sched->live_threads++;
    thread->guest->result->threads++;
}

static void add_counts(struct counts *sum, const struct context *context)
{
    struct vfpu_stats stats;

    vfpu_context_stats(&context->fpu, &stats);
    stats_add(&sum->fpu, &stats);
    for (int reason = 0; reason < EXIT_REASONS; reason++)
        sum->exits[reason] += context->exits[reason];
    sum->scan_exits += context->exits[EXIT_SCAN];
    sum->assumed_traps += context->assumed_traps;
}

void thread_destroy(struct thread *thread)
{
    struct process *process = thread->process;

    if (process) {
        add_counts(&process_result(process)->counts, &thread->context);
        add_counts(&thread->guest->result->counts, &thread->context);
        add_counts(&thread->commons->result->counts, &thread->context);
        signal_queue_clear(process, &thread->signals.pending);
        process->thread_count--;
        thread->commons->sched->live_threads--;
    }
    timer_cancel(&thread->sched.timeout);
    watches_clear(&thread->watches);
    space_release(thread->space);
    vcpu_destroy_context(&thread->context);
    free(thread);
}

static struct vcpu *vcpu_of(const struct thread *thread)
{
    return thread->sched.queue->vcpu;
}

static bool checked(const struct thread *thread, bool ok, const struct failure *failure)
{
    if (!ok)
        machine_fail(thread->commons, CUT_ERROR, failure);
    return ok;
}

/* Evaluates an operation of the vCPU's, which may wait for another, without the lock. */
#define UNLOCKED(thread, ok, operation) \
    (machine_unlock((thread)->commons), (ok) = (operation), machine_lock((thread)->commons), (ok))

bool thread_read_fpu(struct thread *thread)
{
    struct vcpu *vcpu = vcpu_of(thread);
    struct failure failure;
    bool ok;

    return checked(thread, UNLOCKED(thread, ok, vcpu_read_fpu(vcpu, &failure)), &failure);
}

bool thread_write_fpu(struct thread *thread)
{
    struct failure failure;

    return checked(thread, vcpu_write_fpu(vcpu_of(thread), &failure), &failure);
}

bool thread_clone(struct thread *thread, struct thread *child)
{
    struct vcpu *vcpu = vcpu_of(thread);
    struct failure failure;
    bool ok;

    return UNLOCKED(thread, ok, vcpu_clone(vcpu, &child->context, &failure));
}

bool thread_reset_fpu(struct thread *thread)
{
    struct vcpu *vcpu = vcpu_of(thread);
    uint32_t domain = guest_domain(thread->guest);
    struct failure failure;
    bool ok;

    return checked(thread, UNLOCKED(thread, ok, vcpu_reset_fpu(vcpu, domain, &failure)), &failure);
}
