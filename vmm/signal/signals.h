/* Guests' signals, as Linux has them. Under the machine's lock. */
#ifndef VMM_SIGNALS_H
#define VMM_SIGNALS_H

#include <signal.h>
#include <time.h>

#include "vmm/mm/regions.h"
#include "vmm/task/timer.h"

#define SIGNALS         64
#define FIRST_REAL_TIME 32
#define QUEUED_MAX      4096 /* real-time signals pending in one guest */

/* The kernel's, which libc's headers leave out. */
#define KERNEL_SA_RESTORER   0x04000000
#define KERNEL_SS_AUTODISARM (1U << 31)

struct guest;
struct machine;
struct thread;

typedef uint64_t signal_set;

#define SIGNAL_BIT(number) ((signal_set)1 << ((number)-1))
#define UNBLOCKABLE        (SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGSTOP))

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

struct guest_signals {
    struct action actions[SIGNALS + 1];
    struct signal_queue pending;
    size_t queued; /* in all of the guest's queues */
};

struct thread_signals {
    signal_set mask;
    signal_set saved_mask; /* to go back to after sigsuspend() and its like */
    bool has_saved_mask;
    bool chosen;          /* to take what is pending for the whole guest */
    uint64_t respite_end; /* until then it runs without taking a timer's signal; or NEVER */
    struct signal_queue pending;
    struct alternate_stack stack;
    /* The last exception, which a handler sees in its frame. */
    uint64_t trap, error, address;
};

void thread_signals_init(struct thread_signals *signals);
void signal_queue_clear(struct guest *guest, struct signal_queue *queue);

/* To `thread`, or to the whole guest if that is NULL. Returns 0 or -EAGAIN. */
int signal_send(struct guest *guest, struct thread *thread, const siginfo_t *info);

/* For a fault, which cannot wait: if it is blocked or ignored, it ends the guest. */
void signal_force(struct thread *thread, const siginfo_t *info);

/* Whether a signal would interrupt the thread's call. */
bool signal_pending(const struct thread *thread);

/* Whether one should be delivered before the thread runs on. */
bool signal_due(struct thread *thread, uint64_t now);

/* Delivers one. `restartable`: the thread's call ends with -EINTR, unless SA_RESTART repeats it. */
void signal_deliver(struct thread *thread, bool restartable);

/* After a handler: lets the interrupted code advance, if a timer has already rung again. */
void signal_grant_respite(struct thread *thread);

/* Removes a pending signal that is in `wanted`, if there is one. */
bool signal_take(struct thread *thread, signal_set wanted, siginfo_t *info);

void signal_set_mask(struct thread *thread, signal_set mask);
void signal_set_action(struct guest *guest, int number, const struct action *action);

/* Finds takers for what is pending for the whole guest, after a thread has blocked it or ended. */
void signal_hand_over(struct guest *guest);

/* In frame.c. */

/* What a delivery needs of a stack, at most. */
uint64_t signal_frame_size(const struct machine *machine);

/* Enters a handler, with fresh FPU state. False if there is no room for the frame. */
bool signal_push_frame(struct thread *thread, const siginfo_t *info, const struct action *action);

/* rt_sigreturn. False if the frame is bad. */
bool signal_pop_frame(struct thread *thread);

/* As sigaltstack() reports it, and sets it. */
struct alternate_stack signal_get_stack(const struct thread *thread);
int signal_set_stack(struct thread *thread, const struct alternate_stack *stack);

/* In sys/alarm.c: the three interval timers, and then those of timer_create(). */

#define ALARMS_MAX 67

struct alarm {
    struct timer timer;
    struct guest *guest;
    bool exists, counts_cpu_time;
    clockid_t clock;
    uint64_t expiry, interval; /* in monotonic or CPU time; an expiry of 0 is not set */
    int tid;                   /* of the thread to signal, or 0 */
    siginfo_t info;            /* si_signo is 0 for none */
};

void alarms_destroy(struct guest *guest);

#endif
