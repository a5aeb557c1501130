/* SPDX-License-Identifier: MIT */
/*
 * A new user's path: unpack the tarball, and type the commands of docs/embedding.md. That builds
 * the library with no flag of ours, and both examples.
 */
#include <fenv.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <vfpu/policy.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"

#define GUIDE "docs/embedding.md"
#define TURNS 300

/* Prints the guide's Nth block of a language. */
#define BLOCK(language, n) \
    "awk '/^```/ { on = /^```" language "$/ && ++seen == " #n "; next } on' " GUIDE

/* Nothing of the make that runs this test may reach the ones that it runs. */
#define AS_NEW_USER "env -i PATH=\"$PATH\" MAKEFLAGS=-j2 CFLAGS=-O0 HOME=%s "

static double sum_of_thirds(int rounding)
{
    volatile double third = 1.0 / 3, sum = 0;

    fesetround(rounding);
    for (int turn = 0; turn < TURNS; turn++)
        sum += third;
    fesetround(FE_TONEAREST);
    return sum;
}

/* What the monitor must print after a line of counts. */
static void assert_sums_follow(const char *output, const char *counts)
{
    char expected[512];

    snprintf(expected, sizeof(expected),
             "half-way: xmm0 %.17g\n%s\nthread 0: xmm0 %.17g, rax 0\nthread 1: xmm0 %.17g, rax 0\n"
             "thread 2: xmm0 0, rax %d\n",
             sum_of_thirds(FE_DOWNWARD), counts, sum_of_thirds(FE_DOWNWARD),
             sum_of_thirds(FE_UPWARD), TURNS);
    assert_contains(output, expected);
}

static void check_kernel_output(const char *output, unsigned processors)
{
    assert_contains(output, "\nok\n");
    for (unsigned i = 0; vfpu_policy_name(i); i++) {
        struct vfpu_policy policy;
        char line[32];

        snprintf(line, sizeof(line), "\n%s: ", vfpu_policy_name(i));
        assert_contains(output, line);
        ck_assert_int_eq(vfpu_policy_parse(&policy, vfpu_policy_name(i), NULL), 0);

        const char *counts = strstr(output, line), *end = strchr(counts + 1, '\n');
        size_t size = end - counts;

        ck_assert_msg(!memmem(counts, size, " 0 traps", 8) == vfpu_policy_traps(&policy) &&
                          !memmem(counts, size, " 0 injected", 11) &&
                          !memmem(counts, size, " 0 borrows", 10),
                      "%.*s", (int)size, counts);
    }
    /* Each of these happened somewhere, on each processor. */
    test_write_file(test_scratch("kernel"), output, strlen(output));
    for (unsigned second = 0; second < processors; second++)
        assert_status(test_shell("for what in forks execs %s; do grep %s second %s |"
                                 "grep -q \" [1-9][0-9]* $what\" || exit; done",
                                 processors > 1 ? "remote" : "", second ? "" : "-v",
                                 test_scratch("kernel")),
                      0);
}

static void need_qemu(void)
{
    test_need_program("qemu-system-x86_64");
}

START_TEST(the_guide_works_from_the_tarball)
{
    const char *home = test_scratch("."), *tree = test_scratch("fpuvm-" FPUVM_VERSION);
    bool has_kvm = access("/dev/kvm", R_OK | W_OK) == 0;
    struct outcome run =
        test_shell(AS_NEW_USER "make dist B=%s && tar -xf %s.tar.gz -C %s", home, home, tree, home);

    assert_status(run, 0);
    /* Every source that the whole build names is there. */
    run = test_shell(AS_NEW_USER "make -n -C %s all", home, tree);
    assert_status(run, 0);

    run = test_shell(BLOCK("sh", 1) " | %s | (cd %s && " AS_NEW_USER "sh -e)",
                     has_kvm ? "cat" : "grep -v '^./monitor'", tree, home);
    assert_status(run, 0);
    if (has_kvm && strstr(run.out, "ignores CR0.TS"))
        assert_sums_follow(run.out, "eager: 900 slices, 0 traps, 900 restores");
    else if (has_kvm)
        assert_sums_follow(run.out, "adaptive: 900 slices, 24 traps, 600 restores");
    ck_assert_str_eq(test_shell("nm -uA %s/.local/lib/libvfpu-core.a 2>&1", home).out, "");

    need_qemu();
    run = test_shell("LD_LIBRARY_PATH=%s/.local/lib tools/in-qemu sh -ec "
                     "'for policy in adaptive lazy always; do %s/my-monitor/monitor $policy; done'",
                     home, home);
    assert_status(run, 0);
    assert_sums_follow(run.out, "adaptive: 900 slices, 24 traps, 600 restores");
    assert_sums_follow(run.out, "lazy: 900 slices, 600 traps, 600 restores");
    assert_sums_follow(run.out, "always: 900 slices, 0 traps, 900 restores");

    const char *shown = test_shell(BLOCK("text", 1)).out;

    assert_contains(shown, "thread 2");
    assert_contains(run.out, shown);
    check_kernel_output(test_shell("(cd %s && " AS_NEW_USER
                                   "sh -ec \"$(cd \"$OLDPWD\" && " BLOCK("sh", 2) ")\")",
                                   tree, home)
                            .out,
                        2);
}
END_TEST

START_TEST(the_kernel_runs_on_each_kind_of_processor)
{
    static const struct {
        const char *processor, *choice;
        unsigned count;
    } kinds[] = {
        {"qemu64", "fxsave, with the x87 pointer scrub\n", 2},
        {"qemu64,vendor=GenuineIntel,+xsave,+xgetbv1,+avx", "xsave\n", 1},
        {"max", "xsave", 2},
    };

    need_qemu();

    struct outcome run = test_shell(
        "timeout 60 qemu-system-x86_64 -accel tcg,thread=single -cpu %s -smp %u -display none "
        "-no-reboot -debugcon stdio -device isa-debug-exit,iobase=0xf4 "
        "-kernel $BUILD/examples/kernel",
        kinds[_i].processor, kinds[_i].count);

    check_kernel_output(run.out, kinds[_i].count);
    assert_contains(run.out, kinds[_i].choice);
    assert_status(run, 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_guide_works_from_the_tarball);
    tcase_add_loop_test(tests, the_kernel_runs_on_each_kind_of_processor, 0, 3);
}
