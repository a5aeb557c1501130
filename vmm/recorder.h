/* Passes one vCPU's slices to the run's trace and timeline. Under the machine's lock. */
#ifndef VMM_RECORDER_H
#define VMM_RECORDER_H

#include "vmm/task/thread.h"

/* It starts with these two set, and zeros. */
struct recorder {
    const struct commons *commons;
    const struct vcpu *vcpu;
    bool is_open;
    struct trace_row row;
    struct vfpu_stats stats; /* the vCPU's, when they were last looked at */
};

/* The vCPU is about to switch to `thread`, or away from its context. */
void recorder_open(struct recorder *recorder, const struct thread *thread);
void recorder_close(struct recorder *recorder);

/* After a switch, and after a run that made `exits` and ended in `event`, which is otherwise NULL.
 */
void recorder_note(struct recorder *recorder, const struct thread *thread, uint64_t exits,
                   const struct event *event, uint64_t now);

#endif
