#include "vmm/task/sched.h"

#include <sched.h>

#include "vmm/task/deadlock.h"
#include "vmm/task/lock.h"
#include "vmm/task/process.h"

/* A busy vCPU takes a thread from a queue barely longer than its own only after this wait. */
#define STARVATION (10 * MILLISECOND)
#define STEAL_SCAN 8 /* how far down a queue a thief looks for a thread with no live state */

void sched_init(struct sched *sched, const struct commons *commons, struct vcpu *vcpus)
{
    *sched = (struct sched){.commons = commons, .count = commons->config->vcpus};
    TAILQ_INIT(&sched->timeouts);
    TAILQ_INIT(&sched->alarms);
    TAILQ_INIT(&sched->input_waiters);
    FOR_QUEUES (queue, sched) {
        queue->sched = sched;
        queue->vcpu = vcpus++;
        TAILQ_INIT(&queue->threads);
    }
}

static bool awaits_input(const struct sched *sched)
{
    return !TAILQ_EMPTY(&sched->input_waiters);
}

static size_t load_of(const struct run_queue *queue)
{
    return queue->queued + (queue->current != NULL);
}

/* The queue of the vCPU whose registers hold the thread's state, if we care. */
static struct run_queue *home_of(const struct thread *thread)
{
    const struct vfpu_cpu *home =
        thread->commons->config->affinity ? vfpu_context_home(&thread->context.fpu) : NULL;

    return home ? &thread->commons->sched->queues[vcpu_of_fpu(home)->index] : NULL;
}

/* `first`, unless NULL, wins a tie. */
static struct run_queue *least_loaded(struct sched *sched, struct run_queue *first)
{
    struct run_queue *best = first ? first : &sched->queues[sched->rotor++ % sched->count];

    FOR_QUEUES (queue, sched)
        if (load_of(queue) < load_of(best))
            best = queue;
    return best;
}

static struct run_queue *choose_queue(const struct thread *thread)
{
    struct sched *sched = thread->commons->sched;
    struct run_queue *home = home_of(thread);
    struct run_queue *best =
        least_loaded(sched, sched->commons->config->affinity ? thread->sched.queue : NULL);

    /* At home it waits behind at most one thread more than it would elsewhere. */
    return home && load_of(home) <= load_of(best) + 1 ? home : best;
}

void sched_rouse(struct sched *sched)
{
    FOR_QUEUES (queue, sched)
        if (queue->idle)
            vcpu_kick(queue->vcpu);
}

void sched_enqueue(struct thread *thread, struct run_queue *queue)
{
    struct sched *sched = thread->commons->sched;

    queue = queue ? queue : choose_queue(thread);
    thread->sched.state = THREAD_QUEUED;
    thread->sched.queue = queue;
    thread->sched.queued_at = sched->count > 1 ? now_ns() : 0;
    TAILQ_INSERT_TAIL(&queue->threads, thread, sched.link);
    queue->queued++;
    if (queue->idle)
        vcpu_kick(queue->vcpu);
    if (queue->in_guest)
        sched_set_deadline(queue);
    if (load_of(queue) > 1 && sched->idle_count)
        sched_rouse(sched);
}

void sched_requeue(struct run_queue *queue, struct thread *thread)
{
    sched_enqueue(thread, least_loaded(queue->sched, queue));
}

static struct thread *dequeue(struct thread *thread)
{
    TAILQ_REMOVE(&thread->sched.queue->threads, thread, sched.link);
    thread->sched.queue->queued--;
    return thread;
}

/* A thread for an idle vCPU. If there is one only after a wait, sets `*retry` to that time. */
static struct thread *find_loot(struct run_queue *thief, uint64_t now, uint64_t *retry)
{
    struct thread *oldest = NULL;

    FOR_QUEUES (victim, thief->sched) {
        struct thread *thread = load_of(victim) > 1 ? TAILQ_FIRST(&victim->threads) : NULL;

        if (thread && (!oldest || thread->sched.queued_at < oldest->sched.queued_at))
            oldest = thread;
        for (int i = 0; thread && i < STEAL_SCAN; i++, thread = TAILQ_NEXT(thread, sched.link))
            if (home_of(thread) != victim)
                return thread;
    }
    if (oldest && oldest->sched.queued_at + AFFINITY_BOUND > now) {
        *retry = oldest->sched.queued_at + AFFINITY_BOUND;
        return NULL;
    }
    return oldest;
}

static void check_input(struct sched *sched)
{
    struct pollfd input = {.fd = sched->commons->run->input_fd, .events = POLLIN};

    if (awaits_input(sched) && poll(&input, 1, 0) > 0)
        while (awaits_input(sched))
            sched_wake(TAILQ_FIRST(&sched->input_waiters));
}

void sched_tick(struct sched *sched, uint64_t now)
{
    timers_ring(&sched->timeouts, now);
    timers_ring(&sched->alarms, now);
}

