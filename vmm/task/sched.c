#include "vmm/task/sched.h"

/* A busy worker takes a thread from a queue barely longer than its own only after this wait. */
#define STARVATION (10 * MILLISECOND)
#define STEAL_SCAN 8 /* how far down a queue a thief looks for a thread with no live state */

#define FOR_WORKERS(name, machine)                    \
    for (struct worker * (name) = (machine)->workers; \
         (name) < (machine)->workers + (machine)->config.vcpus; (name)++)

static size_t load_of(const struct worker *worker)
{
    return worker->queued + (worker->current != NULL);
}

/* The worker whose registers hold the thread's state, if we care. */
static struct worker *home_of(const struct thread *thread)
{
    const struct vfpu_cpu *home =
        thread->guest->machine->config.affinity ? vfpu_context_home(&thread->context.fpu) : NULL;

    return home ? (struct worker *)((char *)home - offsetof(struct worker, vcpu.fpu)) : NULL;
}

/* `first`, unless NULL, wins a tie. */
static struct worker *least_loaded(struct machine *machine, struct worker *first)
{
    struct worker *best =
        first ? first : &machine->workers[machine->rotor++ % machine->config.vcpus];

    FOR_WORKERS (worker, machine)
        if (load_of(worker) < load_of(best))
            best = worker;
    return best;
}

static struct worker *choose_worker(const struct thread *thread)
{
    struct machine *machine = thread->guest->machine;
    struct worker *home = home_of(thread);
    struct worker *best = least_loaded(machine, machine->config.affinity ? thread->worker : NULL);

    /* At home it waits behind at most one thread more than it would elsewhere. */
    return home && load_of(home) <= load_of(best) + 1 ? home : best;
}

void sched_rouse(struct machine *machine)
{
    FOR_WORKERS (worker, machine)
        if (worker->idle)
            vcpu_kick(&worker->vcpu);
}

void sched_enqueue(struct thread *thread, struct worker *worker)
{
    struct machine *machine = thread->guest->machine;

    worker = worker ? worker : choose_worker(thread);
    thread->state = THREAD_QUEUED;
    thread->worker = worker;
    thread->queued_at = machine->config.vcpus > 1 ? now_ns() : 0;
    TAILQ_INSERT_TAIL(&worker->queue, thread, link);
    worker->queued++;
    if (worker->idle)
        vcpu_kick(&worker->vcpu);
    if (worker->in_guest)
        sched_set_alarm(worker);
    if (load_of(worker) > 1 && machine->idle_workers)
        sched_rouse(machine);
}

void sched_requeue(struct worker *worker, struct thread *thread)
{
    sched_enqueue(thread, least_loaded(worker->machine, worker));
}

static struct thread *dequeue(struct thread *thread)
{
    TAILQ_REMOVE(&thread->worker->queue, thread, link);
    thread->worker->queued--;
    return thread;
}

/* A thread for an idle worker. If there is one only after a wait, sets `*retry` to that time. */
static struct thread *find_loot(struct worker *thief, uint64_t now, uint64_t *retry)
{
    struct thread *oldest = NULL;

    FOR_WORKERS (victim, thief->machine) {
        struct thread *thread = load_of(victim) > 1 ? TAILQ_FIRST(&victim->queue) : NULL;

        if (thread && (!oldest || thread->queued_at < oldest->queued_at))
            oldest = thread;
        for (int i = 0; thread && i < STEAL_SCAN; i++, thread = TAILQ_NEXT(thread, link))
            if (home_of(thread) != victim)
                return thread;
    }
    if (oldest && oldest->queued_at + AFFINITY_BOUND > now) {
        *retry = oldest->queued_at + AFFINITY_BOUND;
        return NULL;
    }
    return oldest;
}

static void check_input(struct machine *machine)
{
    struct pollfd input = {.fd = machine->run.input_fd, .events = POLLIN};
    struct thread *thread, *next;

    if (!machine->input_waiters || poll(&input, 1, 0) <= 0)
        return;
    for (thread = TAILQ_FIRST(&machine->guests[0].io_waiters); thread; thread = next) {
        next = TAILQ_NEXT(thread, link);
        if (thread->call.wants_input)
            sched_wake(thread);
    }
}

