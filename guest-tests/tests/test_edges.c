/* Ways in which one guest could reach the others, or the monitor, past KVM's own walls. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <vfpu/image.h>

#include "guest-tests/tests/machine.h"

#define SET_MDWE         65 /* from Linux 6.3 */
#define REFUSE_EXEC_GAIN 1

static struct run play(const char *scene)
{
    assert_status(machine_shell("seq 9 >$S/file"), 0);
    return machine_run("--memory 16M $T/mappings %s <>$S/file", scene);
}

static void need_pkru(void)
{
    if (machine_run("$T/pkru 0 0").status == 128 + SIGILL)
        test_skip("on this host PKRU is really off for guests");
}

START_TEST(a_fault_of_pkru_reaches_its_handler)
{
    need_pkru();
    assert_contains(machine_run("--policy lazy $T/state touch_forbidden_memory").out, "area = 1\n");
}
END_TEST

START_TEST(each_context_reads_its_own_pkru)
{
    need_pkru();

    struct run run = machine_run("--policy %s --vcpus %d --slice 1ms $T/pkru 16 3 : $T/pkru 64 3 : "
                                 "$T/state forbid_memory : $G/getpid 500 : $T/pkru 0",
                                 machine_policies[_i / 2], 1 + _i % 2);

    assert_status(run, 0);
}
END_TEST

START_TEST(tiles_are_out_of_reach_or_kept_apart)
{
    struct run run =
        machine_run("--policy %s -n 4 $T/state configure_tiles", _i ? "lazy" : "eager");
    bool in_reach = report_number(&run, "host.state") & (long long)VFPU_FEATURE_TILECFG;

    assert_status(run, in_reach ? 0 : 128 + SIGILL);
}
END_TEST

START_TEST(moving_a_reservation_does_not_fill_it)
{
    struct run run = play("moving_a_reservation");
    struct rusage usage;

    assert_status(run, 0);
    assert_contains(run.out, "= 1");
    ck_assert_int_eq(getrusage(RUSAGE_CHILDREN, &usage), 0);
    ck_assert_int_lt(usage.ru_maxrss, 512L * 1024);
}
END_TEST

START_TEST(writes_that_would_not_reach_a_shared_file_are_refused)
{
    struct run run = play("writing_a_shared_file");

    assert_contains(run.out, "Permission denied");
}
END_TEST

START_TEST(one_guest_cannot_use_up_the_monitors_mappings)
{
    struct run run = play("mapping_a_file_often");

    assert_status(run, 0);
    ck_assert_str_eq(run.out, "count = 4096\n");
}
END_TEST

/* The setting makes mprotect() answer the monitor as it does for a file on a noexec mount. */
START_TEST(a_right_is_lost_where_the_monitor_may_not_map_code)
{
    if (prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0L, 0L, 0L))
        test_skip("this kernel has no PR_SET_MDWE");

    struct run run = play("losing_a_right");

    assert_contains(run.out, "= 0");
    assert_status(run, 128 + SIGSEGV);
}
END_TEST

/* A race: the forking vCPU waits for one in a trap, which waits for one that wants the lock. */
START_TEST(forking_does_not_hang_three_vcpus)
{
    for (int i = 0; i < 40; i++) {
        struct run run =
            machine_run("--vcpus 5 --policy lazy --affinity off $T/mappings forking_in_a_crowd");

        assert_status(run, 0);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_fault_of_pkru_reaches_its_handler);
    tcase_add_loop_test(tests, each_context_reads_its_own_pkru, 0, 2 * POLICIES);
    tcase_add_loop_test(tests, tiles_are_out_of_reach_or_kept_apart, 0, 2);
    tcase_add_test(tests, moving_a_reservation_does_not_fill_it);
    tcase_add_test(tests, writes_that_would_not_reach_a_shared_file_are_refused);
    tcase_add_test(tests, one_guest_cannot_use_up_the_monitors_mappings);
    tcase_add_test(tests, a_right_is_lost_where_the_monitor_may_not_map_code);
    tcase_add_test(tests, forking_does_not_hang_three_vcpus);
}
