/* Families of processes, with the native run as the oracle. */
#include "guest-tests/tests/machine.h"

static const char *const settings[] = {"--policy lazy --slice 1ms", "--policy auto --vcpus 2",
                                       "--policy eager"};

START_TEST(processes_behave_as_on_linux)
{
    machine_match_scenes(settings[_i], "$T/family", "");
}
END_TEST

START_TEST(signals_end_the_waits_that_they_do_on_linux)
{
    machine_match_scenes(settings[_i], "$T/waits", "");
}
END_TEST

START_TEST(fork_copies_every_register_and_exec_none)
{
    static const int policies[] = {LAZY, AUTO, EAGER, SLEAZY, ALWAYS};
    int rounds = machine_is_emulated() ? 6 : 40;
    struct run run = machine_match(
        machine_text("--vcpus 2 --affinity off --policy %s", machine_policies[policies[_i]]),
        machine_text("$T/heirs %d 1 2 : $T/heirs %d 1000 2 : $G/canary %d nap=100", rounds, rounds,
                     4 * rounds),
        false);

    assert_status(run, 0);
    assert_count(run, "guests.0.threads", ==, rounds + 1);
    if (policies[_i] == LAZY && !machine_is_emulated())
        assert_count(run, "fpu.remote_flushes", >, 0);
}
END_TEST

/* So many that their page tables are used again. */
START_TEST(nothing_of_an_ended_process_is_seen)
{
    assert_status(machine_match("--policy lazy", "$T/heirs 600 exec_every=50 nap=0", false), 0);
}
END_TEST

START_TEST(a_pipeline_gives_its_native_output)
{
    struct run run = machine_match(
        machine_text("--vcpus %d --policy %s", 1 + _i / 3,
                     (const char *[]){"lazy", "eager", "auto"}[_i % 3]),
        "/bin/sh -c 'seq 3000 | awk \"{ print sqrt(\\$1) }\" | sort -r | sha256sum'", false);

    assert_status(run, 0);
    ck_assert_uint_eq(json_array_size(report_at(&run, "guests.0.processes")), 5);
    assert_count(run, "guests.0.processes.0.pid", ==, 1000);
}
END_TEST

START_TEST(a_guest_ends_with_its_last_process_and_its_first_ones_status)
{
    struct run run = machine_run("$T/family orphans");

    assert_status(run, 9);
    assert_contains(run.out, "the orphan outlives its parent");
}
END_TEST

START_TEST(past_the_limit_fork_fails_and_others_go_on)
{
    struct run run = machine_run("--policy eager $T/reuse as_many_processes_as_can_be : $G/pi 20");

    assert_status(run, 0);
    assert_contains(run.out, "1024: Resource temporarily unavailable\nwait(NULL) > 0 = 1\n");
    assert_contains(run.out, "0) = 1\n");
    assert_contains(run.out, "pi 3.14");
}
END_TEST

START_TEST(the_time_out_and_the_memory_limit_cover_the_family)
{
    struct run run =
        machine_run("--timeout 300ms /bin/sh -c '(while true; do true; done) & exit 3'");

    assert_status(run, STATUS_TIMEOUT);
    /* No child ends before the shell does, however slow the host is. */
    run = machine_run("--memory 4M /bin/sh -c 'trap \"kill -9 \\$P\" EXIT; for i;"
                      "do (while true; do true; done) & P=\"$P $!\"; done' sh $(seq 100)");
    ck_assert_int_ne(run.status, 0);
    assert_contains(run.err, "Cannot fork");
}
END_TEST

/* Entering a guest and switching it are the monitor's own work, whose failure ends the run. */
static bool is_the_monitors_failure(const struct run *run)
{
    return run->status == STATUS_FAILURE &&
           (!run->report || strstr(run->err, "KVM_RUN failed") ||
            strstr(run->err, "cannot switch FPU") || strstr(run->err, "cannot clear FPU"));
}

/* The guest tries once more where fork or exec has failed, and checks its registers throughout. */
START_TEST(a_failure_in_fork_or_exec_loses_nothing)
{
    static const char command[] = "--slice 0 --policy eager $T/heirs 1 exec_every=1 nap=0";
    struct shim watch = {.action = SHIM_WATCH};
    struct run good = machine_run_shimmed(&watch, command);
    long long calls = report_number(&good, "exits.syscall");
    uint64_t retried = 0;

    if (!watch.calls[_i])
        test_skip("a sanitizer's allocator is linked into this fpuvm, ahead of the shim");
    for (uint64_t at = 1; at <= watch.calls[_i]; at++) {
        struct shim shim = {.action = SHIM_FAIL, .call = _i, .at = at};
        struct run run = machine_run_shimmed(&shim, command);
        bool finished = strstr(run.out, "heirs 0000000000000001");

        /* From here on, the calls are those that write the report. */
        if (finished && run.status == STATUS_FAILURE)
            break;
        ck_assert_msg(finished ? run.status == 0 : is_the_monitors_failure(&run),
                      "call %lu: status %d: %s", at, run.status, run.err);
        retried += finished && report_number(&run, "exits.syscall") > calls;
    }
    ck_assert_uint_gt(retried, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, fork_copies_every_register_and_exec_none, 0,
                        machine_wants_few() ? 1 : 5);
    tcase_add_loop_test(tests, a_pipeline_gives_its_native_output, 0, machine_wants_few() ? 1 : 6);
    if (machine_wants_few())
        return;
    tcase_add_loop_test(tests, processes_behave_as_on_linux, 0, COUNT_OF(settings));
    tcase_add_loop_test(tests, signals_end_the_waits_that_they_do_on_linux, 0, 2);
    tcase_add_test(tests, nothing_of_an_ended_process_is_seen);
    tcase_add_test(tests, a_guest_ends_with_its_last_process_and_its_first_ones_status);
    tcase_add_test(tests, past_the_limit_fork_fails_and_others_go_on);
    tcase_add_test(tests, the_time_out_and_the_memory_limit_cover_the_family);
    tcase_add_loop_test(tests, a_failure_in_fork_or_exec_loses_nothing, 0, SHIM_CALLS);
}
