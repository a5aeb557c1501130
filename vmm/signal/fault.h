/* From an exception to the signal that Linux sends for it. */
#ifndef VMM_FAULT_H
#define VMM_FAULT_H

#include "vmm/task/thread.h"

/* Unless the fault is the monitor's to mend. May let go of the lock. */
void fault_raise(struct thread *thread, const struct event *event);

#endif
