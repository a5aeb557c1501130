/* Timers that send signals: alarm, setitimer and timer_create. */
#include <stdlib.h>
#include <sys/time.h>

#include "vmm/sys/syscall.h"
#include "vmm/task/guest.h"
#include "vmm/task/sched.h"

#define INTERVAL_TIMERS 3
#define PAIR_SIZE       16                 /* of a timeval or a timespec */
#define CPU_TIME_STEP   MILLISECOND        /* a timer on CPU time is looked at no more often */
#define INTERVAL_MIN    (50 * MICROSECOND) /* any faster, and the monitor would only ring it */

struct setting {
    uint64_t interval, value;
};

static uint64_t reading(const struct alarm *alarm)
{
    return alarm->counts_cpu_time ? guest_cpu_time(alarm->guest) : now_ns();
}

/* CPU time passes at most as fast as all vCPUs together, so it is looked at again no sooner. */
static void schedule(struct alarm *alarm)
{
    struct machine *machine = alarm->guest->machine;
    uint64_t left = alarm->expiry - min_u64(alarm->expiry, reading(alarm));

    timer_cancel(&alarm->timer);
    if (!alarm->expiry || alarm->expiry == NEVER)
        return;
    if (alarm->counts_cpu_time)
        left = max_u64(left / machine->config.vcpus, CPU_TIME_STEP);
    timer_set(&alarm->timer, &machine->alarms, time_add(now_ns(), max_u64(left, INTERVAL_MIN)));
}

static void ring(void *owner, uint64_t now)
{
    struct alarm *alarm = owner;

    now = alarm->counts_cpu_time ? reading(alarm) : now;
    if (now >= alarm->expiry) {
        uint64_t missed = alarm->interval ? (now - alarm->expiry) / alarm->interval : 0;
        struct thread *thread = alarm->tid ? thread_find(alarm->guest, alarm->tid) : NULL;

        alarm->expiry = alarm->interval
                            ? time_add(alarm->expiry + missed * alarm->interval, alarm->interval)
                            : 0;
        if (alarm->info.si_code == SI_TIMER)
            alarm->info.si_overrun = (int)min_u64(missed, INT_MAX);
        if (alarm->info.si_signo && (thread || !alarm->tid))
            signal_send(alarm->guest, thread, &alarm->info);
    }
    schedule(alarm);
}

static struct alarm *alarms_of(struct guest *guest)
{
    static const int signals[INTERVAL_TIMERS] = {SIGALRM, SIGVTALRM, SIGPROF};

    if (guest->alarms || !(guest->alarms = calloc(ALARMS_MAX, sizeof(*guest->alarms))))
        return guest->alarms;
    for (size_t i = 0; i < ALARMS_MAX; i++) {
        struct alarm *alarm = &guest->alarms[i];

        *alarm = (struct alarm){.timer = {.ring = ring, .owner = alarm}, .guest = guest};
        if (i < INTERVAL_TIMERS) {
            alarm->counts_cpu_time = i != ITIMER_REAL;
            alarm->info = (siginfo_t){.si_signo = signals[i], .si_code = SI_KERNEL};
        }
    }
    return guest->alarms;
}

void alarms_destroy(struct guest *guest)
{
    for (size_t i = 0; guest->alarms && i < ALARMS_MAX; i++)
        timer_cancel(&guest->alarms[i].timer);
    free(guest->alarms);
    guest->alarms = NULL;
}

/* A timer that is set never reads as zero. */
static uint64_t value_of(const struct alarm *alarm)
{
    return alarm->expiry
               ? max_u64(alarm->expiry - min_u64(alarm->expiry, reading(alarm)), MICROSECOND)
               : 0;
}

static void set(struct alarm *alarm, struct setting setting)
{
    alarm->expiry = setting.value ? time_add(reading(alarm), setting.value) : 0;
    alarm->interval = setting.value ? setting.interval : 0;
    schedule(alarm);
    sched_rouse(alarm->guest->machine);
}

static int get_setting(struct thread *thread, guest_addr from, uint64_t unit,
                       struct setting *setting)
{
    int error = get_time(thread, from, unit, &setting->interval);

    return error ? error : get_time(thread, from + PAIR_SIZE, unit, &setting->value);
}

static int put_setting(struct thread *thread, guest_addr to, uint64_t unit,
                       const struct alarm *alarm)
{
    int error = put_time(thread, to, unit, alarm->interval);

    return error ? error : put_time(thread, to + PAIR_SIZE, unit, value_of(alarm));
}

static long sys_alarm(struct thread *thread, const uint64_t *arg)
{
    struct alarm *alarm = alarms_of(thread->guest);

    if (!alarm) {
        machine_error(thread->guest->machine, "out of memory");
        return 0;
    }

    uint64_t left = value_of(alarm);

    set(alarm, (struct setting){.value = (uint32_t)arg[0] * SECOND});
    return left ? (long)max_u64(time_add(left, SECOND / 2) / SECOND, 1) : 0;
}

