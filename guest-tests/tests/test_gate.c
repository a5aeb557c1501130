/* The patch gate gives native results on code that is mixed with data, and takes few needless
 * traps. */
#include <string.h>

#include "guest-tests/mixer/programs.h"
#include "guest-tests/tests/gates.h"

START_TEST(mixed_programs_give_native_results)
{
    gates_match_mixed(_i);
}
END_TEST

START_TEST(a_string_hides_no_instruction)
{
    machine_match(BEHIND_PATCH, "$T/lookalikes tag : $T/lookalikes sum", false);
}
END_TEST

static const char *const readers[] = {"table_by_argument", "table_by_operand", "table_by_pointer"};

START_TEST(a_table_keeps_its_bytes)
{
    machine_match(BEHIND_PATCH, machine_text("$T/lookalikes %s : $G/pi 10", readers[_i]), false);
}
END_TEST

START_TEST(xgetbv_sees_its_own_state)
{
    struct run run = machine_run(
        "--gate %s --policy lazy --slice 0 $T/lookalikes in_use : $G/yield 10", machine_gate(_i));

    assert_status(run, 0);
    if (strcmp(report_string(&run, "gate"), "ts") == 0)
        ck_assert_str_eq(run.out, "hidden\n");
    else if (strcmp(run.out, "hidden\n") == 0)
        test_skip("guests have no XGETBV with ECX=1, or no AVX2");
    else
        ck_assert_str_eq(run.out, "eax & avx = 4\n");
}
END_TEST

/* With each linker, static and dynamic. It yields 1,000 times, to a guest that uses the FPU. */
START_TEST(an_integer_loop_takes_no_restores)
{
    const char *guests = machine_text("%s : $G/yield 1000", linked_program("plain", _i));
    struct run run = machine_match(BEHIND_PATCH, guests, false);

    assert_count(run, "switches", >=, 2000);
    assert_count(run, "fpu.restores", <=, 10);
}
END_TEST

START_TEST(code_in_constants_traps)
{
    struct run run = machine_match(
        BEHIND_PATCH, machine_text("%s : $G/yield 5", linked_program("constant", _i)), false);

    ck_assert_str_eq(run.out, "5f80\n");
}
END_TEST

START_TEST(both_gates_take_the_same_traps)
{
    static const struct workload workloads[] = {
        {"musl", "$T/libm-musl rounds=50", false},
        {"mawk", "mawk '{ s += sqrt($1) } NR % 100 == 0 { print s; fflush() }' $S/input", false},
    };

    if (!machine_has_ts())
        test_skip("this host ignores CR0.TS; test_system_qemu runs this test inside QEMU");
    machine_need("test-guests/libm-musl");
    test_need_program("mawk");
    gates_compare(workloads, COUNT_OF(workloads));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, both_gates_take_the_same_traps);
    if (machine_wants_few())
        return;
    tcase_add_loop_test(tests, code_in_constants_traps, CONSTANT_FIRST, CONSTANT_END);
    tcase_add_loop_test(tests, mixed_programs_give_native_results, 0, MIXED_QUICK);
    tcase_add_test(tests, a_string_hides_no_instruction);
    tcase_add_loop_test(tests, a_table_keeps_its_bytes, 0, COUNT_OF(readers));
    tcase_add_loop_test(tests, xgetbv_sees_its_own_state, 0, 2);
    tcase_add_loop_test(tests, an_integer_loop_takes_no_restores, 0, PLAIN_ALL);
}
