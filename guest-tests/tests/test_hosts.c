/* Hosts differ in their routes, in what they let guests reach, and in their limits. */
#include <signal.h>

#include "guest-tests/tests/machine.h"

/* Uses the FPU in every slice, so that its neighbour's gate is closed. */
#define RIVAL "$G/canary 200 7"

static const char *const route_scenes[] = {"ports", "invalid_bytes", "single_steps", "segments"};

START_TEST(faults_strike_where_they_do_natively)
{
    const char *guests = machine_text("$T/routes %s : " RIVAL, route_scenes[_i / 3]);

    machine_match(_i % 3
                      ? machine_text("--slice 0 --policy lazy --gate %s", machine_gate(_i % 3 - 1))
                      : "--slice 0 --policy eager",
                  guests, false);
}
END_TEST

START_TEST(no_breakpoint_is_lost_to_preemption)
{
    struct run run = machine_run("--slice 200us --policy eager -n 2 $T/routes breakpoints");

    ck_assert_str_eq(run.out, "count = 2000\ncount = 2000\n");
    assert_count(run, "exits.preempt", >, 0);
}
END_TEST

START_TEST(more_switches_and_traps_write_no_special_registers)
{
    struct shim shims[2] = {0};
    struct run run = machine_run("$G/empty");

    if (strcmp(report_string(&run, "host.route"), "ring0") != 0)
        test_skip("ring 0 is emulated here, so the monitor itself must write CR3");
    for (int i = 0; i < 2; i++) {
        run = machine_run_shimmed(&shims[i], "--slice 0 --policy lazy --gate %s -n 2 $G/yield %d",
                                  machine_gate(_i), 10 + 100 * i);
        assert_count(run, "exits.fpu_trap", >, 200 * i);
        assert_count(run, "exits.preempt", >=, shims[i].sregs_writes - 1);
    }
    ck_assert_uint_eq(shims[0].other_ioctls, shims[1].other_ioctls);
}
END_TEST

START_TEST(one_vm_is_made_and_no_signal_can_hit_its_first_run)
{
    struct shim shim = {0};

    assert_status(machine_run_shimmed(&shim, "--policy auto $G/yield 1"), 0);
    ck_assert_uint_eq(shim.vms, 1);
    ck_assert_uint_eq(shim.first_runs, 1);
    ck_assert_uint_eq(shim.unsafe_first_runs, 0);
}
END_TEST

START_TEST(saves_restores_and_emms_wait_for_their_own_state)
{
    struct run run =
        machine_match(machine_text("--slice 0 --policy lazy --gate %s", machine_gate(_i)),
                      "$T/state save_and_restore : " RIVAL " : $T/state empty_mmx", false);

    assert_count(run, "guests.0.exits.fpu_trap", >, 30);
    if (!strcmp(report_string(&run, "gate"), "ts")) {
        assert_count(run, "scan_exits", ==, 0);
        assert_count(run, "fpu.assumed_traps", ==, 0);
    }
}
END_TEST

START_TEST(xgetbv1_is_hidden_under_ts)
{
    if (!machine_has_ts())
        test_skip("this host ignores CR0.TS");
    ck_assert_str_eq(machine_run("--gate ts $T/state xgetbv1_offered").out, "0\n");
    ck_assert_str_eq(machine_run("--gate patch $T/state xgetbv1_offered").out,
                     machine_shell("$T/state xgetbv1_offered").out);
}
END_TEST

START_TEST(a_narrowing_holds_or_is_refused)
{
    struct shim shim = {.wide = _i};
    struct run run = machine_run("$G/empty");

    if (!strcmp(report_string(&run, "host.features"), "sse"))
        test_skip("this host has nothing to narrow");
    run = machine_run_shimmed(
        &shim, "--slice 0 --features sse $T/state avx_across_signal : $T/state xcr0");
    if (_i || !machine_narrows()) {
        machine_assert_message(&run, STATUS_FAILURE, "--features sse: this host's KVM does not");
        ck_assert_str_eq(run.out, "");
    } else {
        ck_assert_str_eq(run.out, "ymm7 1 2 3 4\n3\n");
    }
}
END_TEST

static struct run run_wide(const char *policy, const char *guests)
{
    return machine_run_shimmed(&(struct shim){.wide = true}, "--slice 0 --policy %s %s", policy,
                               guests);
}

START_TEST(a_wide_host_keeps_and_reports_all_that_guests_get)
{
    struct run run =
        run_wide(_i ? "lazy" : "eager",
                 "$T/state avx_across_signal : $T/state xcr0 : $T/frames read_only : " RIVAL);

    assert_status(run, 0);
    assert_contains(run.out, "ymm7 1 2 3 4\n");
    assert_contains(run.out, machine_text("%lld\n", report_number(&run, "host.xcr0")));
    ck_assert_int_eq(report_number(&run, "host.xcr0") & ~report_number(&run, "host.state") & 0xffff,
                     0);
}
END_TEST