bool sched_has_rival(struct run_queue *queue, uint64_t now)
{
    FOR_QUEUES (victim, queue->sched) {
        struct thread *thread = TAILQ_FIRST(&victim->threads);

        if (queue->queued)
            return true;
        if (load_of(victim) > 2 ||
            (load_of(victim) > 1 && thread->sched.queued_at + STARVATION < now))
            sched_enqueue(dequeue(thread), queue);
    }
    check_input(queue->sched);
    return queue->queued;
}

void sched_set_deadline(struct run_queue *queue)
{
    const struct sched *sched = queue->sched;
    /* Idle vCPUs watch the clock and the input, so that busy ones need take no exit for them. */
    bool watches = !sched->idle_count;
    uint64_t deadline = queue->current->signals.respite_end;

    if (watches)
        deadline = min_u64(deadline, timers_next(&sched->alarms));
    if (queue->queued || (watches && awaits_input(sched)))
        deadline = min_u64(deadline, queue->slice_end);
    else if (watches)
        deadline = min_u64(deadline, max_u64(queue->slice_end, timers_next(&sched->timeouts)));
    vcpu_set_deadline(queue->vcpu, deadline);
}

static void sleep_until(struct run_queue *queue, uint64_t deadline)
{
    struct sched *sched = queue->sched;
    struct pollfd input = {.fd = sched->commons->run->input_fd, .events = POLLIN};
    size_t inputs = awaits_input(sched) ? 1 : 0;

    deadline =
        min_u64(deadline, min_u64(timers_next(&sched->timeouts), timers_next(&sched->alarms)));
    vcpu_set_deadline(queue->vcpu, NEVER);
    queue->idle = true;
    if (++sched->idle_count == sched->count)
        deadlock_check(sched->commons);
    machine_unlock(sched->commons);
    vcpu_idle(queue->vcpu, &input, inputs, deadline);
    machine_lock(sched->commons);
    sched->idle_count--;
    queue->idle = false;
}

struct thread *sched_next(struct run_queue *queue)
{
    struct sched *sched = queue->sched;

    while (sched->live_guests && !machine_is_cut(sched->commons)) {
        uint64_t retry = NEVER;

        check_input(sched);
        if (!queue->queued)
            sched_tick(sched, now_ns());

        struct thread *thread =
            queue->queued ? TAILQ_FIRST(&queue->threads) : find_loot(queue, now_ns(), &retry);

        if (thread)
            return dequeue(thread);
        sleep_until(queue, retry);
    }
    return NULL;
}

static void time_out(void *thread, uint64_t now)
{
    (void)now;
    sched_wake(thread);
}

void sched_move(struct thread *thread, struct thread_list *list)
{
    if (thread->sched.waiting_in)
        TAILQ_REMOVE(thread->sched.waiting_in, thread, sched.link);
    thread->sched.waiting_in = list;
    if (list)
        TAILQ_INSERT_TAIL(list, thread, sched.link);
}

void sched_block(struct thread *thread, struct thread_list *list, uint64_t deadline)
{
    struct sched *sched = thread->commons->sched;
    struct thread_sched *own = &thread->sched;

    own->state = THREAD_BLOCKED;
    sched_move(thread, list);
    if (deadline != NEVER) {
        own->timeout = (struct timer){.ring = time_out, .owner = thread};
        timer_set(&own->timeout, &sched->timeouts, deadline);
    }
    own->waits_for_input = thread->call.wants_input && list != &thread->process->stopped_threads;
    if (own->waits_for_input)
        TAILQ_INSERT_TAIL(&sched->input_waiters, thread, sched.input_link);
    if (own->waits_for_input || TAILQ_FIRST(&sched->timeouts) == &own->timeout)
        sched_rouse(sched);
}

void sched_forget(struct thread *thread)
{
    sched_move(thread, NULL);
    timer_cancel(&thread->sched.timeout);
    if (thread->sched.waits_for_input)
        TAILQ_REMOVE(&thread->commons->sched->input_waiters, thread, sched.input_link);
    thread->sched.waits_for_input = thread->call.wants_input = false;
}

void sched_wake(struct thread *thread)
{
    if (thread->sched.state != THREAD_BLOCKED)
        return;
    sched_forget(thread);
    sched_enqueue(thread, NULL);
}

void sched_wake_all(struct thread_list *list)
{
    while (!TAILQ_EMPTY(list))
        sched_wake(TAILQ_FIRST(list));
}

void sched_interrupt(struct thread *thread)
{
    if (thread->sched.state == THREAD_RUNNING && thread->sched.queue->in_guest)
        vcpu_kick(thread->sched.queue->vcpu);
    sched_wake(thread);
}

void sched_halt_space(struct thread *caller)
{
    FOR_QUEUES (queue, caller->commons->sched) {
        if (!queue->in_guest || queue->current->space != caller->space)
            continue;
        vcpu_kick(queue->vcpu);
        while (queue->in_guest) {
            /* It may be in a trap, and waiting for state that is live here. */
            vcpu_poll(caller->sched.queue->vcpu);
            sched_yield();
        }
    }
}
