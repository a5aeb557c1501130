/* The canary fails when saving or the gate is broken. Otherwise its silence would prove nothing. */
#include <cpuid.h>

#include "guest-tests/tests/machine.h"

#define CANARIES "--slice 0 --policy lazy $G/canary 100 1 : $G/canary 100 2"

/* By this entry, both canaries have left libc's start-up code. */
enum {
    UNDER_WAY = 100,
    XSAVE_LEAF = 0xd
};

/* Runs `words` unharmed, to learn which vCPU is the guests', and then with `orders`. */
static struct run run_twice(struct shim *orders, const char *words)
{
    struct shim watch = {.action = SHIM_WATCH};
    struct run run = machine_run_shimmed(&watch, "%s", words);

    assert_status(run, 0);
    orders->vcpu = watch.vcpus;
    return machine_run_shimmed(orders, "%s", words);
}

static const enum shim_action breakages[] = {SHIM_DROP_SAVE, SHIM_DROP_RESTORE, SHIM_OPEN_GATE};

START_TEST(the_canary_notices)
{
    struct run run = run_twice(&(struct shim){.action = breakages[_i], .at = UNDER_WAY}, CANARIES);

    ck_assert_int_ne(run.status, 0);
    assert_contains(run.err, "wrong bits");
}
END_TEST

static const struct {
    unsigned component, byte, bit;
    const char *complaint;
} bits[] = {
    {0, 1, 2, "x87 control"},
    {0, 3, 0, "x87 status"},
    {0, 32 + 7 * 16, 0, "x87 register 7"},
    {0, 25, 5, "MXCSR"},
    {0, 160 + 15 * 16 + 15, 7, "vector register 15, word 1"},
    {2, 255, 7, "vector register 15, word 3"},
    {5, 63, 7, "mask register 7"},
    {6, 511, 7, "vector register 15, word 7"},
    {7, 1023, 7, "vector register 31, word 7"},
};

START_TEST(one_wrong_bit_is_enough)
{
    unsigned size, offset = 0, unused;

    if (bits[_i].component) {
        const char *unit = bits[_i].component > 2 ? "avx512" : "avx2";

        if (machine_shell("$G/matrix %s 1", unit).status)
            test_skip("this processor has no %s", unit);
        __cpuid_count(XSAVE_LEAF, bits[_i].component, size, offset, unused, unused);
        ck_assert_uint_lt(bits[_i].byte, size);
    }

    struct shim flip = {.action = SHIM_FLIP_BIT, .at = UNDER_WAY};

    flip.bit = (offset + bits[_i].byte) * 8 + bits[_i].bit;

    struct run run = run_twice(&flip, CANARIES);

    assert_status(run, 1);
    assert_contains(run.err, bits[_i].complaint);
}
END_TEST

#define MARKS "--slice 0 $T/mark 1 : $T/mark 2 10 : $G/getpid 30"

START_TEST(isolated_guests_never_run_on_foreign_values)
{
    struct shim shim = {.action = SHIM_READ_MARKS};
    struct run run =
        run_twice(&shim, machine_text("--isolate --policy %s " MARKS, machine_policies[_i]));

    assert_status(run, 0);
    ck_assert_uint_gt(shim.own_marks, 0);
    ck_assert_uint_eq(shim.foreign_marks, 0);
}
END_TEST

START_TEST(lazy_guests_otherwise_do)
{
    struct shim shim = {.action = SHIM_READ_MARKS};

    run_twice(&shim, "--policy lazy " MARKS);
    ck_assert_uint_gt(shim.foreign_marks, 0);
}
END_TEST

START_TEST(a_gate_that_does_not_trap_is_refused)
{
    struct shim deaf = {.action = SHIM_IGNORE_TS};
    struct run run = machine_run_shimmed(&deaf, "--gate ts " CANARIES);

    machine_assert_message(&run, STATUS_FAILURE, "CR0.TS");
    ck_assert_str_eq(run.out, "");

    run = machine_run_shimmed(&deaf, "--policy lazy -n 2 $G/yield 10");
    assert_status(run, 0);
    ck_assert_str_eq(report_string(&run, "gate"), "patch");
    assert_count(run, "exits.fpu_trap", >=, 22);
}
END_TEST

void add_tests(TCase *tests)
{
    if (machine_wants_few()) {
        tcase_add_loop_test(tests, the_canary_notices, 0, COUNT_OF(breakages));
        return;
    }
    tcase_add_loop_test(tests, the_canary_notices, 0, COUNT_OF(breakages));
    tcase_add_loop_test(tests, one_wrong_bit_is_enough, 0, COUNT_OF(bits));
    tcase_add_loop_test(tests, isolated_guests_never_run_on_foreign_values, 0, POLICIES);
    tcase_add_test(tests, lazy_guests_otherwise_do);
    tcase_add_test(tests, a_gate_that_does_not_trap_is_refused);
}
