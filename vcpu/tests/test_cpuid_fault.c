/* CPUID faulting must not keep the monitor from running CPUID, nor hide a real fault. */
#include <signal.h>
#include <sys/wait.h>

#include "vcpu/kvm/cpuid_fault.h"
#include "vcpu/tests/unit.h"
#include "vcpu/x86.h"

static void begin(void)
{
    /* A sanitizer's handler would turn the signal into a status. */
    signal(SIGSEGV, SIG_DFL);
    if (!cpuid_fault_begin())
        test_skip("this processor has no CPUID faulting");
}

START_TEST(cpuid_still_works)
{
    uint32_t before = x86_cpuid(LEAF_VENDOR, 0).ebx;

    for (int i = 0; i < 2; i++) {
        ck_assert(i ? cpuid_fault_begin() : (begin(), true));
        ck_assert_uint_eq(x86_cpuid(LEAF_VENDOR, 0).ebx, before);
    }
}
END_TEST

START_TEST(another_fault_still_ends_the_process)
{
    int status = 0;

    begin();
    if (fork() == 0) {
        if (_i)
            raise(SIGSEGV);
        else
            __asm__ volatile("hlt");
        _exit(0);
    }
    wait(&status);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, cpuid_still_works);
    tcase_add_loop_test(tests, another_fault_still_ends_the_process, 0, 2);
}
