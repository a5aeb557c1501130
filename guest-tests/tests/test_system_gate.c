/* The two gates, side by side. test_slow_gate has more programs. */
#include "guest-tests/tests/gates.h"

START_TEST(both_gates_take_the_same_traps)
{
    const struct workload workloads[] = {
        {"musl", "$T/libm-musl rounds=100", false},
        {"mawk", "mawk '{ s += sqrt($1) } NR % 50 == 0 { print s; fflush() }' $S/input", false},
    };

    machine_need("test-guests/libm-musl");
    test_need_program("mawk");
    gates_compare(workloads, COUNT_OF(workloads));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, both_gates_take_the_same_traps);
}
