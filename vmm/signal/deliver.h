/* What a signal does to the running thread. These may let go of the lock. */
#ifndef VMM_DELIVER_H
#define VMM_DELIVER_H

#include "vmm/signal/signals.h"

/* Whether its process is stopped, or stops now. A call that it is in goes on afterwards. */
bool signal_stop_if_due(struct thread *thread);

/* For a thread that can run no handler now: one that would end its process does so. */
void signal_die_if_due(struct thread *thread);

/* Whether one should be delivered before the thread runs on. */
bool signal_due(struct thread *thread, uint64_t now);

/* Delivers one. `restartable`: the thread's call ends with -EINTR, unless SA_RESTART repeats it. */
void signal_deliver(struct thread *thread, bool restartable);

/* For a fault, which cannot wait: if it is blocked or ignored, it ends the process. */
void signal_force(struct thread *thread, const siginfo_t *info);

/* After a handler: lets the interrupted code advance, if a timer has already rung again. */
void signal_grant_respite(struct thread *thread);

#endif
