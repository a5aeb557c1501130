/* How threads, processes and guests end, and how parents learn of it. Under the machine's lock. */
#ifndef VMM_EXIT_H
#define VMM_EXIT_H

#include "vmm/task/process.h"

/* A thread ends in two steps, between which its vCPU drops its FPU state. */
void thread_leave(struct thread *thread);
void thread_release(struct thread *thread);

/* Lets a parent that waits in vfork go on. */
void process_release_parent(struct process *process);

/* Frees a process that has ended, and adds its CPU time to its parent's. */
void process_reap(struct process *process);

#endif
