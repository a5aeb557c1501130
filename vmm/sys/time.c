/* Clocks and sleep. */
#include "vmm/sys/time.h"

#include <sys/resource.h>
#include <sys/times.h>

#include "vmm/sys/waiting.h"

/* A negative id names a CPU clock: its owner's id, inverted, above these bits. */
#define CLOCK_BITS      3
#define CLOCK_OF_THREAD 4
#define CLOCK_OF_FILE   3

static bool find_owner(const struct thread *caller, clockid_t clock, struct clock_owner *owner)
{
    int id = clock < 0 ? ~(clock >> CLOCK_BITS) : 0;

    *owner = (struct clock_owner){0};
    if (clock < 0 && (clock & CLOCK_OF_FILE) == CLOCK_OF_FILE)
        return false;
    if (clock == CLOCK_THREAD_CPUTIME_ID || (clock < 0 && (clock & CLOCK_OF_THREAD)))
        return (owner->thread = id ? process_thread(caller->process, id) : caller) != NULL;
    if (clock == CLOCK_PROCESS_CPUTIME_ID || clock < 0)
        return (owner->process = id ? process_find(caller->guest, id) : caller->process) != NULL;
    return clock <= CLOCK_BOOTTIME || clock == CLOCK_TAI;
}

int read_clock(const struct thread *thread, clockid_t clock, struct clock_owner *owner,
               uint64_t *ns)
{
    if (!find_owner(thread, clock, owner))
        return -EINVAL;
    *ns = owner->thread    ? cpu_time_of_thread(owner->thread)
          : owner->process ? cpu_time_of_process(owner->process)
                           : guest_time(thread, clock);
    return 0;
}

SYSCALL(clock_gettime, clockid_t clock, guest_addr to)
{
    struct clock_owner owner;
    uint64_t ns;
    int error = read_clock(thread, clock, &owner, &ns);

    return error ? error : put_time(thread, to, TIMESPEC_UNIT, ns);
}

SYSCALL(clock_getres, clockid_t clock, guest_addr to)
{
    struct timespec resolution = {.tv_nsec = 1};
    struct clock_owner owner;

    if (!find_owner(thread, clock, &owner))
        return -EINVAL;
    if (!owner.thread && !owner.process)
        clock_getres(clock, &resolution);
    return to ? put_value(thread, to, &resolution) : 0;
}

SYSCALL(gettimeofday, guest_addr time_to, guest_addr zone_to)
{
    const int32_t zone[2] = {0};

    if (time_to && put_time(thread, time_to, TIMEVAL_UNIT, guest_time(thread, CLOCK_REALTIME)))
        return -EFAULT;
    return zone_to ? put_value(thread, zone_to, &zone) : 0;
}

SYSCALL(time, guest_addr to)
{
    long seconds = (long)(guest_time(thread, CLOCK_REALTIME) / SECOND);

    return to && put_value(thread, to, &seconds) ? -EFAULT : seconds;
}

SYSCALL(times, guest_addr to)
{
    const struct tms times = {.tms_utime =
                                  (clock_t)(cpu_time_of_process(thread->process) / CPU_TICK),
                              .tms_cutime = (clock_t)(thread->process->children_cpu_ns / CPU_TICK)};

    return to && put_value(thread, to, &times) ? -EFAULT : (long)(now_ns() / CPU_TICK);
}

int put_usage(struct thread *thread, guest_addr to, uint64_t cpu_ns)
{
    const struct rusage usage = {
        .ru_utime = {(time_t)(cpu_ns / SECOND), (suseconds_t)(cpu_ns % SECOND / MICROSECOND)}};

    /* musl's struct goes on past the kernel's. */
    return guest_write(thread->space, to, &usage,
                       offsetof(struct rusage, ru_nivcsw) + sizeof(usage.ru_nivcsw));
}

SYSCALL(getrusage, int who, guest_addr to)
{
    switch (who) {
    case RUSAGE_SELF:
        return put_usage(thread, to, cpu_time_of_process(thread->process));
    case RUSAGE_THREAD:
        return put_usage(thread, to, cpu_time_of_thread(thread));
    case RUSAGE_CHILDREN:
        return put_usage(thread, to, thread->process->children_cpu_ns);
    default:
        return -EINVAL;
    }
}

SYSCALL(clock_nanosleep, clockid_t clock, int flags, guest_addr time, guest_addr left_to)
{
    bool absolute = flags & TIMER_ABSTIME;

    if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC && clock != CLOCK_BOOTTIME &&
        clock != CLOCK_TAI)
        return -EINVAL;

    int error = !time      ? -EFAULT
                : absolute ? call_set_deadline(thread, time, clock)
                           : call_set_timeout(thread, time, TIMESPEC_UNIT);
    uint64_t left = time_left(thread->call.deadline);

    /* Any sleep ends the slice, so that counts do not depend on the monitor's speed. */
    if (error || (thread->call.resumed && !left))
        return error;
    if (!signal_pending(thread))
        return call_wait(thread, WAIT_SLEEP, 0, NULL);
    return !absolute && left_to && put_time(thread, left_to, TIMESPEC_UNIT, left) ? -EFAULT
                                                                                  : -EINTR;
}

SYSCALL(nanosleep, guest_addr time, guest_addr left_to)
{
    return sys_clock_nanosleep(thread, CLOCK_MONOTONIC, 0, time, left_to);
}

const struct syscall time_calls[] = {
    CALL(clock_gettime), CALL(clock_getres), CALL(gettimeofday),    CALL(time), CALL(times),
    CALL(getrusage),     CALL(nanosleep),    CALL(clock_nanosleep), {0},
};
