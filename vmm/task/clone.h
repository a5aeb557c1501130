/* New threads and processes. */
#ifndef VMM_CLONE_H
#define VMM_CLONE_H

#include "vmm/task/thread.h"

struct clone_request {
    uint64_t flags; /* CLONE_*, already checked */
    int exit_signal;
    guest_addr sp; /* or 0 for the caller's */
    guest_addr tls, parent_tid, child_tid;
};

/* For the running thread. May let go of the lock. Returns the new id, or -errno with nothing
 * changed. */
long task_clone(struct thread *thread, const struct clone_request *request);

#endif
