/* Ending a process for a signal that it does not handle, and saying why. */
#ifndef VMM_DEATH_H
#define VMM_DEATH_H

#include "vmm/task/thread.h"

/* SIGKILL with SI_KERNEL means that --memory ran out. */
void die_of_signal(struct thread *thread, const siginfo_t *info);

#endif
