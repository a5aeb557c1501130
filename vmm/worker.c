/* A vCPU's thread: runs slices, and answers their exits. */
#include "vmm/sys/syscall.h"
#include "vmm/task/guest.h"
#include "vmm/task/sched.h"

/*
 * Where entering a guest takes longer than a slice, as under emulation, nothing would ever advance.
 * So a slice in which no register changed is extended, by this much and then by twice as much.
 */
#define GRACE       SLICE_MIN
#define GRACE_TURNS 5

/* Setting the alarm is a system call. One that rings at most this share of a slice early will do.
 */
#define ALARM_SLACK 16

struct slice {
    struct worker *worker;
    struct thread *thread;
    struct kvm_regs first_regs;
    bool advanced; /* the thread has made an exit of its own */
    unsigned graces;
};

/* Passes on the slice that the vCPU is about to leave. */
static void close_row(struct worker *worker)
{
    struct machine *machine = worker->machine;

    if (!worker->row_open)
        return;
    worker->row_open = false;
    worker->row.used_fpu = worker->vcpu.used_fpu || worker->row.pinned;
    if (!machine->run.trace(machine->run.arg, &worker->row))
        machine_error(machine, "cannot write the trace: %m");
}

static void open_row(struct worker *worker, const struct thread *thread)
{
    close_row(worker);
    worker->row_open = worker->machine->run.trace != NULL;
    worker->row = (struct trace_row){.vcpu = worker->vcpu.index,
                                     .context = thread->id,
                                     .domain = guest_domain(thread->guest),
                                     .pinned = thread->context.pinned};
}

static void start_clock(struct worker *worker, uint64_t now)
{
    uint64_t length = worker->machine->config.slice_ns, alarm = worker->vcpu.alarm_ns;

    worker->slice_end = length ? now + length : NEVER;
    if (length && alarm < worker->slice_end && worker->slice_end - alarm <= length / ALARM_SLACK)
        worker->slice_end = alarm;
}

static void switch_in(struct worker *worker, struct thread *thread)
{
    struct machine *machine = worker->machine;
    struct failure failure;

    thread->state = THREAD_RUNNING;
    thread->worker = worker;
    worker->current = thread;
    machine->result.switches += worker->last_id && worker->last_id != thread->id + 1;
    machine->result.migrations += thread->last_worker && thread->last_worker != worker;
    worker->last_id = thread->id + 1;
    thread->last_worker = worker;
    if (worker->vcpu.current != &thread->context) {
        if (thread->guest->result->pinned)
            vcpu_pin(&worker->vcpu, &thread->context);
        open_row(worker, thread);
        machine_unlock(machine);

        bool ok = vcpu_switch(&worker->vcpu, &thread->context, &failure);

        machine_lock(machine);
        if (!ok)
            machine_fail(machine, CUT_ERROR, &failure);
    }
    start_clock(worker, now_ns());
}

/*
 * Another vCPU may take the thread as soon as the lock is free, so it is switched out now. A lone
 * vCPU can wait and see who is next: if that is the same thread, there is no switch.
 */
static void switch_out(struct worker *worker)
{
    struct failure failure;

    worker->current = NULL;
    if (worker->machine->config.vcpus == 1)
        return;
    close_row(worker);
    if (!vcpu_switch(&worker->vcpu, NULL, &failure))
        machine_fail(worker->machine, CUT_ERROR, &failure);
}

static void end_thread(struct worker *worker, struct thread *thread)
{
    struct machine *machine = worker->machine;
    struct failure failure;

    close_row(worker);
    worker->current = NULL;
    thread_leave(thread);
    machine_unlock(machine);

    bool ok = vcpu_end(&worker->vcpu, &failure);

    machine_lock(machine);
    if (!ok)
        machine_fail(machine, CUT_ERROR, &failure);
    thread_release(thread);
}

static bool must_give_way(struct slice *slice, uint64_t now)
{
    struct worker *worker = slice->worker;
    struct thread *thread = slice->thread;

    if (!thread->yielded) {
        if (now < worker->slice_end)
            return false;
        if (!slice->advanced && slice->graces < GRACE_TURNS &&
            memcmp(&slice->first_regs, &thread->context.regs, offsetof(struct kvm_regs, rflags)) ==
                0) {
            worker->slice_end = now + (GRACE << slice->graces++);
            return false;
        }
    }
    thread->yielded = false;
    if (sched_has_rival(worker, now))
        return true;
    start_clock(worker, now);
    return false;
}

