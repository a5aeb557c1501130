/* Sending signals, and choosing who takes them, as Linux does. Under the machine's lock. */
#ifndef VMM_SIGNALS_H
#define VMM_SIGNALS_H

#include <signal.h>

#include "vmm/mm/regions.h"

#define SIGNALS         64
#define FIRST_REAL_TIME 32
#define QUEUED_MAX      4096 /* real-time signals pending in one process */

#define HANDLER_DEFAULT 0
#define HANDLER_IGNORE  1

struct process;
struct thread;

typedef uint64_t signal_set;

#define SIGNAL_BIT(number) ((signal_set)1 << ((number)-1))
#define UNBLOCKABLE        (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))
#define STOPPING \
    (SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))
#define SYNCHRONOUS                                                                        \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGTRAP) | \
     SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGSYS))

/* The next two are laid out as system calls pass them. */
struct action {
    guest_addr handler;
    uint64_t flags;
    guest_addr restorer;
    signal_set mask;
};

struct alternate_stack {
    guest_addr start;
    uint32_t flags, padding;
    uint64_t size;
};

struct signal_queue {
    signal_set set;
    struct queued_signal {
        struct queued_signal *next;
        siginfo_t info;
    } * first;
};

struct process_signals {
    struct action actions[SIGNALS + 1];
    struct signal_queue pending;
    size_t queued; /* in all of the process's queues */
};

struct thread_signals {
    signal_set mask;
    signal_set saved_mask; /* to go back to after sigsuspend() and its like */
    bool has_saved_mask;
    bool chosen;          /* to take what is pending for the whole process */
    uint64_t respite_end; /* until then it runs without taking a timer's signal; or NEVER */
    struct signal_queue pending;
    struct alternate_stack stack;
    /* The last exception, which a handler sees in its frame. */
    uint64_t trap, error, address;
    guest_addr missing_at; /* the instruction for which the host last had no page */
};

void thread_signals_init(struct thread_signals *signals);
void signal_queue_clear(struct process *process, struct signal_queue *queue);

/* To `thread`, or to the whole process if that is NULL. Returns 0 or -EAGAIN. */
int signal_send(struct process *process, struct thread *thread, const siginfo_t *info);

/* To the whole process, for a timer on its CPU time: the thread that spent it is the first choice.
 */
void signal_send_to_runner(struct process *process, const siginfo_t *info);

/* Tells the parent, if there is one, of a child's new status, which is as wait() gives it. */
void signal_parent(struct process *child, int status);

/* What waitid() and SIGCHLD say of that status. */
siginfo_t signal_child_info(const struct process *child, int status);

/* Whether the signal would be thrown away. */
bool signal_is_ignored(const struct process *process, int number);

/* The pending signals that are this thread's to take now. */
signal_set signal_deliverable(const struct thread *thread);

/* Whether a signal, or its own end, would interrupt the thread's call. */
bool signal_pending(struct thread *thread);

/* Removes a pending signal that is in `wanted`, if there is one. */
bool signal_take(struct thread *thread, signal_set wanted, siginfo_t *info);

void signal_set_mask(struct thread *thread, signal_set mask);
void signal_set_action(struct process *process, int number, const struct action *action);

/* For exec: forgets every handler. Ignored signals stay ignored. */
void signal_reset_handlers(struct process *process);

/* Finds takers for what is pending for the whole process, after a thread has blocked it or ended.
 */
void signal_hand_over(struct process *process);

#endif
