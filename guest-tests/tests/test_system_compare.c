/* fpuvm compare, end to end on KVM. */
#include "guest-tests/tests/machine.h"

#define COMPARE        "timeout 200 $FPUVM compare --slice 0 "
#define REAL_WORKLOADS 5
#define JSON           COMPARE "--format json "

static struct run parsed(struct run run)
{
    static json_t *kept; /* so that a leak checker has nothing to say */

    ck_assert_msg(run.status == 0, "status %d: %.1500s", run.status, run.err);
    run.report = kept = json_loads(run.out, 0, NULL);
    ck_assert_ptr_nonnull(kept);
    return run;
}

/* Each guest has 261 slices, in which the counter wraps once. */
START_TEST(every_run_has_the_counts_of_the_rules)
{
    static const int traps[] = {[SEMI_LAZY] = 522, [LAZY] = 522, [SLEAZY] = 22, [ADAPTIVE] = 22};
    struct run run = parsed(machine_shell(JSON "--runs 2 -n 2 $G/yield 260 </dev/null"));

    assert_count(run, "format", ==, 1);
    for (int i = 0; i < AUTO; i++) {
        ck_assert_str_eq(report_string(&run, machine_text("runs.%d.policy", i)),
                         machine_policies[i]);
        assert_count(run, machine_text("runs.%d.exits.fpu_trap", i), ==, traps[i]);
        assert_count(run, machine_text("runs.%d.switches", i), ==, 521);
        assert_count(run, machine_text("runs.%d.repeats", i), ==, 2);
        ck_assert(json_real_value(
                      report_at(&run, machine_text("runs.%d.spread.fpu_trap.min", i))) == traps[i]);
        ck_assert(json_real_value(
                      report_at(&run, machine_text("runs.%d.guests.1.spread.fpu_trap.max", i))) ==
                  traps[i] / 2.0);
    }
    assert_count(run, "runs.6.settings.trap_cost", >, 0);
    ck_assert(json_is_null(report_at(&run, "workloads.0.winner")));
}

/* One user beside two idle guests: 41 slices each, and the last of each saves nothing. */
START_TEST(given_costs_give_the_answer)
{
    struct run run = parsed(machine_shell(
        JSON "--runs 1 --policy eager,semi-lazy,lazy,adaptive --trap-cost 900 "
             "--save-cost 20 --restore-cost 30 $G/yield 40 : -n 2 $G/getpid 40 0 </dev/null"));
    const double costs[] = {120 * 20 + 123 * 30, 41 * 900 + 40 * 20 + 41 * 30, 900 + 30, 900 + 30};

    for (size_t i = 0; i < COUNT_OF(costs); i++)
        ck_assert_double_eq(
            json_real_value(report_at(&run, machine_text("runs.%zu.fpu_cost_ns", i))), costs[i]);
    ck_assert_double_eq(json_real_value(report_at(&run, "runs.2.kernel_fpu_cost_ns")), 700 + 70);
    ck_assert_str_eq(report_string(&run, "workloads.0.cheapest"), "lazy");
    assert_contains(report_string(&run, "workloads.0.verdict"),
                    "lazy and adaptive, with equal counts");
}

START_TEST(a_failed_guest_is_told_in_every_format)
{
    static const char *const formats[] = {"table", "csv", "json"};
    struct run run = machine_shell(COMPARE "--runs 1 --policy lazy --format %s --html $S/page "
                                           "-n 2 $G/yield 20 : $G/yield nosuch=1 </dev/null",
                                   formats[_i]);

    assert_contains(run.err, "guest 3 (yield nosuch=1) ends with status");
    assert_contains(run.out, _i ? "ends with status" : "No advice, because a guest failed");
    assert_contains(test_read_file(test_scratch("page"), NULL),
                    "No advice, because a guest failed");
    ck_assert(!strstr(run.out, "Use "));
}

START_TEST(the_tables_of_several_workloads_wait_for_verbose)
{
    static const char command[] =
        COMPARE "--runs 1 --policy eager,lazy --workload one-user,null-call";
    struct run run = machine_shell("%s", command);

    assert_contains(run.out, "Cheapest overall at a kernel's costs: lazy");
    assert_contains(run.out, "no advice");
    ck_assert(!strstr(run.out, "traps/switch"));
    assert_contains(machine_shell("%s --verbose", command).out, "traps/switch");
}

