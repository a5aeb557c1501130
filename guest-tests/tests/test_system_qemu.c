/* tools/in-qemu, and through it the ts gate on kvm_amd, which some hosts cannot test otherwise. */
#include <stdlib.h>
#include <unistd.h>

#include "guest-tests/tests/machine.h"

START_TEST(streams_status_and_files_pass_through)
{
    machine_need_qemu();

    struct outcome outcome = test_shell(
        "export FPUVM=$(realpath $FPUVM) G=$(realpath $BUILD/guests) FPUVM_DEBIAN=$(realpath "
        "$FPUVM_DEBIAN);"
        "cd guest-tests; echo input | tools=../tools ../tools/in-qemu sh -c '"
        "cat; echo \"$1\" $(nproc) >/dev/stdout; ls $tools/deps; echo error >&2;"
        "$FPUVM run --quiet --report /dev/stdout --policy lazy $G/yield 1; exit 7' sh \"it's\"");
    const char *lines = "input\nit's 2\n../tools/deps\n";
    struct run run = {.command = "in-qemu", .err = outcome.err};

    assert_status(outcome, 7);
    ck_assert_str_eq(outcome.err, "error\n");
    ck_assert_msg(!strncmp(outcome.out, lines, strlen(lines)), "%.500s", outcome.out);
    run.report = json_loads(outcome.out + strlen(lines), 0, NULL);
    ck_assert_str_eq(report_string(&run, "gate"), "ts");
    json_decref(run.report);
}
END_TEST

/* tests.mk lists the programs, which use the host's own gate. The test above shows that it is ts.
 */
START_TEST(the_ts_gate)
{
    machine_need_qemu();

    struct outcome outcome = test_shell(
        "FPUVM_TEST_FEW=1 tools/in-qemu tools/run-tests $(cat $BUILD/guest-tests/in-qemu.list)");

    if (outcome.status)
        test_show("in QEMU", outcome.out);
    assert_status(outcome, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, streams_status_and_files_pass_through);
    tcase_add_test(tests, the_ts_gate);
}
