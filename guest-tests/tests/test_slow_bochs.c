/* tools/in-bochs, and through it kvm_intel with AVX-512. An emulated second takes about four. */
#include <stdlib.h>

#include "guest-tests/tests/machine.h"

enum {
    TIMEOUT_SECONDS = 1500
};

/* A program and its tests, as tools/run-tests takes them. */
#define LIBRARY(words)    " \"$BUILD/fpu/tests/test_" words "\""
#define END_TO_END(words) " \"$BUILD/guest-tests/tests/test_" words "\""

/* In each loop over the policies, turn 3 is lazy's, and turn 12 adaptive's with short slices. */
/* clang-format off */
static const char with_ept[] =
    LIBRARY("kvm")
    LIBRARY("kvm_state")
    END_TO_END("counts counts_follow_the_rules:0 exactly_the_fpu_instructions_trap "
               "the_report_counts_real_ioctls always_moves_state_at_every_exit")
    END_TO_END("programs the_bundled_guests:12")
    END_TO_END("dynamic dynamic_programs_give_native_results:0")
    END_TO_END("processes fork_copies_every_register_and_exec_none:0")
    END_TO_END("sabotage")
    END_TO_END("assumed the_ts_gate_assumes_nothing")
    END_TO_END("hosts faults_strike_where_they_do_natively:1 faults_strike_where_they_do_natively:10 "
               "more_switches_and_traps_write_no_special_registers xgetbv1_is_hidden_under_ts")
    END_TO_END("containment faults_end_a_guest_with_its_native_status:1 "
               "handlers_learn_what_they_would_natively the_message_says_what_and_where")
    END_TO_END("signals signals_behave_as_on_linux:1 "
               "handlers_get_fresh_state_and_give_the_old_back:3 "
               "sigreturn_honours_edits_and_refuses_damage:1");

static const char without_ept[] =
    END_TO_END("counts exactly_the_fpu_instructions_trap")
    END_TO_END("programs the_bundled_guests:12")
    END_TO_END("processes fork_copies_every_register_and_exec_none:0")
    END_TO_END("sabotage the_canary_notices")
    END_TO_END("signals handlers_get_fresh_state_and_give_the_old_back:3");
/* clang-format on */

static void need_bochs(void)
{
    if (machine_is_emulated())
        test_skip("already inside an emulator");
    if (!getenv("FPUVM_DEBIAN"))
        setenv("FPUVM_DEBIAN", test_built("debian"), 1);

    struct outcome fetch = test_shell("tools/qemu/fetch bochs $FPUVM_DEBIAN");

    if (fetch.status)
        test_missing("%s", fetch.err);
}

/* No test may skip but the one that is named, if any. */
static void assert_all_passed(const struct outcome *run, const char *skipped)
{
    const char *total = machine_text(" passed, 0 failed, %d skipped\n", skipped != NULL);

    if (run->status || !strstr(run->out, total) || (skipped && !strstr(run->out, skipped))) {
        test_show("in Bochs", run->out);
        ck_abort_msg("status %d: %.1500s", run->status, run->err);
    }
}

START_TEST(the_tests_pass_on_kvm_intel)
{
    need_bochs();

    struct outcome run =
        test_shell("tools/in-bochs sh -c 'cat /sys/module/kvm_intel/parameters/ept;"
                   "$FPUVM doctor --format csv; tools/run-tests \"$@\"' sh %s",
                   with_ept);

    /* Bochs loses AMX's tiles, so its Linux is not shown them. */
    assert_all_passed(&run, "SKIP tiles_are_refused_by_name");
    ck_assert_int_eq(run.out[0], 'Y');
    assert_contains(run.out, "host,features,avx512,");
    assert_contains(run.out, "gate,ts,traps,");
}
END_TEST

/* The same boot tries the tool itself: its streams, its status, and which changes it keeps. */
START_TEST(a_few_pass_with_shadow_page_tables)
{
    need_bochs();
    test_write_file(test_scratch("outside"), "a file\n", strlen("a file\n"));

    struct outcome run = test_shell(
        "export K=build/in-bochs.$$; mkdir -p $K/gone; trap 'rm -r $K' EXIT;"
        "echo input | tools/in-bochs --kvm ept=0 sh -c '"
        "cat /sys/module/kvm_intel/parameters/ept - $0; echo error >&2; echo changed >$0;"
        "rmdir $K/gone; echo kept >$K/new; tools/run-tests \"$@\" && exit 7' %s %s;"
        "test $? = 7 && cat $K/* %s >&2",
        test_scratch("outside"), without_ept, test_scratch("outside"));

    assert_all_passed(&run, NULL);
    ck_assert_ptr_eq(strstr(run.out, "N\ninput\na file\n"), run.out);
    ck_assert_str_eq(run.err, "error\nkept\na file\n");
}
END_TEST

/* QEMU has no XSAVES. */
START_TEST(the_example_kernel_runs_with_xsaves)
{
    need_bochs();

    struct outcome run = test_shell("tools/in-bochs --multiboot $BUILD/examples/kernel");

    assert_status(run, 0);
    assert_contains(run.out, "xsaves");
    assert_contains(run.out, "\nok\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    tcase_add_test(tests, the_example_kernel_runs_with_xsaves);
    tcase_add_test(tests, a_few_pass_with_shadow_page_tables);
    tcase_add_test(tests, the_tests_pass_on_kvm_intel);
}
