#include "vmm/task/alarm.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/time.h>

#define CPU_TIME_STEP MILLISECOND        /* an alarm on CPU time is looked at no more often */
#define INTERVAL_MIN  (50 * MICROSECOND) /* any faster, and the monitor would only ring it */

/* The clock of a thread that has ended stands still, before any expiry. */
uint64_t alarm_reading(const struct alarm *alarm)
{
    if (alarm->base != ON_THREAD_TIME)
        return alarm->base == ON_WALL_TIME ? now_ns() : cpu_time_of_process(alarm->process);

    const struct thread *thread = process_thread(alarm->process, alarm->timed_tid);

    return thread ? cpu_time_of_thread(thread) : 0;
}

/* CPU time passes at most as fast as all vCPUs together, so it is looked at again no sooner. */
static void schedule(struct alarm *alarm)
{
    struct sched *sched = alarm->process->commons->sched;
    uint64_t left = alarm->expiry - min_u64(alarm->expiry, alarm_reading(alarm));

    timer_cancel(&alarm->timer);
    if (!alarm->expiry || alarm->expiry == NEVER)
        return;
    if (alarm->base != ON_WALL_TIME)
        left = max_u64(alarm->base == ON_PROCESS_TIME ? left / sched->count : left, CPU_TIME_STEP);
    timer_set(&alarm->timer, &sched->alarms, time_add(now_ns(), max_u64(left, INTERVAL_MIN)));
}

static void send(struct alarm *alarm)
{
    struct thread *thread = alarm->tid ? process_thread(alarm->process, alarm->tid) : NULL;

    if (!alarm->info.si_signo || (alarm->tid && !thread))
        return;
    if (thread || alarm->base == ON_WALL_TIME)
        signal_send(alarm->process, thread, &alarm->info);
    else
        signal_send_to_runner(alarm->process, &alarm->info);
}

static void ring(void *owner, uint64_t now)
{
    struct alarm *alarm = owner;

    now = alarm->base == ON_WALL_TIME ? now : alarm_reading(alarm);
    if (now >= alarm->expiry) {
        uint64_t missed = alarm->interval ? (now - alarm->expiry) / alarm->interval : 0;

        alarm->expiry = alarm->interval
                            ? time_add(alarm->expiry + missed * alarm->interval, alarm->interval)
                            : 0;
        if (alarm->info.si_code == SI_TIMER)
            alarm->info.si_overrun = (int)min_u64(missed, INT_MAX);
        send(alarm);
    }
    schedule(alarm);
}

struct alarm *alarms_of(struct process *process)
{
    static const int signals[INTERVAL_TIMERS] = {SIGALRM, SIGVTALRM, SIGPROF};

    if (process->alarms || !(process->alarms = calloc(ALARMS_MAX, sizeof(*process->alarms))))
        return process->alarms;
    for (size_t i = 0; i < ALARMS_MAX; i++) {
        struct alarm *alarm = &process->alarms[i];

        *alarm = (struct alarm){.timer = {.ring = ring, .owner = alarm}, .process = process};
        if (i < INTERVAL_TIMERS) {
            alarm->base = i == ITIMER_REAL ? ON_WALL_TIME : ON_PROCESS_TIME;
            alarm->info = (siginfo_t){.si_signo = signals[i], .si_code = SI_KERNEL};
        }
    }
    return process->alarms;
}

void alarms_destroy(struct process *process)
{
    for (size_t i = 0; process->alarms && i < ALARMS_MAX; i++)
        timer_cancel(&process->alarms[i].timer);
    free(process->alarms);
    process->alarms = NULL;
}

void alarms_delete_created(struct process *process)
{
    for (size_t i = INTERVAL_TIMERS; process->alarms && i < ALARMS_MAX; i++) {
        alarm_set(&process->alarms[i], 0, 0);
        process->alarms[i].exists = false;
    }
}

void alarm_set(struct alarm *alarm, uint64_t value, uint64_t interval)
{
    alarm->expiry = value ? time_add(alarm_reading(alarm), value) : 0;
    alarm->interval = value ? interval : 0;
    schedule(alarm);
    if (value)
        sched_rouse(alarm->process->commons->sched);
}

uint64_t alarm_value(const struct alarm *alarm)
{
    return alarm->expiry
               ? max_u64(alarm->expiry - min_u64(alarm->expiry, alarm_reading(alarm)), MICROSECOND)
               : 0;
}

signal_set alarms_periodic(const struct process *process)
{
    signal_set set = 0;

    for (size_t i = 0; process->alarms && i < ALARMS_MAX; i++)
        if (process->alarms[i].interval && process->alarms[i].info.si_signo)
            set |= SIGNAL_BIT(process->alarms[i].info.si_signo);
    return set;
}
