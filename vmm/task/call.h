/* A system call in progress. One that blocks is made again, from the top, when its thread next
 * runs. */
#ifndef VMM_CALL_H
#define VMM_CALL_H

#include <sys/queue.h>

#include "vcpu/context.h"

struct thread;

TAILQ_HEAD(thread_list, thread);

/* Results that are no errno, and that no guest sees. */
enum {
    CALL_BLOCKED = -5000, /* call again when the thread next runs */
    CALL_INTERRUPTED,     /* -EINTR, unless the signal's action has SA_RESTART */
    CALL_NO_RESULT,       /* the handler has set every register itself */
};

enum wait_kind {
    WAIT_SLEEP,
    WAIT_FUTEX,
    WAIT_IO,
    WAIT_SIGNAL,
    WAIT_CHILD,
};

/* A word of memory, wherever it is mapped. */
struct futex_key {
    uint64_t device, object, offset;
};

struct call {
    uint32_t number;
    uint64_t arguments[CALL_ARGUMENTS];
    bool in_progress;
    bool resumed;     /* this is not the first time */
    bool woken;       /* by a futex wake */
    bool wants_input; /* set before waiting: the monitor's standard input may end the wait */
    enum wait_kind wait;
    uint32_t bits; /* a futex's bit set */
    struct futex_key futex;
    uint64_t key;      /* a futex's address, a set of signals, or whatever the waker compares */
    uint64_t deadline; /* or NEVER */
    uint64_t done;     /* what the call has achieved so far, such as bytes written */
};

/* Blocks until the call's deadline, a signal or a wake-up, in `list` unless that is NULL. */
long call_wait(struct thread *thread, enum wait_kind kind, uint64_t key, struct thread_list *list);

/* The same, but gives CALL_INTERRUPTED if a signal is pending. */
long call_wait_restartable(struct thread *thread, enum wait_kind kind, uint64_t key,
                           struct thread_list *list);

/* Lists the call in the guest's result as "NAME(command)", and returns `error`. */
long call_unsupported(struct thread *thread, long error, const char *command, ...)
    __attribute__((format(printf, 3, 4)));

/* The same for a command's number. `names` is indexed by it, and is made of NAMED() rows. */
#define NAMED(constant) [constant] = #constant

long call_refuse(struct thread *thread, long error, uint32_t command, const char *const *names,
                 size_t count);

#endif
