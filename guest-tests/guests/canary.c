/*
 * Holds seeded values in every FPU register, MXCSR and the x87 environment while others run, and
 * fails at the first wrong bit.
 */
#include <signal.h>
#include <sys/time.h>
#include <time.h>

#include "guest-tests/lib/registers.h"
#include "guest-tests/lib/team.h"

/* Most holds span one switch. One in LONG_HOLD_ODDS also spans slices that leave the FPU alone. */
enum {
    LONG_HOLD_ODDS = 16,
    LONG_HOLD_PAUSES = 3,
    MICROSECONDS = 1000000
};

static uint64_t rounds = 1000, seed = 1, threads = 1, spin, nap, tick;

struct plan {
    uint64_t pauses, steps;
    struct timespec sleep;
};

INTEGER_ONLY static void pause_as_planned(void *argument)
{
    const struct plan *plan = argument;

    for (uint64_t i = 0; i < plan->pauses; i++) {
        long call = nap ? SYS_nanosleep : SYS_sched_yield;

        for (uint64_t step = 0; step < plan->steps; step++)
            __asm__ volatile("");
        __asm__ volatile("syscall"
                         : "+a"(call)
                         : "D"(&plan->sleep), "S"(0)
                         : "rcx", "r11", "memory");
    }
}

static uint64_t sing(uint64_t index)
{
    enum unit unit = guest_widest_unit();
    uint64_t state = seed + (index << 32);
    struct registers in, out;

    for (uint64_t round = 0; round < rounds;) {
        uint64_t pauses = guest_random(&state) % LONG_HOLD_ODDS ? 1 : LONG_HOLD_PAUSES;
        uint64_t sleep = nap ? guest_random(&state) % nap + 1 : 0;
        struct plan plan = {
            .pauses = pauses < rounds - round ? pauses : rounds - round,
            .steps = spin ? guest_random(&state) % spin : 0,
            .sleep = {(time_t)(sleep / MICROSECONDS), (long)(sleep % MICROSECONDS * 1000)},
        };

        registers_invent(&in, unit, &state);
        registers_hold(&in, &out, pause_as_planned, &plan);
        if (!registers_match(&in, &out))
            guest_exit(GUEST_FAILED, "a register changed while this thread was not running");
        round += plan.pauses;
    }
    return state;
}

/* The handler holds values of its own, across a switch. */
static void interrupt(int number)
{
    uint64_t state = seed + (uint64_t)number;
    struct registers in, out;

    registers_invent(&in, guest_widest_unit(), &state);
    registers_hold(&in, &out, registers_yield, NULL);
    if (!registers_match(&in, &out))
        guest_exit(GUEST_FAILED, "a register changed in a signal handler");
}

static void start_ticking(void)
{
    const struct timeval period = {(time_t)(tick / MICROSECONDS), (long)(tick % MICROSECONDS)};

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

int main(int argc, char **argv)
{
    (void)argc;
    GUEST_PARSE(argv, NUMBER(rounds), NUMBER(seed), NUMBER(threads), NUMBER(spin), NUMBER(nap),
                NUMBER(tick));
    if (tick)
        start_ticking();
    guest_print("canary", team_run(threads, sing));
    return 0;
}
