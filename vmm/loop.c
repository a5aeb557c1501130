#include "vmm/loop.h"

#include <string.h>

#include "vmm/mm/code.h"
#include "vmm/recorder.h"
#include "vmm/signal/deliver.h"
#include "vmm/signal/fault.h"
#include "vmm/sys/dispatch.h"
#include "vmm/task/exit.h"
#include "vmm/task/guest.h"
#include "vmm/task/lock.h"
#include "vmm/task/sites.h"
#include "vmm/vdso/vdso.h"

/*
 * Where entering a guest takes longer than a slice, as under emulation, nothing would ever advance.
 * So a slice in which no register changed is extended, by this much and then by twice as much.
 */
#define GRACE       SLICE_MIN
#define GRACE_TURNS 5

/* Setting the deadline is a system call. One that is at most this share of a slice early will do.
 */
#define DEADLINE_SLACK 16

struct loop {
    const struct commons *commons;
    struct run_queue *queue;
    struct vcpu *vcpu;
    struct recorder recorder;
    uint64_t last_id; /* of the thread that it ran last, plus 1 */
};

struct slice {
    struct thread *thread;
    struct registers first_registers;
    bool advanced; /* the thread has made an exit of its own */
    unsigned graces;
};

static void start_clock(const struct loop *loop, uint64_t now)
{
    uint64_t length = loop->commons->config->slice_ns, deadline = loop->vcpu->deadline_ns;
    uint64_t end = length ? now + length : NEVER;

    loop->queue->slice_end =
        length && deadline < end && end - deadline <= length / DEADLINE_SLACK ? deadline : end;
}

static void switch_in(struct loop *loop, struct thread *thread)
{
    struct run_result *result = loop->commons->result;
    struct failure failure;

    thread->sched.state = THREAD_RUNNING;
    thread->sched.queue = loop->queue;
    loop->queue->current = thread;
    result->switches += loop->last_id && loop->last_id != thread->id + 1;
    result->migrations += thread->sched.last_queue && thread->sched.last_queue != loop->queue;
    loop->last_id = thread->id + 1;
    thread->sched.last_queue = loop->queue;
    if (loop->vcpu->current != &thread->context) {
        if (thread->guest->result->pinned)
            vcpu_pin(loop->vcpu, &thread->context);
        recorder_open(&loop->recorder, thread);
        machine_unlock(loop->commons);

        bool ok = vcpu_switch(loop->vcpu, &thread->context, &failure);

        machine_lock(loop->commons);
        if (!ok)
            machine_fail(loop->commons, CUT_ERROR, &failure);
    }

    uint64_t now = now_ns();

    recorder_note(&loop->recorder, thread, 0, NULL, now);
    start_clock(loop, now);
}

/*
 * Another vCPU may take the thread as soon as the lock is free, so it is switched out now. A lone
 * vCPU can wait and see who is next: if that is the same thread, there is no switch.
 */
static void switch_out(struct loop *loop)
{
    struct failure failure;

    loop->queue->current = NULL;
    if (loop->commons->config->vcpus == 1)
        return;
    recorder_close(&loop->recorder);
    if (!vcpu_switch(loop->vcpu, NULL, &failure))
        machine_fail(loop->commons, CUT_ERROR, &failure);
}

static void end_thread(struct loop *loop, struct thread *thread)
{
    struct failure failure;

    recorder_close(&loop->recorder);
    loop->queue->current = NULL;
    thread_leave(thread);
    machine_unlock(loop->commons);

    bool ok = vcpu_end(loop->vcpu, &failure);

    machine_lock(loop->commons);
    if (!ok)
        machine_fail(loop->commons, CUT_ERROR, &failure);
    thread_release(thread);
}

static bool stood_still(const struct slice *slice)
{
    const struct registers registers = context_registers(&slice->thread->context);

    return !slice->advanced &&
           memcmp(&slice->first_registers, &registers, offsetof(struct registers, rflags)) == 0;
}

static bool must_give_way(const struct loop *loop, struct slice *slice, uint64_t now)
{
    if (!slice->thread->sched.yielded) {
        if (now < loop->queue->slice_end)
            return false;
        if (slice->graces < GRACE_TURNS && stood_still(slice)) {
            loop->queue->slice_end = now + (GRACE << slice->graces++);
            return false;
        }
    }
    slice->thread->sched.yielded = false;
    if (sched_has_rival(loop->queue, now))
        return true;
    start_clock(loop, now);
    return false;
}

static uint64_t exits_but_traps(const struct context *context)
{
    return context->exits[EXIT_SYSCALL] + context->exits[EXIT_PREEMPT] + context->exits[EXIT_FAULT];
}

