/* A thread's CPU time is the host's CPU time that its vCPU spends in the guest. Under the lock. */
#ifndef VMM_CPU_TIME_H
#define VMM_CPU_TIME_H

#include <stdint.h>
#include <time.h>

#define CPU_TICK UINT64_C(10000000) /* in nanoseconds: the unit of times() and of /proc */

struct process;
struct run_queue;
struct thread;

struct cpu_meter {
    clockid_t clock;   /* the CPU clock of the vCPU's thread */
    uint64_t since_ns; /* the current thread has been in the guest, uncharged, since then; or 0 */
    uint64_t checked_ns, checked_cpu_ns; /* the two clocks, when they were last read together */
};

/* The vCPU's own thread calls these three: once, and around each entry to the guest. */
void cpu_time_attach(struct run_queue *queue);
void cpu_time_enter(struct run_queue *queue, uint64_t now);
void cpu_time_leave(struct run_queue *queue, uint64_t now);

uint64_t cpu_time_of_thread(const struct thread *thread);
uint64_t cpu_time_of_process(const struct process *process);

#endif
