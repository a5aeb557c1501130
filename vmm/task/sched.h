/* Who runs on which vCPU, and who waits. All under the machine's lock. */
#ifndef VMM_SCHED_H
#define VMM_SCHED_H

#include "vcpu/vcpu.h"
#include "vmm/task/call.h"
#include "vmm/task/commons.h"
#include "vmm/task/cpu_time.h"
#include "vmm/task/timer.h"

/* The longest that a thread waits for the vCPU that holds its state while another is idle. */
#define AFFINITY_BOUND (200 * MICROSECOND)

struct space;

enum thread_state {
    THREAD_QUEUED,
    THREAD_RUNNING,
    THREAD_BLOCKED,
};

struct thread_sched {
    enum thread_state state;
    struct run_queue *queue; /* of the vCPU that runs it, has it queued, or ran it last */
    const struct run_queue *last_queue;
    TAILQ_ENTRY(thread) link; /* in a run queue, or in `waiting_in` */
    TAILQ_ENTRY(thread) input_link;
    struct thread_list *waiting_in;
    bool yielded, waits_for_input;
    uint64_t queued_at;
    struct timer timeout;
};

/* The threads of one vCPU. */
struct run_queue {
    struct sched *sched;
    struct vcpu *vcpu;
    struct thread_list threads;
    size_t queued;
    struct thread *current;
    uint64_t slice_end;
    atomic_bool in_guest; /* set under the lock; cleared without it */
    bool idle;
    struct cpu_meter meter;
};

struct sched {
    const struct commons *commons;
    struct run_queue queues[VCPUS_MAX];
    unsigned count, idle_count, busy_count, rotor;
    size_t live_guests, live_threads;
    uint64_t next_thread_id;
    struct timer_list timeouts, alarms;
    struct thread_list input_waiters;
};

#define FOR_QUEUES(name, sched)                                                                  \
    for (struct run_queue * (name) = (sched)->queues; (name) < (sched)->queues + (sched)->count; \
         (name)++)

/* Starts with no threads. */
void sched_init(struct sched *sched, const struct commons *commons, struct vcpu *vcpus);

/* Queues a thread that is in no list: on `queue`, or where it is best off if that is NULL. */
void sched_enqueue(struct thread *thread, struct run_queue *queue);

/* Queues the thread whose slice has just ended. */
void sched_requeue(struct run_queue *queue, struct thread *thread);

/* The next thread to run, for which it may sleep. NULL when the run is over. */
struct thread *sched_next(struct run_queue *queue);

/* At the end of a slice: whether another thread wants this vCPU. */
bool sched_has_rival(struct run_queue *queue, uint64_t now);

/* Rings the timers that are due. */
void sched_tick(struct sched *sched, uint64_t now);

/* Sets the vCPU's deadline to the first moment at which its thread may have to stop. */
void sched_set_deadline(struct run_queue *queue);

/* Tells idle vCPUs that there is something new to wait for. */
void sched_rouse(struct sched *sched);

/* Takes the running thread off its vCPU until sched_wake(), or the deadline. `list` may be NULL. */
void sched_block(struct thread *thread, struct thread_list *list, uint64_t deadline);

/* Does nothing unless the thread is blocked. */
void sched_wake(struct thread *thread);
void sched_wake_all(struct thread_list *list);

/* Lets a blocked thread wait in another list. */
void sched_move(struct thread *thread, struct thread_list *list);

/* After a run: takes a thread out of whatever it waits in. */
void sched_forget(struct thread *thread);

/* Makes a thread look at its signals and its process soon, wherever it is. */
void sched_interrupt(struct thread *thread);

/* On return, no thread runs in the caller's space until the lock is free. */
void sched_halt_space(struct thread *caller);

#endif
