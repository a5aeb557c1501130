/* Timers that send signals: alarm, setitimer and timer_create. */
#include <sys/time.h>

#include "vmm/sys/time.h"
#include "vmm/sys/waiting.h"
#include "vmm/task/alarm.h"
#include "vmm/task/lock.h"

#define PAIR_SIZE 16 /* of a timeval or a timespec */

struct setting {
    uint64_t interval, value;
};

/* The kernel's struct sigevent. Each libc has its own name for the last member. */
struct notice {
    union sigval value;
    int number, how, tid, padding[11];
};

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

    return error ? error : put_time(thread, to + PAIR_SIZE, unit, alarm_value(alarm));
}

SYSCALL(alarm, uint32_t seconds)
{
    struct alarm *alarm = alarms_of(thread->process);

    if (!alarm) {
        machine_error(thread->commons, "out of memory");
        return 0;
    }

    uint64_t left = alarm_value(alarm);

    alarm_set(alarm, seconds * SECOND, 0);
    return left ? (long)max_u64(time_add(left, SECOND / 2) / SECOND, 1) : 0;
}

SYSCALL(getitimer, uint32_t which, guest_addr to)
{
    const struct alarm *alarms = alarms_of(thread->process);

    if (which >= INTERVAL_TIMERS)
        return -EINVAL;
    return alarms ? put_setting(thread, to, TIMEVAL_UNIT, &alarms[which]) : -ENOMEM;
}

SYSCALL(setitimer, uint32_t which, guest_addr from, guest_addr old_to)
{
    struct alarm *alarms = alarms_of(thread->process);
    struct setting setting = {0};
    int error = from ? get_setting(thread, from, TIMEVAL_UNIT, &setting) : 0;

    if (error || which >= INTERVAL_TIMERS)
        return error ? error : -EINVAL;
    if (!alarms)
        return -ENOMEM;
    if (old_to)
        error = put_setting(thread, old_to, TIMEVAL_UNIT, &alarms[which]);
    alarm_set(&alarms[which], setting.value, setting.interval);
    return error;
}

static bool is_valid(const struct thread *thread, const struct notice *notice)
{
    if (notice->how != SIGEV_NONE && (notice->number < 1 || notice->number > SIGNALS))
        return false;
    return notice->how == SIGEV_THREAD_ID ? process_thread(thread->process, notice->tid) != NULL
                                          : (unsigned)notice->how <= SIGEV_THREAD;
}

SYSCALL(timer_create, clockid_t clock, guest_addr notice_from, guest_addr id_to)
{
    struct alarm *alarms = alarms_of(thread->process);
    struct clock_owner owner;
    uint64_t unused;
    int id = 0;

    while (alarms && INTERVAL_TIMERS + id < ALARMS_MAX && alarms[INTERVAL_TIMERS + id].exists)
        id++;
    if (!alarms || INTERVAL_TIMERS + id == ALARMS_MAX)
        return -EAGAIN;

    struct notice notice = {.value.sival_int = id, .number = SIGALRM, .how = SIGEV_SIGNAL};
    struct alarm *alarm = &alarms[INTERVAL_TIMERS + id];

    if (notice_from && get_value(thread, notice_from, &notice))
        return -EFAULT;
    if (read_clock(thread, clock, &owner, &unused) || !is_valid(thread, &notice))
        return -EINVAL;
    if (owner.process && owner.process != thread->process)
        return call_unsupported(thread, -EINVAL, "another process's clock");
    if (put_value(thread, id_to, &id))
        return -EFAULT;
    alarm->exists = true;
    alarm->clock = clock;
    alarm->base = owner.thread ? ON_THREAD_TIME : owner.process ? ON_PROCESS_TIME : ON_WALL_TIME;
    alarm->timed_tid = owner.thread ? owner.thread->tid : 0;
    alarm->tid = notice.how == SIGEV_THREAD_ID ? notice.tid : 0;
    alarm->overruns = 0;
    alarm->info =
        (siginfo_t){.si_signo = notice.how == SIGEV_NONE ? 0 : notice.number, .si_code = SI_TIMER};
    alarm->info.si_timerid = id;
    alarm->info.si_value = notice.value;
    return 0;
}

static struct alarm *find_timer(const struct thread *thread, uint32_t id)
{
    struct alarm *alarms = thread->process->alarms;
    uint64_t index = INTERVAL_TIMERS + (uint64_t)id;

    return alarms && index < ALARMS_MAX && alarms[index].exists ? &alarms[index] : NULL;
}

SYSCALL(timer_settime, uint32_t id, int flags, guest_addr from, guest_addr old_to)
{
    struct alarm *alarm = find_timer(thread, id);
    struct setting setting;

    if (!alarm || !from)
        return -EINVAL;

    int error = get_setting(thread, from, TIMESPEC_UNIT, &setting);

    if (error)
        return error;
    if (old_to)
        error = put_setting(thread, old_to, TIMESPEC_UNIT, alarm);
    if ((flags & TIMER_ABSTIME) && setting.value) {
        uint64_t now =
            alarm->base == ON_WALL_TIME ? guest_time(thread, alarm->clock) : alarm_reading(alarm);

        setting.value = setting.value > now ? setting.value - now : 1;
    }
    alarm_set(alarm, setting.value, setting.interval);
    return error;
}

SYSCALL(timer_gettime, uint32_t id, guest_addr to)
{
    const struct alarm *alarm = find_timer(thread, id);

    return alarm ? put_setting(thread, to, TIMESPEC_UNIT, alarm) : -EINVAL;
}

SYSCALL(timer_getoverrun, uint32_t id)
{
    const struct alarm *alarm = find_timer(thread, id);

    return alarm ? alarm->overruns : -EINVAL;
}

SYSCALL(timer_delete, uint32_t id)
{
    struct alarm *alarm = find_timer(thread, id);

    if (!alarm)
        return -EINVAL;
    alarm_set(alarm, 0, 0);
    alarm->exists = false;
    return 0;
}

const struct syscall timer_calls[] = {
    CALL(alarm),
    CALL(getitimer),
    CALL(setitimer),
    CALL(timer_create),
    CALL(timer_settime),
    CALL(timer_gettime),
    CALL(timer_getoverrun),
    CALL(timer_delete),
    {0},
};
