/* The lives of guests and their threads. Under the machine's lock. */
#ifndef VMM_GUEST_H
#define VMM_GUEST_H

#include "vmm/state.h"

/* In start.c. Loads the image, and queues a first thread with Linux's initial stack. */
bool guest_start(struct guest *guest, struct failure *failure);

/* Frees whatever a run left, counting up its threads first. None of them is running. */
void guest_clean_up(struct guest *guest);

/* Ends all of a guest's threads. The first exit code stands. */
void guest_exit(struct guest *guest, int code);

/*
 * Called before a change to the guest's code that the patch gate cannot follow. On return no vCPU
 * is in the guest's closed view, nor will be again.
 */
void guest_pin(struct thread *caller, const char *reason);

static inline uint32_t guest_domain(const struct guest *guest)
{
    if (guest->machine->config.isolate)
        return (uint32_t)guest->index;
    return guest->program->scan.uses_pkru ? (uint32_t)guest->index + 1 : 0;
}

/* In no queue yet. NULL if memory ran out. */
struct thread *thread_create(struct guest *guest);

/* A thread ends in two steps, between which its vCPU drops its FPU state. */
void thread_leave(struct thread *thread);
void thread_release(struct thread *thread);

/* NULL if the guest has no such thread. */
struct thread *thread_find(const struct guest *guest, int tid);

/*
 * For the running thread: brings its save area up to date, and loads it again after a change. The
 * first lets go of the lock for a while. On failure they cut the run short.
 */
bool thread_read_fpu(struct thread *thread);
bool thread_write_fpu(struct thread *thread);

/* In fault.c. Raises the signal that Linux would for an exception. May let go of the lock. */
void fault_raise(struct thread *thread, const struct event *event);

/* In fault.c. Ends the guest for a signal that it does not handle, and says why. */
void fault_kill(struct thread *thread, const siginfo_t *info);

#endif
