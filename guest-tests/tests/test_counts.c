/* With no timer, counts follow from the rules in docs/policies.md. These are worked out by hand. */
#include "guest-tests/tests/machine.h"

/* Two guests that use the FPU in each of their 1,001 slices. The last of each needs no save. */
#define USERS "$G/yield 1000 : $G/yield 1000"
/* One such guest, and one that never uses the FPU. */
#define MIXED "$G/yield 1000 : $G/getpid 1000 0"
/* 301 slices, of which the first 10 use the FPU, beside a guest that never does. */
#define STOPS "$G/phases 300 10 290 : $G/getpid 300 0"

static const struct {
    const char *policy, *guests;
    int switches, traps, saves, restores, preloads, owner_hits;
} rows[] = {
    {"always", USERS, 2001, 0, 2000, 2002, 2002, 0},
    {"eager", USERS, 2001, 0, 2000, 2002, 2002, 0},
    {"semi-lazy", USERS, 2001, 2002, 2000, 2002, 0, 0},
    {"lazy", USERS, 2001, 2002, 2000, 2002, 0, 0},
    /* Each guest begins four periods of 256 slices, and takes 6 traps in each. */
    {"sleazy", USERS, 2001, 48, 2000, 2002, 1954, 0},
    {"adaptive", USERS, 2001, 48, 2000, 2002, 1954, 0},
    /* Sixteen periods of 64, with 3 traps in each. */
    {"adaptive:threshold=2:period=64", USERS, 2001, 96, 2000, 2002, 1906, 0},
    /* The counter wraps after the 256th slice, so the 257th traps. */
    {"adaptive", "-n 2 $G/yield 255", 511, 12, 510, 512, 500, 0},
    {"adaptive", "-n 2 $G/yield 256", 513, 14, 512, 514, 500, 0},

    {"eager", MIXED, 2001, 0, 2000, 2002, 2002, 0},
    {"semi-lazy", MIXED, 2001, 1001, 1000, 1001, 0, 0},
    {"sleazy", MIXED, 2001, 24, 1000, 1001, 977, 0},
    /* Nothing else wants the registers. */
    {"lazy", MIXED, 2001, 1, 0, 1, 0, 1000},
    {"adaptive", MIXED, 2001, 1, 0, 1, 0, 1000},

    {"semi-lazy", STOPS, 601, 10, 10, 10, 0, 0},
    /* Preloading goes on until the wrap, long after use has stopped. */
    {"sleazy", STOPS, 601, 6, 256, 256, 250, 0},

    /* A yield with nothing else to run is no switch, but it is an exit. */
    {"eager", "$G/yield 100", 0, 0, 0, 1, 1, 0},
    {"semi-lazy", "$G/yield 100", 0, 1, 0, 1, 0, 0},
};

START_TEST(counts_follow_the_rules)
{
    const char *gate = machine_gate(_i);

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct run run =
            machine_run("--slice 0 --gate %s --policy %s %s", gate, rows[i].policy, rows[i].guests);

        assert_status(run, 0);
        assert_count(run, "switches", ==, rows[i].switches);
        assert_count(run, "exits.fpu_trap", ==, rows[i].traps);
        assert_count(run, "exits.preempt", ==, 0);
        assert_count(run, "fpu.saves", ==, rows[i].saves);
        assert_count(run, "fpu.restores", ==, rows[i].restores);
        assert_count(run, "fpu.preloads", ==, rows[i].preloads);
        assert_count(run, "fpu.owner_hits", ==, rows[i].owner_hits);
        if (rows[i].traps)
            ck_assert_str_eq(report_string(&run, "gate"), gate);
    }
}
END_TEST

START_TEST(always_moves_state_at_every_exit)
{
    struct run run = machine_run("--slice 0 --policy always $G/getpid rounds=10 calls=9");

    /* 90 getpid, 10 yields, a write and the exit. */
    assert_count(run, "exits.syscall", ==, 102);
    assert_count(run, "guests.0.syscalls.getpid", ==, 90);
    assert_count(run, "fpu.restores", ==, 102);
    assert_count(run, "fpu.saves", ==, 101);
}
END_TEST

START_TEST(exactly_the_fpu_instructions_trap)
{
    const char *gate = machine_gate(_i);
    bool all = !test_is_inside("qemu") || strcmp(gate, "ts") != 0;
    struct run run = machine_match(machine_text("--slice 0 --policy semi-lazy --gate %s", gate),
                                   machine_text("$T/first-use %d : $G/yield 40", all), false);

    assert_count(run, "guests.0.exits.fpu_trap", ==, strtol(strchr(run.out, ' '), NULL, 16));
}
END_TEST

START_TEST(the_report_counts_real_ioctls)
{
    struct shim shim = {.action = SHIM_WATCH};
    struct run run = machine_run_shimmed(
        &shim, "--slice 0 --policy %s $G/yield 300 : $G/bursts 300 : $G/getpid 300 2",
        machine_policies[_i]);

    assert_status(run, 0);
    assert_count(run, "exits.total", ==, shim.entries - report_number(&run, "scan_exits"));
    assert_count(run, "fpu.saves", ==, shim.gets - report_number(&run, "fpu.reads"));
    /* Set-up clears the vCPU's registers, once. */
    assert_count(run, "fpu.restores", ==, shim.sets - 1 - report_number(&run, "fpu.writes"));
    /* An ordinary exit costs one ioctl, so only set-up is left. */
    ck_assert_uint_lt(shim.other_ioctls, 30);
}
END_TEST

START_TEST(a_lone_guest_takes_no_timer_exits)
{
    struct run run = machine_match("--slice 200us", "$G/spin 10000000", false);

    assert_count(run, "exits.preempt", ==, 0);
}
END_TEST

START_TEST(auto_repeats_when_its_costs_are_given)
{
    const char *words = machine_text("--slice 0 --policy %s $G/yield 300 : $G/bursts 300 20",
                                     machine_policies[AUTO]);
    struct run first = machine_run("%s", words), second = machine_run("%s", words);

    assert_status(first, 0);
    ck_assert(json_equal(report_at(&first, "exits"), report_at(&second, "exits")));
    ck_assert(json_equal(report_at(&first, "fpu"), report_at(&second, "fpu")));
}
END_TEST

void add_tests(TCase *tests)
{
    if (machine_wants_few()) {
        tcase_add_loop_test(tests, counts_follow_the_rules, 0, 1);
        tcase_add_loop_test(tests, exactly_the_fpu_instructions_trap, 0, 2);
        return;
    }
    tcase_add_loop_test(tests, counts_follow_the_rules, 0, 2);
    tcase_add_test(tests, always_moves_state_at_every_exit);
    tcase_add_loop_test(tests, exactly_the_fpu_instructions_trap, 0, 2);
    tcase_add_loop_test(tests, the_report_counts_real_ioctls, 0, POLICIES);
    tcase_add_test(tests, a_lone_guest_takes_no_timer_exits);
    tcase_add_test(tests, auto_repeats_when_its_costs_are_given);
}
