#include "vmm/task/guest.h"

#include <sched.h>
#include <stdlib.h>

#include "vmm/sys/syscall.h"
#include "vmm/task/sched.h"

#define TID_MAX 0x3fffffff /* what a robust futex has room for */

struct thread *thread_find(const struct guest *guest, int tid)
{
    struct thread *thread;

    TAILQ_FOREACH (thread, &guest->threads, sibling)
        if (thread->tid == tid)
            break;
    return thread;
}

struct thread *thread_create(struct guest *guest)
{
    struct machine *machine = guest->machine;
    struct thread *thread =
        guest->next_tid > TID_MAX ? NULL : aligned_alloc(_Alignof(struct thread), sizeof(*thread));

    if (!thread)
        return NULL;
    *thread = (struct thread){.guest = guest, .id = machine->next_id, .tid = guest->next_tid};
    if (!context_create(&thread->context, &machine->workers[0].vcpu, &guest->memory.space,
                        guest_domain(guest))) {
        free(thread);
        return NULL;
    }
    thread_signals_init(&thread->signals);
    TAILQ_INSERT_TAIL(&guest->threads, thread, sibling);
    machine->next_id++;
    machine->live_threads++;
    guest->next_tid++;
    guest->thread_count++;
    guest->result->threads++;
    return thread;
}

void thread_leave(struct thread *thread)
{
    struct guest *guest = thread->guest;

    TAILQ_REMOVE(&guest->threads, thread, sibling);
    if (guest->dying)
        return;
    signal_hand_over(guest);
    futex_thread_exit(thread);
}

static void add_counts(struct counts *sum, const struct context *context)
{
    struct vfpu_stats stats;

    vfpu_context_stats(&context->fpu, &stats);
    for (int reason = 0; reason < EXIT_REASONS; reason++)
        sum->exits[reason] += context->exits[reason];
    sum->fpu.slices += stats.slices;
    sum->fpu.traps += stats.traps;
    sum->fpu.saves += stats.saves;
    sum->fpu.restores += stats.restores;
    sum->fpu.preloads += stats.preloads;
    sum->fpu.owner_hits += stats.owner_hits;
    sum->fpu.remote_flushes += stats.remote_flushes;
    sum->fpu.reads += stats.reads;
    sum->fpu.writes += stats.writes;
}

static void free_thread(struct thread *thread)
{
    struct guest *guest = thread->guest;

    add_counts(&guest->result->counts, &thread->context);
    add_counts(&guest->machine->result.counts, &thread->context);
    guest->thread_count--;
    guest->machine->live_threads--;
    timer_cancel(&thread->timeout);
    signal_queue_clear(guest, &thread->signals.pending);
    context_destroy(&thread->context);
    free(thread);
}

void guest_clean_up(struct guest *guest)
{
    for (struct thread *thread = TAILQ_FIRST(&guest->threads), *next; thread; thread = next) {
        next = TAILQ_NEXT(thread, sibling);
        free_thread(thread);
    }
    TAILQ_INIT(&guest->threads);
    TAILQ_INIT(&guest->io_waiters);
    output_finish(guest);
    files_close_all(guest);
    alarms_destroy(guest);
    signal_queue_clear(guest, &guest->signals.pending);
    free(guest->cwd);
    guest->cwd = NULL;
}

void thread_release(struct thread *thread)
{
    struct guest *guest = thread->guest;
    struct machine *machine = guest->machine;

    free_thread(thread);
    if (guest->thread_count)
        return;
    guest->result->exit_code = guest->exit_code;
    guest_clean_up(guest);
    if (--machine->live_guests == 0)
        machine->result.wall_ns = now_ns() - machine->result.start_ns;
    else if (memory_unmap(&guest->memory, 0, guest->memory.space.size) && guest->memory.broken)
        machine_error(machine, "cannot free a guest's memory: %s", strerror(guest->memory.broken));
}

void guest_exit(struct guest *guest, int code)
{
    struct thread *thread;

    if (guest->dying)
        return;
    guest->dying = true;
    guest->exit_code = code;
    /* As in Linux, each is switched in once more, to end. */
    TAILQ_FOREACH (thread, &guest->threads, sibling)
        sched_interrupt(thread);
}

void guest_pin(struct thread *caller, const char *reason)
{
    struct guest *guest = caller->guest;
    struct machine *machine = guest->machine;

    if (!guest->memory.space.patch || guest->result->pinned)
        return;
    guest->result->pinned = reason;
    for (unsigned i = 0; i < machine->config.vcpus; i++) {
        struct worker *worker = &machine->workers[i];

        if (!worker->current || worker->current->guest != guest || !worker->in_guest)
            continue;
        vcpu_kick(&worker->vcpu);
        while (worker->in_guest) {
            /* It may be in a trap, and waiting for state that is live here. */
            vcpu_poll(&caller->worker->vcpu);
            sched_yield();
        }
    }
}

bool thread_read_fpu(struct thread *thread)
{
    struct machine *machine = thread->guest->machine;
    struct vcpu *vcpu = &thread->worker->vcpu;
    struct failure failure;

    machine_unlock(machine);

    bool ok = vcpu_read_fpu(vcpu, &failure);

    machine_lock(machine);
    if (!ok)
        machine_fail(machine, CUT_ERROR, &failure);
    return ok;
}

bool thread_write_fpu(struct thread *thread)
{
    struct failure failure;
    bool ok = vcpu_write_fpu(&thread->worker->vcpu, &failure);

    if (!ok)
        machine_fail(thread->guest->machine, CUT_ERROR, &failure);
    return ok;
}
