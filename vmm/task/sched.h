/* Who runs where, and who waits. All under the machine's lock. */
#ifndef VMM_SCHED_H
#define VMM_SCHED_H

#include "vmm/state.h"

/* The longest that a thread waits for the vCPU that holds its state while another is idle. */
#define AFFINITY_BOUND (200 * MICROSECOND)

/* Queues a thread that is in no list: on `worker`, or where it is best off if that is NULL. */
void sched_enqueue(struct thread *thread, struct worker *worker);

/* Queues the thread whose slice has just ended. */
void sched_requeue(struct worker *worker, struct thread *thread);

/* The next thread to run, for which it may sleep. NULL when the run is over. */
struct thread *sched_next(struct worker *worker);

/* At the end of a slice: whether another thread wants this vCPU. */
bool sched_has_rival(struct worker *worker, uint64_t now);

/* Rings the timers that are due. */
void sched_tick(struct machine *machine, uint64_t now);

/* Sets the vCPU's alarm for the first moment at which its thread may have to stop. */
void sched_set_alarm(struct worker *worker);

/* Tells idle workers that there is something new to wait for. */
void sched_rouse(struct machine *machine);

/* Takes the running thread off its vCPU until sched_wake(), or its call's deadline. */
void sched_block(struct thread *thread, struct thread_list *list);

/* Does nothing unless the thread is blocked. */
void sched_wake(struct thread *thread);

/* Makes a thread look at its signals and its guest soon, wherever it is. */
void sched_interrupt(struct thread *thread);

/* Wakes a guest's threads that wait on the pipe `key`, or on any file. */
void sched_wake_io(struct guest *guest, uint64_t key);

/* In deadlock.c. Fails the run if no thread can ever wake. All workers are idle. */
void sched_check_deadlock(struct machine *machine);

/* In worker.c. Drives a vCPU until the run is over. Takes the lock itself. */
void worker_run(struct worker *worker);

#endif
