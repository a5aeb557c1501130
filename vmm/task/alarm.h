/* A process's timers that send signals: the three interval timers, then those of timer_create(). */
#ifndef VMM_ALARM_H
#define VMM_ALARM_H

#include "vmm/task/process.h"

#define INTERVAL_TIMERS 3
#define ALARMS_MAX      (INTERVAL_TIMERS + 64)

struct alarm {
    struct timer timer;
    struct process *process;
    bool exists;
    clockid_t clock;
    enum alarm_base {
        ON_WALL_TIME,
        ON_PROCESS_TIME,
        ON_THREAD_TIME
    } base;
    int timed_tid;             /* for ON_THREAD_TIME */
    uint64_t expiry, interval; /* in that time; an expiry of 0 is not set */
    int tid;                   /* of the thread to signal, or 0 */
    siginfo_t info;            /* si_signo is 0 for none */
    int overruns;              /* of its last signal that was taken */
};

/* All ALARMS_MAX of them, which exist from first use. NULL if memory ran out. */
struct alarm *alarms_of(struct process *process);
void alarms_destroy(struct process *process);

/* For exec, which keeps only the interval timers. */
void alarms_delete_created(struct process *process);

/* Rings after `value`, unless that is 0, and then every `interval`. */
void alarm_set(struct alarm *alarm, uint64_t value, uint64_t interval);

/* The time that it is on: monotonic time, or CPU time. */
uint64_t alarm_reading(const struct alarm *alarm);

/* The time to go. An alarm that is set never reads as zero. */
uint64_t alarm_value(const struct alarm *alarm);

/* The signals of the alarms that repeat. */
signal_set alarms_periodic(const struct process *process);

#endif
