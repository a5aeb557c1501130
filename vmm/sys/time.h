/* Clocks, as the calls on timers and on children need them too. */
#ifndef VMM_SYS_TIME_H
#define VMM_SYS_TIME_H

#include "vmm/sys/syscall.h"

/* Whose CPU time a clock counts: a thread's, else a process's, else nobody's. */
struct clock_owner {
    const struct process *process;
    const struct thread *thread;
};

/* What `clock` reads for this thread. 0 or -EINVAL. */
int read_clock(const struct thread *thread, clockid_t clock, struct clock_owner *owner,
               uint64_t *ns);

/* A struct rusage, with all of the time in user mode. */
int put_usage(struct thread *thread, guest_addr to, uint64_t cpu_ns);

#endif