START_TEST(the_whole_suite_runs)
{
    const bool narrows = machine_narrows();
    struct run run = parsed(machine_shell(
        JSON "--runs 1 --policy adaptive --workload units,short,mixes,classic %s </dev/null",
        narrows ? "--features sse" : ""));
    struct run list = parsed(machine_shell("$FPUVM compare --list --format json"));
    size_t skipped = 0;

    for (const char *at = run.err; (at = strstr(at, "skipping ")); at++)
        skipped++;
    if (narrows) {
        assert_contains(run.err, "skipping avx2: ");
        assert_contains(run.err, "skipping avx512: ");
        ck_assert_uint_eq(skipped, 4);
    }
    assert_contains(run.err, "null-call: this workload never switched");
    ck_assert_uint_eq(json_array_size(report_at(&run, "runs")),
                      json_array_size(report_at(&list, "rows")) - skipped - REAL_WORKLOADS);
    ck_assert(!strstr(run.err, "pinned"));
    json_decref(run.report);
}

START_TEST(workloads_are_picked_by_name_or_group)
{
    struct run run =
        machine_shell(COMPARE "--runs 1 --policy lazy --workload one-user,mixes --format csv");

    assert_status(run, 0);
    assert_contains(run.out, "\nphases,lazy,all,1,");
    assert_contains(run.out, "\none-user,lazy,all,1,");
    ck_assert(!strstr(run.out, "x87"));
}

START_TEST(the_suite_has_a_timer_only_on_request)
{
    static const char command[] = "$FPUVM compare --workload null-call --runs 1 --format json";

    assert_contains(machine_shell("%s", command).out, "\"slice_ns\": 0,");
    assert_contains(machine_shell("%s --slice=4ms", command).out, "\"slice_ns\": 4000000,");
}

START_TEST(an_installed_command_finds_its_guests)
{
    struct run run = machine_shell("mkdir -p $S/bin $S/libexec/fpuvm && cp $FPUVM $S/bin && "
                                   "$S/bin/fpuvm compare --workload null-call");

    machine_assert_message(&run, STATUS_FAILURE, "the bundled guest 'getpid' is in neither");
    run = machine_shell("ln -s $(realpath $G) $S/libexec/fpuvm/guests && "
                        "$S/bin/fpuvm compare --workload null-call --runs 1 --policy eager");
    assert_status(run, 0);
}

static const char *const inputs[] = {
    "printf 'skip\\na\\nb\\n' >$S/in; (read -r first; %s) <$S/in",
    "printf 'a\\nb\\n' | %s",
    "{ echo a; yes b; } | %s",
    /* It stays open, and silent, for as long as the command runs. */
    "mkfifo $S/in; exec 3<>$S/in; printf 'a\\nb\\n' >&3; %s <$S/in",
};

/* The guest fails unless it reads the right lines. */
START_TEST(every_run_gets_the_same_input)
{
    const char *command =
        COMPARE "--runs 2 --policy eager,always $BUSYBOX awk "
                "'{ text = text $0 } NR == 2 { exit } END { exit text != \"ab\" }'";
    const char *mark = strstr(inputs[_i], "%s");

    machine_need("debian/busybox");

    struct run run =
        machine_shell("%.*s%s%s", (int)(mark - inputs[_i]), inputs[_i], command, mark + 2);

    assert_status(run, 0);
}

/* The shim holds the gate open from the middle of the run under lazy. */
START_TEST(a_broken_run_fails_loudly)
{
    static const char command[] =
        "env ASAN_OPTIONS=verify_asan_link_order=0 "
        "LD_PRELOAD=$BUILD/guest-tests/shim.so $FPUVM compare --slice 0 --runs 1 "
        "--costs kernel --policy lazy $G/canary 50 1 : $G/canary 50 2 </dev/null";
    struct shim shim = {.action = SHIM_WATCH};

    test_write_file(test_scratch("shim"), &shim, sizeof(shim));
    assert_status(machine_shell("%s", command), 0);
    memcpy(&shim, test_read_file(test_scratch("shim"), NULL), sizeof(shim));
    shim = (struct shim){.action = SHIM_OPEN_GATE, .vcpu = shim.vcpus, .at = shim.entries / 2};
    test_write_file(test_scratch("shim"), &shim, sizeof(shim));

    struct run run = machine_shell("%s", command);

    assert_status(run, STATUS_FAILURE);
    assert_contains(run.err, "differs between eager and lazy: its status was 0, and then 1");
    assert_contains(run.err, "may have corrupted this guest");
    ck_assert_str_eq(run.out, "");
}