/* Gathering evidence is the gate's own work, so the slice does not pay for it. */
static void scan(const struct loop *loop, struct thread *thread, guest_addr address, uint64_t since)
{
    if (address && !code_examine(thread->space, address))
        machine_error(loop->commons, "cannot examine the code of guest %zu: %m",
                      thread->guest->index + 1);
    loop->queue->slice_end = time_add(loop->queue->slice_end, now_ns() - since);
}

static void answer(const struct loop *loop, struct slice *slice, const struct event *event,
                   uint64_t now)
{
    struct thread *thread = slice->thread;

    if (event->reason == EXIT_SCAN)
        scan(loop, thread, event->address, now);
    if (event->reason == EXIT_SCAN || event->reason == EXIT_PREEMPT)
        return;
    slice->advanced = true;
    thread->signals.respite_end = NEVER;
    if (event->reason == EXIT_SYSCALL)
        syscall_begin(thread);
    else if (!thread->exiting)
        fault_raise(thread, event);
}

static void enter_guest(struct loop *loop, struct slice *slice, uint64_t now)
{
    const struct commons *commons = loop->commons;
    struct thread *thread = slice->thread;
    uint64_t exits = exits_but_traps(&thread->context);
    struct failure failure;
    struct event event;

    if (!commons->result->start_ns)
        commons->result->start_ns = now;
    vdso_steer(commons->vdso, now);
    cpu_time_enter(loop->queue, now);
    atomic_store_explicit(&loop->queue->in_guest, true, memory_order_relaxed);
    machine_unlock(commons);

    bool ok = vcpu_run(loop->vcpu, &event, &failure);

    /* Release: sched_halt_space() goes on to read the guest's memory once this vCPU has left it. */
    atomic_store_explicit(&loop->queue->in_guest, false, memory_order_release);
    machine_lock(commons);
    now = now_ns();
    cpu_time_leave(loop->queue, now);
    recorder_note(&loop->recorder, thread, exits_but_traps(&thread->context) - exits, &event, now);
    if (event.traps)
        sites_add(thread->guest->result, thread->space, event.trap_address, event.traps);
    if (ok)
        answer(loop, slice, &event, now);
    else
        machine_fail(commons, CUT_ERROR, &failure);
}

/* Each turn of the loop does the one most urgent thing, because that may change all the others. */
static void run_slice(struct loop *loop, struct thread *thread)
{
    const struct commons *commons = loop->commons;
    struct slice slice = {.thread = thread, .first_registers = context_registers(&thread->context)};

    switch_in(loop, thread);
    while (!machine_is_cut(commons)) {
        if (commons->memory->broken) {
            machine_error(commons, "cannot change the memory of guest %zu: %s",
                          thread->guest->index + 1, strerror(commons->memory->broken));
            return;
        }
        if (thread->sched.state == THREAD_BLOCKED) {
            switch_out(loop);
            return;
        }
        if (thread->exiting) {
            end_thread(loop, thread);
            return;
        }

        uint64_t now = now_ns();

        sched_tick(commons->sched, now);
        if (signal_stop_if_due(thread)) {
            sched_block(thread, &thread->process->stopped_threads, NEVER);
        } else if (thread->call.in_progress) {
            syscall_continue(thread);
        } else if (signal_due(thread, now)) {
            signal_deliver(thread, false);
        } else if (!is_canonical(context_ip(&thread->context))) {
            /* KVM would refuse to enter, where a processor faults. */
            fault_raise(thread, &(struct event){.reason = EXIT_FAULT, .vector = VECTOR_GP});
        } else if (must_give_way(loop, &slice, now)) {
            switch_out(loop);
            sched_requeue(loop->queue, thread);
            return;
        } else {
            sched_set_deadline(loop->queue);
            if (vcpu_take_kick(loop->vcpu))
                vcpu_poll(loop->vcpu);
            else
                enter_guest(loop, &slice, now);
        }
    }
}

void loop_run(struct run_queue *queue)
{
    struct sched *sched = queue->sched;
    const struct commons *commons = sched->commons;
    struct loop loop = {commons, queue, queue->vcpu,
                        .recorder = {commons, queue->vcpu, .is_open = false}};
    struct failure failure;
    bool attached = vcpu_attach(loop.vcpu, &failure);

    machine_lock(commons);
    if (!attached)
        machine_fail(commons, CUT_ERROR, &failure);
    cpu_time_attach(queue);
    sched->busy_count++;
    for (struct thread *thread; (thread = sched_next(queue));)
        run_slice(&loop, thread);
    recorder_close(&loop.recorder);
    sched->busy_count--;
    sched_rouse(sched);
    /* The others may still ask for FPU state that is live here. */
    for (queue->idle = true; sched->busy_count; machine_lock(commons)) {
        machine_unlock(commons);
        vcpu_idle(loop.vcpu, NULL, 0, NEVER);
    }
    queue->idle = false;
    vcpu_detach(loop.vcpu);
    machine_unlock(commons);
}
