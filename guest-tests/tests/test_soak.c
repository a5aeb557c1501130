/*
 * Canaries on 2 vCPUs with short random slices: static and dynamic ones, one under a timer's
 * signals and one that forks and execs. `make soak` asks for a million switches.
 */
#include <stdio.h>
#include <stdlib.h>

#include "guest-tests/tests/machine.h"

enum {
    CANARIES = 4,
    ROUNDS_A_FORK = 16,
    CONTEXTS = 10,
    BRIEF_SWITCHES = 12000,
    TRIES = 3,
    PEAK_GROWTH_KIB = 1024, /* Linux counts the peak roughly, and files' pages with it */
    KEPT_GROWTH_KIB = 256,  /* a longer run meets more pages of code, and more trap sites */
    /* The arena of page tables that is in use, and the report's rows for processes. */
    FORKS_GROWTH_KIB = 3072
};

/* The canaries spin for random times, so some slices end at a yield and some at the timer. */
static const char *const policies[] = {"lazy", "adaptive:threshold=2:period=16", "auto"};

/* So that the other policies' memory can be held to the closer bound. */
static bool has_forks(const char *policy)
{
    return policy == policies[0];
}

struct usage {
    long switches;
    long peak; /* the most KiB that the monitor had */
    long kept; /* its anonymous KiB once the canaries had ended */
};

static long figure_after(const struct run *run, const char *label)
{
    assert_contains(run->out, label);
    return strtol(strstr(run->out, label) + strlen(label), NULL, 10);
}

/* Each canary ends with one line. A last guest sleeps, to keep the monitor there to be measured. */
static struct usage soak(const char *policy, long switches, int seed)
{
    long rounds = switches / CONTEXTS * 9 / 8 + 1; /* some yields find no other thread */
    struct run run = machine_shell(
        ": >$S/lines; ASAN_OPTIONS=quarantine_size_mb=0:thread_local_quarantine_size_kb=0 " RUN
        " --vcpus 2 --slice 200us --affinity %s --policy %s $G/canary %ld %d 4 spin=600000 : "
        "$G/canary %ld %d 3 nap=200 tick=3000 : $T/canary-dynamic %ld %d 3 : $T/heirs %ld %d : "
        "$G/canary 1 nap=1000000000000000 "
        ">>$S/lines 2>&1 & P=$!;"
        "while [ $(wc -l <$S/lines) -lt %d ] && kill -0 $P; do sleep 0.1; done;"
        "cat /proc/$P/status /proc/$P/smaps_rollup; kill $P; wait $P; cat $S/lines >&2",
        seed % 2 ? "off" : "on", policy, rounds, seed, rounds, seed + 1, rounds, seed + 2,
        has_forks(policy) ? rounds / ROUNDS_A_FORK : 0, seed + 3, CANARIES);

    for (int i = 0; i < CANARIES; i++)
        ck_assert_msg(report_number(&run, machine_text("guests.%d.exit_code", i)) == 0, "%.1500s",
                      run.err);
    assert_count(run, "exits.preempt", >, 0);

    struct usage usage = {report_number(&run, "switches"), figure_after(&run, "VmHWM:"),
                          figure_after(&run, "Anonymous:")};

    if (getenv("FPUVM_SOAK_SWITCHES"))
        printf("%s: %ld switches, %lld preemptions, %lld remote flushes, %ld KiB at most, "
               "%ld KiB at the end\n",
               policy, usage.switches, report_number(&run, "exits.preempt"),
               report_number(&run, "fpu.remote_flushes"), usage.peak, usage.kept);
    return usage;
}

START_TEST(no_wrong_bit_and_flat_memory)
{
    const char *asked = getenv("FPUVM_SOAK_SWITCHES");
    long brief = machine_is_emulated() ? BRIEF_SWITCHES / 4 : BRIEF_SWITCHES;
    long switches = (asked ? strtol(asked, NULL, 10) : brief) / (long)COUNT_OF(policies) + 1;
    long room = has_forks(policies[_i]) ? FORKS_GROWTH_KIB : 0;
    int excesses = 0;

    /* Which vCPU's thread first meets each page of code moves the figures. A leak shows each time.
     */
    for (long done = 0, seed = _i + 1; done < switches; seed += CANARIES) {
        struct usage tenth = soak(policies[_i], switches / 10, (int)seed);
        struct usage whole = soak(policies[_i], switches, (int)seed);

        if (whole.peak <= tenth.peak + PEAK_GROWTH_KIB + room &&
            whole.kept <= tenth.kept + KEPT_GROWTH_KIB + room)
            done += whole.switches;
        else
            ck_assert_msg(++excesses < TRIES, "the peak grew by %ld KiB, and what is kept by %ld",
                          whole.peak - tenth.peak, whole.kept - tenth.kept);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, no_wrong_bit_and_flat_memory, 0, COUNT_OF(policies));
}
