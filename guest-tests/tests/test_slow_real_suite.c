/* The suite's installed programs run soundly, and show why they need the FPU. */
#include "guest-tests/tests/machine.h"

static const char *const workloads[][2] = {
    {"interpreter", "python3"}, {"pipeline", "gzip"},       {"build", "gcc"},
    {"database", "sqlite3"},    {"hackbench", "hackbench"},
};

START_TEST(a_real_workload_gets_an_answer)
{
    test_need_program(workloads[_i][1]);

    struct run run = machine_shell(
        "$FPUVM compare --runs 1 --policy lazy --format json --workload %s", workloads[_i][0]);

    assert_status(run, 0);
    run.report = json_loads(run.out, 0, NULL);
    ck_assert_msg(*report_string(&run, "workloads.0.advice"), "%s", run.err);
    assert_count(run, "workloads.0.census.guests.0.fpu_slices", >, 0);
    ck_assert_str_ne(report_string(&run, "workloads.0.census.guests.0.trap_sites.0.file"), "");
    json_decref(run.report);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_real_workload_gets_an_answer, 0, COUNT_OF(workloads));
}