/* Linux's own answer depends on the host, so frames.c leaves this out of its native comparison. */
START_TEST(a_frame_without_its_marks_still_gives_its_mxcsr)
{
    struct run run = machine_run("$T/frames no_magic 0x7f80");

    assert_contains(run.out, "MXCSR 0x7f80");
}
END_TEST

static void need_pkru(void)
{
    if (run_wide("eager", "$T/pkru 0").status == 128 + SIGILL)
        test_skip("this host has no PKRU");
}

#define PKRU_USERS "$T/pkru 16 : $T/state forbid_memory : $G/getpid 50 : $T/pkru 64 : $T/pkru 0"

START_TEST(pkru_never_passes_between_guests)
{
    static const char *const policies[] = {"eager", "lazy", "lazy --gate ts"};

    need_pkru();
    if (_i == 2)
        machine_gate(1);

    struct run run = run_wide(policies[_i], PKRU_USERS);

    assert_status(run, 0);
    ck_assert_int_eq(*report_string(&run, "guests.0.pinned") != 0, _i == 2);
}
END_TEST

START_TEST(state_that_kvm_does_not_move_is_refused)
{
    struct shim shim = {.wide = true, .action = SHIM_DROP_RESTORE, .vcpu = 1};

    need_pkru();

    struct run run = machine_run_shimmed(&shim, "$G/empty");

    machine_assert_message(&run, STATUS_FAILURE, "PKRU, but does not save and restore it");
}
END_TEST

START_TEST(the_limit_that_memory_meets_is_named)
{
    struct shim shim = {.physical_bits = _i ? 0 : 28, .slots = _i ? 4 : 0};
    struct run run = machine_run_shimmed(&shim, "-n 200 $G/empty");

    machine_assert_message(&run, STATUS_FAILURE, _i ? "only 4 memory slots" : "only 28 bits");
}
END_TEST

START_TEST(every_exit_and_move_is_timed_once)
{
    static const char *const reasons[] = {"fpu_trap", "syscall", "preempt", "fault"};
    struct run run = machine_run("--slice 1ms --vcpus %d --policy lazy -n 3 $G/yield 100 : "
                                 "$T/routes single_steps : $G/spin 3000000",
                                 _i);
    long long total = 0;
    const char *name;
    json_t *times;

    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        assert_count(run, machine_text("exit_times.%s.count", reasons[i]), ==,
                     report_number(&run, machine_text("exits.%s", reasons[i])));
    assert_count(run, "exit_times.save.count", ==,
                 report_number(&run, "fpu.saves") + report_number(&run, "fpu.reads"));
    assert_count(run, "exit_times.restore.count", ==,
                 report_number(&run, "fpu.restores") + report_number(&run, "fpu.writes"));
    json_object_foreach (report_at(&run, "exit_times"), name, times) {
        json_int_t sum, median, p99, max;

        ck_assert_int_eq(json_unpack(times, "{s:I, s:I, s:I, s:I}", "total_ns", &sum, "median_ns",
                                     &median, "p99_ns", &p99, "max_ns", &max),
                         0);
        ck_assert_msg(median <= p99 && p99 <= max && max <= sum, "%s is out of order", name);
        total += sum;
    }
    ck_assert_int_gt(total, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    if (machine_wants_few()) {
        tcase_add_test(tests, more_switches_and_traps_write_no_special_registers);
        tcase_add_test(tests, saves_restores_and_emms_wait_for_their_own_state);
        tcase_add_loop_test(tests, pkru_never_passes_between_guests, 1, 2);
        return;
    }
    tcase_add_loop_test(tests, faults_strike_where_they_do_natively, 0, 3 * COUNT_OF(route_scenes));
    tcase_add_test(tests, no_breakpoint_is_lost_to_preemption);
    tcase_add_loop_test(tests, more_switches_and_traps_write_no_special_registers, 0, 2);
    tcase_add_test(tests, one_vm_is_made_and_no_signal_can_hit_its_first_run);
    tcase_add_loop_test(tests, saves_restores_and_emms_wait_for_their_own_state, 0, 2);
    tcase_add_test(tests, xgetbv1_is_hidden_under_ts);
    tcase_add_loop_test(tests, a_narrowing_holds_or_is_refused, 0, 2);
    tcase_add_loop_test(tests, a_wide_host_keeps_and_reports_all_that_guests_get, 0, 2);
    tcase_add_test(tests, a_frame_without_its_marks_still_gives_its_mxcsr);
    tcase_add_loop_test(tests, pkru_never_passes_between_guests, 0, 3);
    tcase_add_test(tests, state_that_kvm_does_not_move_is_refused);
    tcase_add_loop_test(tests, the_limit_that_memory_meets_is_named, 0, 2);
    tcase_add_loop_test(tests, every_exit_and_move_is_timed_once, 1, 3);
}