static long sys_getitimer(struct thread *thread, const uint64_t *arg)
{
    const struct alarm *alarms = alarms_of(thread->guest);

    if ((uint32_t)arg[0] >= INTERVAL_TIMERS)
        return -EINVAL;
    return alarms ? put_setting(thread, arg[1], TIMEVAL_UNIT, &alarms[(uint32_t)arg[0]]) : -ENOMEM;
}

static long sys_setitimer(struct thread *thread, const uint64_t *arg)
{
    struct alarm *alarms = alarms_of(thread->guest);
    struct setting setting = {0};
    int error = arg[1] ? get_setting(thread, arg[1], TIMEVAL_UNIT, &setting) : 0;

    if (error || (uint32_t)arg[0] >= INTERVAL_TIMERS)
        return error ? error : -EINVAL;
    if (!alarms)
        return -ENOMEM;
    if (arg[2])
        error = put_setting(thread, arg[2], TIMEVAL_UNIT, &alarms[(uint32_t)arg[0]]);
    set(&alarms[(uint32_t)arg[0]], setting);
    return error;
}

static long sys_timer_create(struct thread *thread, const uint64_t *arg)
{
    struct alarm *alarms = alarms_of(thread->guest);
    clockid_t clock = (clockid_t)arg[0];
    uint64_t unused;
    int id = 0;

    while (alarms && INTERVAL_TIMERS + id < ALARMS_MAX && alarms[INTERVAL_TIMERS + id].exists)
        id++;
    if (!alarms || INTERVAL_TIMERS + id == ALARMS_MAX)
        return -EAGAIN;

    struct sigevent event = {.sigev_value.sival_int = id, .sigev_signo = SIGALRM};
    struct alarm *alarm = &alarms[INTERVAL_TIMERS + id];

    if (arg[1] && get_value(thread, arg[1], &event))
        return -EFAULT;

    bool signals = event.sigev_notify != SIGEV_NONE,
         to_thread = event.sigev_notify == SIGEV_THREAD_ID;

    if (read_clock(thread, clock, &unused) || clock == CLOCK_THREAD_CPUTIME_ID ||
        (signals && (event.sigev_signo < 1 || event.sigev_signo > SIGNALS)) ||
        (to_thread ? !thread_find(thread->guest, event._sigev_un._tid)
                   : (unsigned)event.sigev_notify > SIGEV_THREAD))
        return -EINVAL;
    if (put_value(thread, arg[2], &id))
        return -EFAULT;
    alarm->exists = true;
    alarm->clock = clock;
    alarm->counts_cpu_time = is_cpu_clock(clock);
    alarm->tid = to_thread ? event._sigev_un._tid : 0;
    alarm->info = (siginfo_t){.si_signo = signals ? event.sigev_signo : 0, .si_code = SI_TIMER};
    alarm->info.si_timerid = id;
    alarm->info.si_value = event.sigev_value;
    return 0;
}

static struct alarm *find_timer(const struct thread *thread, uint64_t id)
{
    struct alarm *alarms = thread->guest->alarms;
    uint64_t index = INTERVAL_TIMERS + (uint64_t)(uint32_t)id;

    return alarms && index < ALARMS_MAX && alarms[index].exists ? &alarms[index] : NULL;
}

static long sys_timer_settime(struct thread *thread, const uint64_t *arg)
{
    struct alarm *alarm = find_timer(thread, arg[0]);
    struct setting setting;
    uint64_t now = 0;

    if (!alarm || !arg[2])
        return -EINVAL;

    int error = get_setting(thread, arg[2], TIMESPEC_UNIT, &setting);

    if (error)
        return error;
    if (arg[3])
        error = put_setting(thread, arg[3], TIMESPEC_UNIT, alarm);
    if ((arg[1] & TIMER_ABSTIME) && setting.value && read_clock(thread, alarm->clock, &now) == 0)
        setting.value = setting.value > now ? setting.value - now : 1;
    set(alarm, setting);
    return error;
}

static long sys_timer_gettime(struct thread *thread, const uint64_t *arg)
{
    const struct alarm *alarm = find_timer(thread, arg[0]);

    return alarm ? put_setting(thread, arg[1], TIMESPEC_UNIT, alarm) : -EINVAL;
}

static long sys_timer_delete(struct thread *thread, const uint64_t *arg)
{
    struct alarm *alarm = find_timer(thread, arg[0]);

    if (!alarm)
        return -EINVAL;
    set(alarm, (struct setting){0});
    alarm->exists = false;
    return 0;
}

const struct syscall alarm_calls[] = {
    {SYS_alarm, sys_alarm},
    {SYS_getitimer, sys_getitimer},
    {SYS_setitimer, sys_setitimer},
    {SYS_timer_create, sys_timer_create},
    {SYS_timer_settime, sys_timer_settime},
    {SYS_timer_gettime, sys_timer_gettime},
    {SYS_timer_delete, sys_timer_delete},
    {0},
};