START_TEST(output_that_varies_by_itself_needs_the_flag)
{
    static const char guest[] = "--runs 1 --policy eager $BUSYBOX mktemp -u </dev/null";

    machine_need("debian/busybox");

    struct run run = machine_shell(COMPARE "%s", guest);

    assert_status(run, STATUS_FAILURE);
    assert_contains(run.err, "line 1 of its standard output was '/tmp/tmp.");
    assert_contains(run.err, "pass --varying-output");
    run = machine_shell(COMPARE "--varying-output %s", guest);
    assert_status(run, 0);
}

START_TEST(each_guest_can_have_a_table)
{
    struct run run = machine_shell(
        COMPARE
        "--runs 1 --policy lazy --per-guest $G/yield 20 : $G/getpid 20 0 </dev/null | tr -s ' '");

    assert_contains(run.out, "guest 1 (yield 20):\npolicy slices exits fpu_trap");
    assert_contains(strstr(run.out, "guest 2 (getpid 20 0):\n"), "\nlazy 21 22 0 ");
}

START_TEST(names_stay_text_in_the_page_and_in_csv)
{
    static const char *const parts[] = {
        "Cheapest at",      "Exits by reason",    "in ms",   "Cost against the cost of a trap",
        "The first slices", "<dt>processor</dt>", ">±</th>", "&#60;script&#62;",
        "</html>"};
    struct run run = machine_shell("cp $G/yield \"$S/<script>\" && " COMPARE
                                   "--runs 1 --per-guest --format csv --html $S/page "
                                   "-n 2 \"$S/<script>\" 20 : $G/empty =1+1, </dev/null");

    assert_status(run, 0);
    assert_contains(run.out, "guests,lazy,\"guest 3 (empty =1+1,)\",1,");

    const char *page = test_read_file(test_scratch("page"), NULL);

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        assert_contains(page, parts[i]);
    ck_assert(!strstr(page, "<script") && !strstr(page, "nan"));
}

static const struct {
    const char *words;
    int status;
    const char *message;
} failures[] = {
    {"--workload nosuch", STATUS_FAILURE, "no workload or group 'nosuch'"},
    {"--workload x87 $G/empty", STATUS_FAILURE, "not both"},
    {"--runs 0", STATUS_FAILURE, "from 1 to 1001"},
    {"-n 2", STATUS_FAILURE, "a program is missing"},
    {"--html /no/such/page $G/empty", STATUS_FAILURE, "cannot write /no/such/page"},
    {"--features sse --workload avx2", STATUS_FAILURE, "every workload was skipped"},
    {"/no/such/guest", STATUS_MISSING, "/no/such/guest"},
    {"--timeout 50ms --html $S/page $G/spin 99999999999", STATUS_TIMEOUT, "timed out"},
    {"--runs 1 --features sse $G/matrix avx2", 77, "ends with status 77"},
};

START_TEST(failures_have_a_message_and_a_status)
{
    if (strstr(failures[_i].words, "--features") && !machine_narrows())
        test_skip("this host does not enforce --features");

    struct run run = machine_shell(COMPARE "--policy eager %s </dev/null", failures[_i].words);

    assert_status(run, failures[_i].status);
    assert_contains(run.err, failures[_i].message);
    ck_assert(!strstr(machine_shell("ls $S").out, "page"));
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_run_has_the_counts_of_the_rules);
    tcase_add_test(tests, given_costs_give_the_answer);
    tcase_add_loop_test(tests, a_failed_guest_is_told_in_every_format, 0, 3);
    tcase_add_test(tests, the_tables_of_several_workloads_wait_for_verbose);
    tcase_add_test(tests, the_whole_suite_runs);
    tcase_add_test(tests, workloads_are_picked_by_name_or_group);
    tcase_add_test(tests, the_suite_has_a_timer_only_on_request);
    tcase_add_test(tests, an_installed_command_finds_its_guests);
    tcase_add_loop_test(tests, every_run_gets_the_same_input, 0, COUNT_OF(inputs));
    tcase_add_test(tests, a_broken_run_fails_loudly);
    tcase_add_test(tests, output_that_varies_by_itself_needs_the_flag);
    tcase_add_test(tests, each_guest_can_have_a_table);
    tcase_add_test(tests, names_stay_text_in_the_page_and_in_csv);
    tcase_add_loop_test(tests, failures_have_a_message_and_a_status, 0, COUNT_OF(failures));
}
