/* From a system call's number to its handler and its count. */
#ifndef VMM_SYS_DISPATCH_H
#define VMM_SYS_DISPATCH_H

#include "vmm/task/thread.h"

/* Counts and answers the call in the thread's registers. */
void syscall_begin(struct thread *thread);
void syscall_continue(struct thread *thread);

bool syscall_is_known(uint32_t number);

#endif
