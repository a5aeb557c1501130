/* Real programs print their native output, bit for bit, while they share a vCPU. */
#include "guest-tests/tests/machine.h"

static const char *const slices[] = {"0", "200us"};

static const char *options(int number)
{
    return machine_text("--policy %s --slice %s", machine_policies[number % POLICIES],
                        slices[number / POLICIES]);
}

static void assert_it_was_a_test(const struct run *run, int number)
{
    int policy = number % POLICIES;

    if (policy == ALWAYS || policy == EAGER)
        assert_count(*run, "exits.fpu_trap", ==, 0);
    else if (policy != AUTO)
        assert_count(*run, "exits.fpu_trap", >, 0);
    if (number / POLICIES)
        assert_count(*run, "exits.preempt", >, 0);
    else
        assert_count(*run, "exits.preempt", ==, 0);
}

/* The emulator is some fifty times slower at arithmetic, and its slices are as long. */
static int scaled(int work)
{
    return machine_is_emulated() ? work / 50 : work;
}

START_TEST(busybox_and_libm)
{
    machine_need("debian/busybox");
    machine_shell("awk 'BEGIN { for (i = 1; i < %d; i++) print i * 7919 %% 10007 / 7 }' >$S/input",
                  scaled(5000));

    /* The redirection serves both runs: standard input belongs to the first guest. */
    const char *guests = machine_text(
        "$BUSYBOX %s <$S/input : "
        "$BUSYBOX awk 'BEGIN { for (i = 1; i < %d; i++) s += sin(i) / i; printf \"%%.17g\\n\", s "
        "}' : "
        "$G/libm up 5 %d : $G/libm down 5 %d : $G/libm zero 5 %d : $G/libm nearest 5 %d",
        _i % 2 ? "sort -g" : "sha256sum", scaled(20000), scaled(2000), scaled(2000), scaled(2000),
        scaled(2000));
    struct run run = machine_match(options(_i), guests, false);

    assert_it_was_a_test(&run, _i);
}
END_TEST

START_TEST(the_bundled_guests)
{
    /* Natively and as a guest, a matrix product that the processor cannot run exits with 77. */
    const char *guests = machine_text(
        "$G/canary 40 1 spin=%d : $G/canary 40 2 : $G/pi 20 %d : $G/nbody 20 %d : "
        "$G/matrix x87 20 : $G/matrix sse 20 : $G/matrix avx2 20 %d : $G/matrix avx512 20 %d : "
        "$G/bursts 40 30 : $G/phases 40 7 5 : $G/getpid 40 : $G/touch 1 : $G/empty",
        scaled(2000000), scaled(100000), scaled(500), scaled(200), scaled(200));
    struct run run = machine_match(options(_i), guests, false);

    assert_it_was_a_test(&run, _i);
    assert_count(run, "guests.0.exit_code", ==, 0);
}
END_TEST

START_TEST(the_patch_gate_where_ts_is_the_default)
{
    struct run run = machine_match(
        machine_text("--policy lazy --slice 200us --gate %s", machine_gate(1)),
        machine_text("$G/canary 40 1 spin=%d : $G/canary 40 2", scaled(20000000)), false);

    assert_it_was_a_test(&run, POLICIES + LAZY);
}
END_TEST

static const char *const languages[] = {"libm-pie", "libm-musl", "canary-musl", "openmp",
                                        "cxx",      "fortran",   "rust"};

START_TEST(other_languages_and_libraries)
{
    machine_need(machine_text("test-guests/%s", languages[_i]));

    const char *guests = machine_text("$T/%s : $G/canary 50 spin=500000", languages[_i]);
    struct run run = machine_match("--policy lazy --slice 200us", guests, false);

    assert_status(run, 0);
    assert_it_was_a_test(&run, POLICIES + LAZY);
    machine_match("--vcpus 2 --policy auto", guests, false);
}
END_TEST

START_TEST(features_narrow_what_a_guest_sees)
{
    if (!machine_narrows())
        test_skip("this host does not enforce --features; test_hosts checks the refusal");

    struct run run = machine_run("--features sse $G/matrix avx2 : -n 2 $G/canary 50");

    assert_count(run, "guests.0.exit_code", ==, 77);
    assert_count(run, "guests.1.exit_code", ==, 0);
    assert_count(run, "guests.2.exit_code", ==, 0);
    if (machine_shell("$G/matrix avx2 1").status)
        test_skip("this processor has no AVX2");
    run = machine_run("--features avx2 $G/matrix avx512 : $G/matrix avx2 5");
    assert_count(run, "guests.0.exit_code", ==, 77);
    assert_count(run, "guests.1.exit_code", ==, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    if (machine_wants_few()) {
        tcase_add_loop_test(tests, busybox_and_libm, POLICIES + LAZY, POLICIES + SLEAZY + 1);
        tcase_add_loop_test(tests, the_bundled_guests, POLICIES + ADAPTIVE,
                            POLICIES + ADAPTIVE + 1);
        tcase_add_test(tests, the_patch_gate_where_ts_is_the_default);
        return;
    }
    tcase_add_loop_test(tests, busybox_and_libm, 0, POLICIES * COUNT_OF(slices));
    tcase_add_loop_test(tests, the_bundled_guests, 0, POLICIES * COUNT_OF(slices));
    tcase_add_test(tests, the_patch_gate_where_ts_is_the_default);
    tcase_add_loop_test(tests, other_languages_and_libraries, 0, COUNT_OF(languages));
    tcase_add_test(tests, features_narrow_what_a_guest_sees);
}
