/* Noticing that no thread can ever wake, and saying who waits on what. */
#ifndef VMM_DEADLOCK_H
#define VMM_DEADLOCK_H

#include "vmm/task/commons.h"

/* Fails the run if so. All vCPUs are idle. */
void deadlock_check(const struct commons *commons);

#endif
