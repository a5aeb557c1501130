/* Memory that is given back is used again, and memory that is not touched costs nothing. */
#include <signal.h>
#include <stdlib.h>

#include "guest-tests/tests/machine.h"

START_TEST(memory_behaves_as_on_linux)
{
    machine_match_scenes("--policy lazy", "$T/reuse", "");
}
END_TEST

START_TEST(what_is_not_touched_is_not_paid_for)
{
    struct run run = machine_shell(
        ": >$S/lines; " RUN " --timeout 100s --env LINGER=1 $T/reuse %s >>$S/lines & P=$!;"
        "while ! grep -q lingering $S/lines && kill -0 $P; do sleep 0.02; done;"
        "sed -n 's/^VmHWM://p' /proc/$P/status; kill $P; wait",
        _i ? "one_byte_of_each_block" : "growing_an_untouched_block");
    long kib = strtol(run.out, NULL, 10);

    ck_assert_int_gt(kib, 0);
    ck_assert_int_lt(kib, 100 << 10);
}
END_TEST

START_TEST(a_reservation_is_charged_as_it_is_touched)
{
    struct run run = machine_run("--memory 32M $T/reuse filling_a_reservation : $G/pi 5");

    machine_assert_message(&run, 128 + SIGKILL, "more memory than --memory allows");
    assert_count(run, "guests.1.exit_code", ==, 0);
    run = machine_run("--memory 128M $T/reuse filling_a_reservation");
    assert_status(run, 0);
    assert_count(run, "exits.fault", <, 30);
}
END_TEST

START_TEST(the_stack_can_be_made_larger)
{
    struct run run = machine_run("$T/reuse a_deep_stack");

    machine_assert_message(&run, 128 + SIGSEGV, "stack overflow");
    run = machine_run("--stack 64M $T/reuse a_deep_stack");
    assert_status(run, 0);
    ck_assert_str_eq(run.out, "descend(40) = 40\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, memory_behaves_as_on_linux);
    tcase_add_loop_test(tests, what_is_not_touched_is_not_paid_for, 0, 2);
    tcase_add_test(tests, a_reservation_is_charged_as_it_is_touched);
    tcase_add_test(tests, the_stack_can_be_made_larger);
}