static uint64_t exits_but_traps(const struct context *context)
{
    return context->exits[EXIT_SYSCALL] + context->exits[EXIT_PREEMPT] + context->exits[EXIT_FAULT];
}

static void enter_guest(struct slice *slice, uint64_t now)
{
    struct worker *worker = slice->worker;
    struct machine *machine = worker->machine;
    struct thread *thread = slice->thread;
    uint64_t exits = exits_but_traps(&thread->context);
    struct failure failure;
    struct event event;

    if (!machine->result.start_ns)
        machine->result.start_ns = now;
    worker->entered_ns = now;
    atomic_store_explicit(&worker->in_guest, true, memory_order_relaxed);
    machine_unlock(machine);

    bool ok = vcpu_run(&worker->vcpu, &event, &failure);

    /* Release: guest_pin() goes on to change the code only after this vCPU has left it. */
    atomic_store_explicit(&worker->in_guest, false, memory_order_release);
    machine_lock(machine);

    uint64_t spent = now_ns() - now;

    worker->entered_ns = 0;
    worker->row.exits += exits_but_traps(&thread->context) - exits;
    thread->cpu_ns += spent;
    thread->guest->cpu_ns += spent;
    if (!ok) {
        machine_fail(machine, CUT_ERROR, &failure);
    } else if (event.reason != EXIT_PREEMPT) {
        slice->advanced = true;
        thread->signals.respite_end = NEVER;
        if (event.reason == EXIT_SYSCALL)
            syscall_begin(thread);
        else if (!thread->guest->dying)
            fault_raise(thread, &event);
    }
}

/* Each turn of the loop does the one most urgent thing, because that may change all the others. */
static void run_slice(struct worker *worker, struct thread *thread)
{
    struct machine *machine = worker->machine;
    struct slice slice = {.worker = worker, .thread = thread, .first_regs = thread->context.regs};

    switch_in(worker, thread);
    while (!machine->cut) {
        if (thread->state == THREAD_BLOCKED) {
            switch_out(worker);
            return;
        }
        if (thread->exiting || thread->guest->dying) {
            end_thread(worker, thread);
            return;
        }

        uint64_t now = now_ns();

        sched_tick(machine, now);
        if (thread->call.in_progress) {
            syscall_continue(thread);
        } else if (signal_due(thread, now)) {
            signal_deliver(thread, false);
        } else if (!is_canonical(thread->context.regs.rip)) {
            /* KVM would refuse to enter, where a processor faults. */
            fault_raise(thread, &(struct event){.reason = EXIT_FAULT, .vector = VECTOR_GP});
        } else if (thread->guest->result->pinned && !thread->context.pinned) {
            vcpu_pin(&worker->vcpu, &thread->context);
            open_row(worker, thread);
        } else if (must_give_way(&slice, now)) {
            switch_out(worker);
            sched_requeue(worker, thread);
            return;
        } else {
            sched_set_alarm(worker);
            if (vcpu_take_kick(&worker->vcpu))
                vcpu_poll(&worker->vcpu);
            else
                enter_guest(&slice, now);
        }
    }
}

void worker_run(struct worker *worker)
{
    struct machine *machine = worker->machine;
    struct failure failure;
    bool attached = vcpu_attach(&worker->vcpu, &failure);

    machine_lock(machine);
    if (!attached)
        machine_fail(machine, CUT_ERROR, &failure);
    machine->busy_workers++;
    for (struct thread *thread; (thread = sched_next(worker));)
        run_slice(worker, thread);
    close_row(worker);
    machine->busy_workers--;
    sched_rouse(machine);
    /* The others may still ask for FPU state that is live here. */
    for (worker->idle = true; machine->busy_workers; machine_lock(machine)) {
        machine_unlock(machine);
        vcpu_idle(&worker->vcpu, NULL, 0, NEVER);
    }
    worker->idle = false;
    vcpu_detach(&worker->vcpu);
    machine_unlock(machine);
}
