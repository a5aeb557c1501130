/* What `fpuvm run` promises of its streams, its status and its report. */
#include "guest-tests/tests/machine.h"

START_TEST(a_guest_sees_only_what_it_is_given)
{
    struct run run = machine_run("--vcpus 3 --env A=1 --env 'B=two words' "
                                 "$T/acts surroundings --policy '' a:b -n");

    ck_assert_str_eq(run.out, "argument [--policy]\nargument []\nargument [a:b]\nargument [-n]\n"
                              "variable [A=1]\nvariable [B=two words]\nprocessors 3\n");
}
END_TEST

START_TEST(the_status_is_the_first_that_is_not_zero)
{
    struct run run = machine_run("$G/empty : $G/canary 20 : $T/acts status 3 : $T/acts status 260");

    assert_status(run, 3);
    assert_count(run, "guests.3.exit_code", ==, 4);
    ck_assert_str_eq(report_string(&run, "guests.2.argv.2"), "3");
}
END_TEST

START_TEST(lines_never_mix)
{
    struct run run = machine_shell(RUN " --vcpus %d -n 2 $T/acts stutter a : $T/acts stutter b |"
                                       "sort | uniq -c | tr -s ' '",
                                   _i);

    ck_assert_str_eq(run.out, " 20 aaaaaaaa\n 10 bbbbbbbb\n");
}
END_TEST

START_TEST(a_lone_guests_bytes_pass_unchanged)
{
    machine_need("debian/busybox");
    assert_status(machine_shell("cat $BUSYBOX | " RUN " $BUSYBOX cat | cmp - $BUSYBOX"), 0);
}
END_TEST

START_TEST(an_overlong_line_is_split_and_not_lost)
{
    machine_need("debian/busybox");

    struct run run = machine_shell("head -c 3000000 /dev/zero | tr '\\0' x | " RUN
                                   " $BUSYBOX cat : $G/empty | tr -d '\\n' | wc -c");

    ck_assert_str_eq(run.out, "3000000\n");
}
END_TEST

/* Input comes only after the other guest has finished, so a blocked reader must not stop it. */
START_TEST(a_guest_that_waits_holds_up_nobody)
{
    machine_need("debian/busybox");

    struct run run = machine_shell("mkfifo $S/in; exec 3>&1; " RUN
                                   " --slice 0 --timeout 60s $BUSYBOX cat : $BUSYBOX cat : "
                                   "$G/getpid 50 <$S/in | { exec 4>$S/in; read -r line; echo "
                                   "$line; echo late >&4; exec 4>&-; cat; }");

    ck_assert_str_eq(run.out, "getpid 0000000000000032\nlate\n");
    ck_assert_str_eq(report_string(&run, "cut_short"), "");
}
END_TEST

START_TEST(the_summary_goes_to_standard_error)
{
    struct run run = machine_shell("$FPUVM run -n 2 $G/getpid 5");

    ck_assert_str_eq(run.out, "getpid 0000000000000005\ngetpid 0000000000000005\n");
    assert_contains(run.err, "adaptive");
    ck_assert_ptr_null(strstr(run.err, "for signals"));
    ck_assert_str_eq(machine_run("$G/empty").err, "");

    /* The table of times counts these too, so the summary must account for them. */
    assert_contains(machine_shell("$FPUVM run $G/pingpong 5").err, "restores for signals, clone");
}
END_TEST

START_TEST(the_report_has_its_fields)
{
    static const char *const numbers[] = {
        "format",          "vcpus",
        "setup_ns",        "wall_ns",
        "switches",        "exits.total",
        "exits.syscall",   "fpu.restores",
        "guests.0.slices", "guests.0.syscalls.write",
    };
    static const char *const objects[] = {"host", "settings", "kvm", "copied"};
    struct run run = machine_run("$T/acts unknown_call : $G/canary 5");

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        assert_count(run, numbers[i], >, 0);
    for (size_t i = 0; i < COUNT_OF(objects); i++)
        ck_assert_msg(json_object_size(report_at(&run, objects[i])), "%s is empty", objects[i]);
    ck_assert_str_eq(report_string(&run, "policy"), "adaptive");
    ck_assert_str_eq(report_string(&run, "cut_short"), "");
    ck_assert_str_eq(report_string(&run, "guests.0.fault"), "");
    assert_count(run, "exits.fault", ==, 0);
    assert_count(run, "fpu.remote_flushes", ==, 0);
    assert_count(run, "guests.0.unknown_syscalls.sysfs", ==, 1);
    assert_contains(run.out, "Function not implemented");
}
END_TEST

START_TEST(an_argument_need_not_be_text)
{
    struct run run = machine_run("$G/empty \"$(printf 'a\\377\"\\001')\"");

    assert_status(run, 0);
    ck_assert_int_eq(report_string(&run, "guests.0.argv.1")[0], 'a');
}
END_TEST

START_TEST(sizes_and_times_are_taken_as_typed)
{
    assert_status(machine_run("--memory 512m --slice 1.5ms --timeout 100s $G/empty"), 0);
    assert_status(machine_run("--memory=1GiB --slice=200us $G/empty"), 0);
}
END_TEST

START_TEST(doctor_agrees_with_run)
{
    struct run run = machine_shell("$FPUVM doctor");

    assert_status(run, 0);
    assert_contains(run.out, machine_gate(0));
    assert_status(machine_shell("$FPUVM doctor --format json >$S/doctor"), 0);

    json_t *facts = json_load_file(test_scratch("doctor"), 0, NULL);

    ck_assert(json_is_object(facts));
    json_decref(facts);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_guest_sees_only_what_it_is_given);
    tcase_add_test(tests, the_status_is_the_first_that_is_not_zero);
    tcase_add_loop_test(tests, lines_never_mix, 1, 3);
    tcase_add_test(tests, a_lone_guests_bytes_pass_unchanged);
    tcase_add_test(tests, an_overlong_line_is_split_and_not_lost);
    tcase_add_test(tests, a_guest_that_waits_holds_up_nobody);
    tcase_add_test(tests, the_summary_goes_to_standard_error);
    tcase_add_test(tests, the_report_has_its_fields);
    tcase_add_test(tests, an_argument_need_not_be_text);
    tcase_add_test(tests, sizes_and_times_are_taken_as_typed);
    tcase_add_test(tests, doctor_agrees_with_run);
}
