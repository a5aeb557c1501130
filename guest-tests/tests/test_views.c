/* What `run` shows of a run, beside its report: the timeline, the summary and the trace. */
#include "guest-tests/tests/machine.h"

#define VCPUS_USED  2
#define ROUNDING_US 0.0005

static const char *const runs[] = {
    "--slice 0 --policy adaptive -n 2 $G/yield 30 : $G/getpid 30",
    "--slice 200us --policy lazy --vcpus 2 --affinity off -n 2 $G/pingpong 50 : $G/yield 100",
};

static long long count_events(const json_t *events, const char *key, const char *value)
{
    const json_t *event;
    long long count = 0;
    size_t i;

    json_array_foreach (events, i, event)
        count += strcmp(json_string_value(json_object_get(event, key)), value) == 0;
    return count;
}

START_TEST(the_timeline_has_every_slice_and_mark)
{
    struct run run = machine_run("--timeline $S/timeline %s", runs[_i]);
    json_t *timeline = json_load_file(test_scratch("timeline"), 0, NULL);
    json_t *events = json_object_get(timeline, "traceEvents"), *event;
    double ends[VCPUS_USED + 1] = {0};
    size_t i;

    assert_status(run, 0);
    assert_count(run, "vcpus", ==, count_events(events, "name", "thread_name"));
    assert_count(run, "slices", ==, count_events(events, "ph", "X"));
    assert_count(run, "guests.2.slices", ==, count_events(events, "name", _i ? "yield" : "getpid"));
    assert_count(run, "exits.fpu_trap", ==, count_events(events, "name", "trap"));
    assert_count(run, "fpu.preloads", ==, count_events(events, "name", "preload"));
    assert_count(run, "fpu.remote_flushes", ==, count_events(events, "name", "remote flush"));
    json_array_foreach (events, i, event) {
        double start, length;
        int track;

        if (json_unpack(event, "{s:i, s:F, s:F}", "tid", &track, "ts", &start, "dur", &length))
            continue;
        ck_assert(track >= 1 && track <= VCPUS_USED);
        ck_assert_double_ge(start + ROUNDING_US, ends[track]);
        ends[track] = start + length;
    }
    json_decref(timeline);
}

START_TEST(the_timeline_changes_no_count)
{
    struct run with = machine_run("--timeline /dev/null %s", runs[0]),
               without = machine_run("%s", runs[0]);

    ck_assert(json_equal(report_at(&with, "exits"), report_at(&without, "exits")));
    ck_assert(json_equal(report_at(&with, "fpu"), report_at(&without, "fpu")));
}

START_TEST(a_timeline_is_whole_json_whatever_happens)
{
    struct run run = machine_shell("cp $G/spin \"$S/a\\\"$(printf '\\377')\" && " RUN
                                   " --timeline $S/timeline --timeout 300ms "
                                   "-n 2 \"$S/a\\\"$(printf '\\377')\" 99999999999");
    json_t *timeline = json_load_file(test_scratch("timeline"), 0, NULL);

    assert_status(run, STATUS_TIMEOUT);
    assert_count(run, "slices", ==,
                 count_events(json_object_get(timeline, "traceEvents"), "name", "a\"\xef\xbf\xbd"));
    json_decref(timeline);
    run = machine_run("--timeline /dev/full -n 2 $G/yield 500");
    machine_assert_message(&run, STATUS_FAILURE, "No space left");
}

START_TEST(replay_hears_of_a_flawed_recording)
{
    machine_run("--slice 0 --trace $S/trace -n 2 $G/yield 30 : $G/yield nosuch=1");

    struct run run = machine_shell("$FPUVM replay $S/trace");

    assert_contains(run.err, "when it was recorded, guest 3 (yield nosuch=1) ends with status");
    assert_contains(run.out, "No advice");
    machine_run("--slice 0 --trace $S/trace $G/yield 30 : $G/getpid 30");
    run = machine_shell("$FPUVM replay $S/trace");
    ck_assert_str_eq(run.err, "");
    assert_contains(run.out, "% of the run");
}

START_TEST(each_process_is_shown)
{
    struct run run = machine_shell("$FPUVM run --slice 0 --report $S/report --trace $S/trace "
                                   "/bin/sh -c '/bin/false | /bin/cat'");

    assert_status(run, 0);
    ck_assert_uint_eq(json_array_size(report_at(&run, "guests.0.processes")), 3);
    ck_assert_str_eq(report_string(&run, "guests.0.processes.1.argv.0"), "/bin/false");
    assert_count(run, "guests.0.processes.1.exit_code", ==, 1);
    assert_contains(run.err, "1  false\n");
    assert_contains(run.err, "0  cat\n");
    assert_contains(run.err, "\nsyscall ");

    const char *pids =
        machine_text("%lld %lld %lld pid ", report_number(&run, "guests.0.processes.0.pid"),
                     report_number(&run, "guests.0.processes.1.pid"),
                     report_number(&run, "guests.0.processes.2.pid"));

    ck_assert_str_eq(machine_shell("cut -d, -f8 $S/trace | sort -u | tr '\\n' ' '").out, pids);
    assert_contains(
        machine_shell(
            "$FPUVM compare --runs 1 --policy lazy /bin/sh -c '/bin/false | /bin/cat' </dev/null")
            .out,
        "1  false\n");
}

START_TEST(a_refused_path_is_named_with_its_remedy)
{
    const char *path = test_scratch("data");

    test_write_file(path, "x", 1);

    struct run run = machine_shell("$FPUVM run --report $S/report /bin/cat %s", path);

    assert_status(run, 1);
    assert_contains(run.err, machine_text("refused %s; pass --dir ", path));
    run = machine_shell("$FPUVM run --dir %s /bin/cat %s",
                        report_string(&run, "guests.0.refused.dir"), path);
    ck_assert_str_eq(run.out, "x");
    ck_assert(!strstr(run.err, "refused"));
}

START_TEST(a_guest_that_lacked_memory_is_told_so)
{
    static const char guest[] =
        "--memory 32M /bin/dd if=/dev/zero of=/dev/null bs=64M count=1 </dev/null";

    assert_contains(machine_shell("$FPUVM run %s", guest).err, "raise --memory (now 32M)");

    struct run run = machine_shell("$FPUVM compare --runs 1 --policy eager %s", guest);

    assert_contains(run.err, "raise --memory (now 32M)");
    assert_contains(run.err, "guest 1 last said: ");
    assert_contains(strstr(run.err, "last said"), "dd: memory exhausted");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_guest_that_lacked_memory_is_told_so);
    tcase_add_loop_test(tests, the_timeline_has_every_slice_and_mark, 0, COUNT_OF(runs));
    tcase_add_test(tests, the_timeline_changes_no_count);
    tcase_add_test(tests, a_timeline_is_whole_json_whatever_happens);
    tcase_add_test(tests, replay_hears_of_a_flawed_recording);
    tcase_add_test(tests, each_process_is_shown);
    tcase_add_test(tests, a_refused_path_is_named_with_its_remedy);
}
