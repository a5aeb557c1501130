/* The figures of exit_times, from samples whose lengths are known. */
#include "vcpu/tests/unit.h"

#include "vcpu/clock.h"
#include "vcpu/times.h"

static struct times times, sum;
static struct time_summary summaries[TIMED_KINDS];

/* So long that the time which the calls themselves take is lost in it. */
#define UNIT UINT64_C(10000000)

static void add_save(uint64_t units)
{
    times_add_move(&times, TIMED_SAVE, times_ticks() - units * UNIT);
}

static void assert_near(double value, double expected)
{
    ck_assert_double_eq_tol(value / expected, 1, 0.04);
}

START_TEST(quantiles_are_near_the_true_ones)
{
    const struct time_summary *saves = &summaries[TIMED_SAVE];

    times_reset(&times);
    times_reset(&sum);
    for (uint64_t i = 0; i < 1000; i++)
        add_save(1 + i * 7 % 1000);
    times_merge(&sum, &times);
    times_merge(&sum, &times);
    times_summarize(&sum, summaries);
    ck_assert_uint_eq(saves->count, 2000);
    assert_near((double)saves->median_ns, 0.5 * (double)saves->max_ns);
    assert_near((double)saves->p99_ns, 0.99 * (double)saves->max_ns);
    assert_near((double)saves->total_ns, 1001 * (double)saves->max_ns);
    ck_assert_uint_le(saves->p99_ns, saves->max_ns);
    ck_assert_mem_eq(&summaries[TIMED_RESTORE], &(struct time_summary){0}, sizeof(*saves));
}
END_TEST

START_TEST(an_exits_time_leaves_its_moves_out)
{
    times_reset(&times);
    times_begin_exit(&times);
    times.exit_start -= 1000 * UNIT;
    times_name_exit(&times, EXIT_SYSCALL);
    add_save(750);
    times_end_exit(&times);
    times_end_exit(&times);
    times_name_exit(&times, EXIT_SCAN);
    times_end_exit(&times);
    times_summarize(&times, summaries);
    ck_assert_uint_eq(summaries[EXIT_SYSCALL].count, 1);
    ck_assert_uint_eq(summaries[TIMED_SAVE].count, 1);
    assert_near((double)summaries[TIMED_SAVE].total_ns,
                3 * (double)summaries[EXIT_SYSCALL].total_ns);
}
END_TEST

START_TEST(ticks_become_nanoseconds)
{
    times_reset(&times);

    uint64_t outer = now_ns(), start = times_ticks(), inner = now_ns();

    usleep(50000);
    inner = now_ns() - inner;
    times_add_move(&times, TIMED_RESTORE, start);
    outer = now_ns() - outer;
    times_summarize(&times, summaries);
    ck_assert_uint_gt(summaries[TIMED_RESTORE].total_ns, inner / 3 * 2);
    ck_assert_uint_lt(summaries[TIMED_RESTORE].total_ns, outer / 2 * 3);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, quantiles_are_near_the_true_ones);
    tcase_add_test(tests, an_exits_time_leaves_its_moves_out);
    tcase_add_test(tests, ticks_become_nanoseconds);
}
