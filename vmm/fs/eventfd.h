/* A counter with a descriptor, by which an event loop is woken. */
#ifndef VMM_EVENTFD_H
#define VMM_EVENTFD_H

#include "vmm/fs/descriptors.h"

/* As eventfd2(). */
int eventfd_open(struct process *process, uint32_t count, int flags);

#endif
