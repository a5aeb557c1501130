/* Clocks, CPU time and other small points of Linux, with the native run as the oracle. */
#include <stdlib.h>
#include <time.h>

#include "guest-tests/tests/machine.h"

START_TEST(clocks_behave_as_on_linux)
{
    machine_match_scenes(_i ? "--vdso off" : "--vcpus 2 --policy lazy", "$T/clocks", "");
}
END_TEST

START_TEST(the_vdso_takes_no_exit_and_no_trap)
{
    static const char command[] = "--slice 0 --policy lazy --vdso %s $G/clock %d : $G/yield 10";
    struct run none = machine_run(command, "on", 0), on = machine_run(command, "on", 1000);
    struct run off = machine_run(command, "off", 1000);

    assert_count(off, "exits.syscall", ==, report_number(&none, "exits.syscall") + 1000);
    if (machine_shell("grep -qw tsc /sys/devices/system/clocksource/*/available_clocksource")
            .status)
        test_skip("Linux does not trust this host's time-stamp counter");
    assert_count(on, "exits.syscall", ==, report_number(&none, "exits.syscall"));
    assert_count(on, "exits.fpu_trap", ==, report_number(&none, "exits.fpu_trap"));
    assert_count(on, "fpu.assumed_traps", ==, 0);
}
END_TEST

START_TEST(the_guests_clock_is_the_hosts)
{
    struct timespec before, after;

    clock_gettime(CLOCK_REALTIME, &before);

    struct run run = machine_run("date +%%s%%N");
    long long seen = strtoll(run.out, NULL, 10);

    clock_gettime(CLOCK_REALTIME, &after);
    ck_assert_int_gt(seen, before.tv_sec * 1000000000LL + before.tv_nsec);
    ck_assert_int_lt(seen, after.tv_sec * 1000000000LL + after.tv_nsec);
}
END_TEST

START_TEST(a_stopped_monitor_costs_its_guests_no_cpu_time)
{
    struct run run =
        machine_shell(": >$S/lines; " RUN " $T/clocks outlasting_a_stop >>$S/lines & P=$!;"
                      "while ! [ -s $S/lines ] && kill -0 $P; do sleep 0.02; done;"
                      "sleep 0.1; kill -STOP $P; sleep 0.6; kill -CONT $P; wait $P; cat $S/lines");

    assert_contains(run.out, "/ 2 = 1\n");
}
END_TEST

START_TEST(small_points_are_as_on_linux)
{
    machine_match_scenes(_i ? "--dir $S:rw --policy lazy" : "--dir $S:rw", "$T/details", "$S");
}
END_TEST

START_TEST(the_least_signal_stack_is_enough_with_few_features)
{
    if (!machine_narrows())
        test_skip("this host does not enforce --features");
    machine_match("--features sse", "$T/details the_auxiliary_vector", false);
}
END_TEST

START_TEST(an_unsupported_command_is_listed_by_name)
{
    struct run run = machine_shell("$FPUVM run $T/details unsupported_commands");

    assert_contains(run.err, "madvise(MADV_REMOVE)");
    assert_contains(run.err, "clone(CLONE_NEWNS)");
    assert_contains(run.err, "futex(FUTEX_UNLOCK_PI)");
    assert_contains(run.err, "prctl(PR_SET_PDEATHSIG)");
    assert_contains(run.err, "socket(AF_UNIX)");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, clocks_behave_as_on_linux, 0, 2);
    tcase_add_test(tests, the_vdso_takes_no_exit_and_no_trap);
    tcase_add_test(tests, the_guests_clock_is_the_hosts);
    tcase_add_test(tests, a_stopped_monitor_costs_its_guests_no_cpu_time);
    tcase_add_loop_test(tests, small_points_are_as_on_linux, 0, 2);
    tcase_add_test(tests, the_least_signal_stack_is_enough_with_few_features);
    tcase_add_test(tests, an_unsupported_command_is_listed_by_name);
}
