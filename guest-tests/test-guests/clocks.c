/* clocks SCENE: the vDSO, CPU time, and timers on it. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "guest-tests/lib/handle.h"
#include "guest-tests/lib/scenes.h"

#define MILLISECOND 1000000L
#define SECOND      1000000000L

static atomic_long ticks, latest;
static atomic_int taker;

static long in_ns(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

static long by_libc(clockid_t clock)
{
    struct timespec now;

    return clock_gettime(clock, &now) ? -1 : in_ns(now);
}

static long by_call(clockid_t clock)
{
    struct timespec now;

    return syscall(SYS_clock_gettime, clock, &now) ? -1 : in_ns(now);
}

static void burn(clockid_t clock, long ns)
{
    for (long start = by_libc(clock); by_libc(clock) - start < ns;)
        for (volatile int i = 0; i < 50000; i++)
            continue;
}

static void agreeing_with_the_system_calls(void)
{
    static const clockid_t clocks[] = {
        CLOCK_REALTIME,         CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_REALTIME_COARSE,
        CLOCK_MONOTONIC_COARSE, CLOCK_BOOTTIME,  CLOCK_TAI,           CLOCK_PROCESS_CPUTIME_ID};
    long backward = 0;
    struct timeval now;

    for (size_t round = 0; round < 100 * COUNT_OF(clocks); round++) {
        clockid_t clock = clocks[round % COUNT_OF(clocks)];
        long first = by_libc(clock), second = by_call(clock);

        backward += first < 0 || second < first || by_libc(clock) < second;
    }
    SHOW(backward);

    long before = by_call(CLOCK_REALTIME) / 1000, seconds = time(NULL);

    gettimeofday(&now, NULL);
    SHOW(now.tv_usec < 1000000 && before <= now.tv_sec * 1000000 + now.tv_usec &&
         now.tv_sec * 1000000 + now.tv_usec <= by_call(CLOCK_REALTIME) / 1000);
    SHOW(before / 1000000 - 1 <= seconds && seconds <= now.tv_sec);
    SHOW(by_libc(10));
    SHOW(by_libc(4000));
}

static void *watch(void *makes_calls)
{
    for (long end = by_libc(CLOCK_MONOTONIC) + 150 * MILLISECOND, now = 0; now < end;) {
        long seen = latest;

        now = makes_calls ? by_call(CLOCK_MONOTONIC) : by_libc(CLOCK_MONOTONIC);
        ticks += now < seen;
        atomic_compare_exchange_strong(&latest, &seen, now);
    }
    return NULL;
}

/* The thread that makes calls has the monitor steer the clock while the others read it. */
static void never_running_backward(void)
{
    pthread_t threads[2];

    pthread_create(&threads[0], NULL, watch, NULL);
    pthread_create(&threads[1], NULL, watch, threads);
    watch(NULL);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    SHOW(ticks);
}

static void never_waking_early(void)
{
    long early = 0;

    for (int round = 0; round < 20; round++) {
        clockid_t clock = round % 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
        long goal = by_libc(clock) + MILLISECOND;

        if (round < 10)
            usleep(1000);
        else
            clock_nanosleep(clock, TIMER_ABSTIME, &(struct timespec){goal / SECOND, goal % SECOND},
                            NULL);
        early += by_libc(clock) < goal;
    }
    SHOW(early);
}

static void on_tick(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    ticks++;
    taker = taker ? taker : gettid();
}

static void *work_until_a_tick(void *unused)
{
    while (!ticks)
        burn(CLOCK_THREAD_CPUTIME_ID, MILLISECOND);
    SHOW(taker == gettid());
    return unused;
}

static void profiling_the_thread_that_works(void)
{
    pthread_t thread;

    handle(SIGPROF, on_tick, SA_RESTART);
    pthread_create(&thread, NULL, work_until_a_tick, NULL);
    tick(ITIMER_PROF, 30000, 0);
    pthread_join(thread, NULL);
}

static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void timing_one_thread(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    const struct itimerspec soon = {.it_value = {0, 20 * MILLISECOND}};
    pthread_t thread;
    clockid_t clock;
    timer_t other, own;

    handle(SIGUSR1, on_tick, SA_RESTART);
    pthread_create(&thread, NULL, idle, NULL);
    pthread_getcpuclockid(thread, &clock);
    SHOW(timer_create(clock, &event, &other) || timer_settime(other, 0, &soon, NULL));
    burn(CLOCK_THREAD_CPUTIME_ID, 40 * MILLISECOND);
    SHOW(ticks);
    SHOW(by_libc(clock) >= 0 && by_libc(clock) < 20 * MILLISECOND);
    SHOW(timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &own) || timer_settime(own, 0, &soon, NULL));
    while (!ticks)
        burn(CLOCK_THREAD_CPUTIME_ID, MILLISECOND);
    SHOW(by_libc(CLOCK_THREAD_CPUTIME_ID) >= 60 * MILLISECOND);
}

static void counting_overruns(void)
{
    sigset_t set;
    timer_t timer;

    sigemptyset(&set);
    sigaddset(&set, SIGALRM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    timer_create(CLOCK_MONOTONIC, NULL, &timer);
    SHOW(timer_getoverrun(timer));
    timer_settime(timer, 0, &(struct itimerspec){{0, MILLISECOND}, {0, MILLISECOND}}, NULL);
    usleep(20000);
    SHOW(sigwaitinfo(&set, NULL));
    SHOW(timer_getoverrun(timer) >= 10);
}

/* Played only by name: a test stops the monitor meanwhile, which must cost it no CPU time. */
static void outlasting_a_stop(void)
{
    long start = by_libc(CLOCK_MONOTONIC), longest = 0;

    puts("started");
    for (long last = start, now; longest < 500 * MILLISECOND; last = now) {
        for (volatile int i = 0; i < 5000000; i++)
            continue;
        now = by_libc(CLOCK_MONOTONIC);
        longest = now - last > longest ? now - last : longest;
    }
    SHOW(by_libc(CLOCK_PROCESS_CPUTIME_ID) < by_libc(CLOCK_MONOTONIC) - start - longest / 2);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(agreeing_with_the_system_calls),
        SCENE(never_running_backward),
        SCENE(never_waking_early),
        SCENE(profiling_the_thread_that_works),
        SCENE(timing_one_thread),
        SCENE(counting_overruns),
        SCENE(outlasting_a_stop),
    };

    return scenes_play(argv[1], scenes, COUNT_OF(scenes) - (argc > 1 ? 0 : 1));
}
