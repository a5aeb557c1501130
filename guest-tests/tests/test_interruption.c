/* A run that is cut short stops promptly, and loses neither output nor an earlier report. */
#include <signal.h>

#include "guest-tests/tests/machine.h"

#define STUCK "--vcpus 2 $T/acts spin : $T/acts doze"

enum {
    LONGEST_TIMEOUT_MS = 64000
};

static void assert_cut_short(const struct run *run, int status, const char *why)
{
    assert_status(*run, status);
    ck_assert_str_eq(report_string(run, "cut_short"), why);
    assert_contains(run->out, "started\n");
    assert_contains(run->out, "unfinished");
}

static const char *const stuck[] = {STUCK, "--slice 0 $T/acts spin", "$T/acts doze"};

/* On a slow or busy host, time may run out before a guest has printed. Then it gets more. */
START_TEST(a_time_out)
{
    struct run run = {0};

    for (int ms = 250; !run.out_size && ms <= LONGEST_TIMEOUT_MS; ms *= 4) {
        run = machine_run("--timeout %dms %s", ms, stuck[_i]);
        assert_status(run, STATUS_TIMEOUT);
    }
    assert_cut_short(&run, STATUS_TIMEOUT, "timeout");
}
END_TEST

/*
 * Runs fpuvm in the foreground, since a shell makes background commands ignore SIGINT. `script`
 * runs beside it once there is output, with the process id in $P.
 */
static struct run run_beside(const char *script, const char *words)
{
    return machine_shell("P=$$; (until [ -s $S/stdout ] || ! kill -0 $P; do sleep 0.02; done; %s) &"
                         "exec " RUN " --timeout 100s %s",
                         script, words);
}

static const int signals[] = {SIGINT, SIGTERM};

START_TEST(a_signal)
{
    signal(signals[_i], SIG_DFL);

    struct run run = run_beside(machine_text("kill -%d $P", signals[_i]), STUCK);

    assert_cut_short(&run, 128 + signals[_i], "signal");
}
END_TEST

START_TEST(stop_and_continue_change_nothing)
{
    const char *guests = "$G/getpid 0 : -n 3 $G/canary 2000";
    const char *options = _i ? "--vcpus 2 --slice 200us" : "--slice 0";
    struct run calm = machine_run("--policy lazy %s %s", options, guests);
    struct run run = run_beside(
        "for i in 1 2 3 4 5; do kill -STOP $P; sleep 0.02; kill -CONT $P; sleep 0.02; done 2>&-",
        machine_text("--policy lazy %s %s", options, guests));

    assert_status(run, 0);
    ck_assert_str_eq(run.out, calm.out);
    if (!_i) {
        assert_count(run, "switches", ==, report_number(&calm, "switches"));
        assert_count(run, "exits.fpu_trap", ==, report_number(&calm, "exits.fpu_trap"));
        ck_assert(json_equal(report_at(&run, "fpu"), report_at(&calm, "fpu")));
    }
}
END_TEST

START_TEST(a_closed_pipe_ends_the_run_quietly)
{
    struct run run = machine_shell("$FPUVM run --timeout 100s --report $S/report "
                                   "-n %d $T/acts chatter | head -n 1",
                                   _i);

    ck_assert_str_eq(run.out, "more and more\n");
    ck_assert_str_eq(run.err, "");
    ck_assert_str_eq(report_string(&run, "cut_short"), "broken pipe");
}
END_TEST

/* Nothing reads the pipe until fpuvm has ended, so its writes block. */
START_TEST(a_time_out_while_output_is_blocked)
{
    struct run run = machine_shell("{ timeout -s KILL 20 " RUN
                                   " --timeout 2s -n %d $T/acts chatter; echo $? >$S/status; } |"
                                   "{ until [ -s $S/status ]; do sleep 0.1; done; cat $S/status; }",
                                   _i);

    ck_assert_str_eq(run.out, "124\n");
}
END_TEST

static const char *const full[] = {"$G/getpid 1 >/dev/full", "-n 2 $G/getpid 1 >/dev/full",
                                   "--report /dev/full $G/empty", "--trace /dev/full $G/empty"};

START_TEST(a_full_disk_is_an_error)
{
    struct run run = machine_shell("$FPUVM run --quiet %s", full[_i]);

    machine_assert_message(&run, STATUS_FAILURE, "No space left");
}
END_TEST

START_TEST(an_old_file_is_replaced_only_by_a_whole_one)
{
    const char *files = "--report $S/old.json --trace $S/old.csv";

    machine_shell("echo old | tee $S/old.json >$S/old.csv");
    assert_status(machine_shell("$FPUVM run %s $S/nothing", files), STATUS_MISSING);
    /* The limit is in blocks of 512 bytes, and both files are longer. */
    assert_status(
        machine_shell("trap '' XFSZ; ulimit -f 1; $FPUVM run --quiet %s -n 2 $G/yield", files),
        STATUS_FAILURE);
    ck_assert_str_eq(machine_shell("cat $S/old.*").out, "old\nold\n");
    ck_assert_str_eq(machine_shell("ls -A $S | grep -c old").out, "2\n");
}
END_TEST

START_TEST(a_stream_can_take_the_report)
{
    struct run run =
        machine_shell("$FPUVM run --quiet --report /dev/stdout $G/getpid 1 %s", _i ? "| cat" : "");
    const char *first = "getpid 0000000000000001\n";

    ck_assert_msg(!strncmp(run.out, first, strlen(first)), "%.500s", run.out);
    run.report = json_loads(run.out + strlen(first), 0, NULL);
    assert_count(run, "format", ==, 1);
    json_decref(run.report);
}
END_TEST

START_TEST(the_monitor_is_confined_while_guests_run)
{
    if (machine_shell("grep -qE '__[at]san_init' $FPUVM").status == 0)
        test_skip("a sanitized fpuvm has no filter, because the sanitizer makes calls of its own");

    struct run run = run_beside("grep -h Seccomp: /proc/$P/task/*/status | sort -u >$S/modes;"
                                "grep -h Seccomp_filters: /proc/$P/status /proc/self/status |"
                                "uniq | wc -l >>$S/modes; kill $P",
                                STUCK);

    assert_status(run, 128 + SIGTERM);
    /* A container may have a filter of its own, so fpuvm must have more than this shell. */
    assert_contains(test_read_file(test_scratch("modes"), NULL), "Seccomp:\t2\n2\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_time_out, 0, COUNT_OF(stuck));
    tcase_add_loop_test(tests, a_signal, 0, COUNT_OF(signals));
    tcase_add_loop_test(tests, stop_and_continue_change_nothing, 0, 2);
    tcase_add_loop_test(tests, a_closed_pipe_ends_the_run_quietly, 1, 3);
    tcase_add_loop_test(tests, a_time_out_while_output_is_blocked, 1, 3);
    tcase_add_loop_test(tests, a_full_disk_is_an_error, 0, COUNT_OF(full));
    tcase_add_test(tests, an_old_file_is_replaced_only_by_a_whole_one);
    tcase_add_loop_test(tests, a_stream_can_take_the_report, 0, 2);
    tcase_add_test(tests, the_monitor_is_confined_while_guests_run);
}
