/* Other tests again, on the kinds of host that this one may not be. */
#include "guest-tests/tests/machine.h"

#define END_TO_END(words) " \"$BUILD/guest-tests/tests/test_" words "\""

static void assert_passed(const char *where, struct outcome outcome)
{
    if (outcome.status)
        test_show(where, outcome.out);
    assert_status(outcome, 0);
}

/* QEMU has a native ring 0, PKRU, and a CR0.TS that leaks. */
START_TEST(on_hardware_kvm)
{
    machine_need_qemu();
    assert_passed("in QEMU", test_shell("tools/in-qemu tools/run-tests" END_TO_END(
                                 "hosts") " $BUILD/vcpu/tests/test_route"
                                          " $BUILD/tools/tests/test_doctor"));
}
END_TEST

START_TEST(on_a_host_that_ignores_cpuid_and_xcr0)
{
    test_need_kvm();
    /* clang-format off */
    assert_passed("on a wide host", test_shell(
        "FPUVM_SHIM_WIDE=1 LD_PRELOAD=$(realpath $BUILD/guest-tests/shim.so) tools/run-tests"
        END_TO_END("hosts")
        END_TO_END("signals sigreturn_honours_edits_and_refuses_damage")
        END_TO_END("programs features_narrow_what_a_guest_sees")
        END_TO_END("system_compare failures_have_a_message_and_a_status")));
    /* clang-format on */
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, on_hardware_kvm);
    tcase_add_test(tests, on_a_host_that_ignores_cpuid_and_xcr0);
}
