/* The benchmarks that need KVM run, and report what they promise. Their figures are not judged. */
#include <unistd.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"

static const char *const rows[][2] = {
    {"switch", "switch,switch,a KVM vCPU each,"},
    {"guest", "guest,in registers,timer exits,0,"},
    {"start", "start,empty glibc program,\"fpuvm, eager\","},
    {"peers", "peers,an empty program,fpuvm run,"},
    {"processes", "processes,a small static program,\"fork, exit and wait\","},
    {"scale", "scale,futex ping-pong,affinity on,"},
};

START_TEST(a_quick_run_reports)
{
    test_need_kvm();

    struct outcome outcome = test_shell("$FPUVM bench --quick --format csv %s", rows[_i][0]);

    assert_status(outcome, 0);
    assert_contains(outcome.out, rows[_i][1]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_quick_run_reports, 0, COUNT_OF(rows));
}