void sched_tick(struct machine *machine, uint64_t now)
{
    timers_ring(&machine->timeouts, now);
    timers_ring(&machine->alarms, now);
}

bool sched_has_rival(struct worker *worker, uint64_t now)
{
    FOR_WORKERS (victim, worker->machine) {
        struct thread *thread = TAILQ_FIRST(&victim->queue);

        if (worker->queued)
            return true;
        if (load_of(victim) > 2 || (load_of(victim) > 1 && thread->queued_at + STARVATION < now))
            sched_enqueue(dequeue(thread), worker);
    }
    check_input(worker->machine);
    return worker->queued;
}

void sched_set_alarm(struct worker *worker)
{
    const struct machine *machine = worker->machine;
    /* Idle workers watch the clock and the input, so that busy ones need take no exit for them. */
    bool watches = !machine->idle_workers;
    uint64_t deadline = worker->current->signals.respite_end;

    if (watches)
        deadline = min_u64(deadline, timers_next(&machine->alarms));
    if (worker->queued || (watches && machine->input_waiters))
        deadline = min_u64(deadline, worker->slice_end);
    else if (watches)
        deadline = min_u64(deadline, max_u64(worker->slice_end, timers_next(&machine->timeouts)));
    vcpu_set_alarm(&worker->vcpu, deadline);
}

static void sleep_until(struct worker *worker, uint64_t deadline)
{
    struct machine *machine = worker->machine;
    struct pollfd input = {.fd = machine->run.input_fd, .events = POLLIN};
    size_t inputs = machine->input_waiters ? 1 : 0;

    deadline =
        min_u64(deadline, min_u64(timers_next(&machine->timeouts), timers_next(&machine->alarms)));
    vcpu_set_alarm(&worker->vcpu, NEVER);
    worker->idle = true;
    if (++machine->idle_workers == machine->config.vcpus)
        sched_check_deadlock(machine);
    machine_unlock(machine);
    vcpu_idle(&worker->vcpu, &input, inputs, deadline);
    machine_lock(machine);
    machine->idle_workers--;
    worker->idle = false;
}

struct thread *sched_next(struct worker *worker)
{
    struct machine *machine = worker->machine;

    while (machine->live_guests && !machine->cut) {
        uint64_t retry = NEVER;

        check_input(machine);
        if (!worker->queued)
            sched_tick(machine, now_ns());

        struct thread *thread =
            worker->queued ? TAILQ_FIRST(&worker->queue) : find_loot(worker, now_ns(), &retry);

        if (thread)
            return dequeue(thread);
        sleep_until(worker, retry);
    }
    return NULL;
}

static void time_out(void *thread, uint64_t now)
{
    (void)now;
    sched_wake(thread);
}

void sched_block(struct thread *thread, struct thread_list *list)
{
    struct machine *machine = thread->guest->machine;

    thread->state = THREAD_BLOCKED;
    thread->waiting_in = list;
    if (list)
        TAILQ_INSERT_TAIL(list, thread, link);
    if (thread->call.deadline != NEVER) {
        thread->timeout = (struct timer){.ring = time_out, .owner = thread};
        timer_set(&thread->timeout, &machine->timeouts, thread->call.deadline);
    }
    machine->input_waiters += thread->call.wants_input;
    if (thread->call.wants_input || TAILQ_FIRST(&machine->timeouts) == &thread->timeout)
        sched_rouse(machine);
}

void sched_wake(struct thread *thread)
{
    if (thread->state != THREAD_BLOCKED)
        return;
    if (thread->waiting_in)
        TAILQ_REMOVE(thread->waiting_in, thread, link);
    timer_cancel(&thread->timeout);
    thread->guest->machine->input_waiters -= thread->call.wants_input;
    thread->call.wants_input = false;
    sched_enqueue(thread, NULL);
}

void sched_interrupt(struct thread *thread)
{
    if (thread->state == THREAD_RUNNING && thread->worker->in_guest)
        vcpu_kick(&thread->worker->vcpu);
    sched_wake(thread);
}

void sched_wake_io(struct guest *guest, uint64_t key)
{
    for (struct thread *thread = TAILQ_FIRST(&guest->io_waiters), *next; thread; thread = next) {
        next = TAILQ_NEXT(thread, link);
        if (!thread->call.key || thread->call.key == key)
            sched_wake(thread);
    }
}
