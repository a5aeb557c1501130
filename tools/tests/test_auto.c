/* The cost rule, through the library: its bounds on generated traces, and its limits. */
#include "fpu/tests/harness.h"
#include "tools/bench/auto_cell.h"
#include "tools/replay/play.h"

#define SLICES      AUTO_LONG_LIFE
#define LONG_BOUND  0.15
#define SHORT_BOUND 0.20
#define SHORT_AIM   0.10

static const unsigned short_lives[] = {100, 300, 1000};
static const unsigned context_counts[] = {2, 3, 4, 8, 16};

/* Returns how many cells exceed `aim`. None may exceed `bound`. */
static unsigned judge(const struct pattern *pattern, unsigned contexts, unsigned slices, double aim,
                      double bound)
{
    static uint64_t seed;
    struct auto_cell cells[AUTO_TRAP_COSTS];
    unsigned over = 0;

    ck_assert(auto_judge(pattern, contexts, slices, ++seed, cells));
    for (const struct auto_cell *cell = cells; cell < cells + AUTO_TRAP_COSTS; cell++) {
        if (!(cell->excess <= bound))
            ck_abort_msg("%s, %u contexts of %u slices, trap %g: %.3f above %s", pattern->name,
                         contexts, slices, cell->trap, cell->excess, cell->rival);
        over += cell->excess > aim;
    }
    return over;
}

START_TEST(long_lives_stay_within_the_bound)
{
    for (const struct pattern_family *family = pattern_families; family->name; family++) {
        for (const struct pattern *pattern = family->patterns; pattern->name; pattern++)
            judge(pattern, context_counts[_i], SLICES, LONG_BOUND, LONG_BOUND);
    }
}

/* Runs that outlast the pauses between bursts would hide those pauses for ever. */
START_TEST(long_lives_of_brief_regular_bursts_stay_within_the_bound)
{
    static const struct habit habits[] = {
        {1, 1, 3, HABIT_IN_STEP},  {1, 2, 5, HABIT_IN_STEP},  {1, 1, 10, HABIT_IN_STEP},
        {1, 2, 14, HABIT_IN_STEP}, {1, 1, 21, HABIT_IN_STEP}, {1, 2, 95, HABIT_IN_STEP},
    };

    for (size_t i = 0; i < COUNT_OF(habits); i++)
        judge(&(struct pattern){"brief bursts", .rest = habits[i]}, 2, SLICES, LONG_BOUND,
              LONG_BOUND);
}

static bool is_constant(const struct habit *habit)
{
    return (habit->chance == 0 || habit->chance == 1) && (!habit->off || habit->off > SLICES);
}

/* Steady users, idle contexts and use at start-up, alone and mixed: chance plays no part. */
START_TEST(short_plain_lives_stay_within_the_bound)
{
    unsigned patterns = 0;

    for (const struct pattern_family *family = pattern_families; family->name; family++) {
        for (const struct pattern *pattern = family->patterns; pattern->name; pattern++) {
            if (pattern->chance || pattern->order != ORDER_TURNS || !is_constant(&pattern->rest) ||
                !is_constant(&pattern->lead) || pattern->rest.timing == HABIT_RELAY)
                continue;
            for (size_t i = 0; i < COUNT_OF(context_counts); i++)
                judge(pattern, context_counts[i], short_lives[_i], SHORT_BOUND, SHORT_BOUND);
            patterns++;
        }
    }
    ck_assert_uint_ge(patterns, 13);
}

/* In the other patterns a few random uses decide a short life, so the bound is on how often. */
START_TEST(short_lives_seldom_miss)
{
    unsigned cells = 0, over_bound = 0, over_aim = 0;

    for (const struct pattern_family *family = pattern_families; family->name; family++) {
        for (const struct pattern *pattern = family->patterns; pattern->name; pattern++) {
            for (size_t i = 0; i < COUNT_OF(context_counts); i++, cells += AUTO_TRAP_COSTS) {
                over_bound += judge(pattern, context_counts[i], short_lives[_i], SHORT_BOUND, 1);
                over_aim += judge(pattern, context_counts[i], short_lives[_i], SHORT_AIM, 1);
            }
        }
    }
    ck_assert_uint_le(over_bound, cells / 250);
    ck_assert_uint_le(over_aim, cells / 20);
}

/* Three contexts take `rounds` turns, and use the FPU in the first `used` of them. */
static struct vfpu_stats play_rounds(const char *name, unsigned used, unsigned rounds)
{
    static const struct unit_costs kernel = {10, 1, 1};
    struct trace trace = {0};
    struct vfpu_policy policy;
    struct play play;
    bool ok = vfpu_policy_parse(&policy, name, NULL) == 0;

    for (unsigned i = 0; i < 3 * rounds; i++)
        ok &= trace_add(&trace, (struct packed_row){.context = i % 3, .used = i / 3 < used}, 0);
    ck_assert(ok && play_policy(&trace, &policy, &kernel, &play));
    trace_free(&trace);
    return play.stats;
}

#define DEAR "auto:trap-cost=70000:save-cost=700:restore-cost=700"

/* The counter takes 12 and 48 traps a context here. */
START_TEST(short_steady_runs_take_few_traps)
{
    ck_assert_uint_le(play_rounds(DEAR, 300, 300).traps, 3 * 2);
    ck_assert_uint_le(play_rounds(DEAR, 2000, 2000).traps, 3 * 4);
}

/* The first run costs as much as the one trap that it saves. */
START_TEST(use_at_start_up_takes_no_trap)
{
    struct vfpu_stats stats = play_rounds(DEAR, 20, 2000);

    ck_assert_uint_eq(stats.traps, 0);
    ck_assert_uint_eq(stats.preloads, 3 * 50);
}

/* A steady user's run is at most 48 traps' cost long, however long the use before it. */
START_TEST(preloading_stops_when_use_does)
{
    ck_assert_uint_le(play_rounds("auto", SLICES, 2 * SLICES).restores, 3 * (SLICES + 48 * 5));
    ck_assert_uint_le(play_rounds(DEAR, SLICES, 2 * SLICES).restores, 3 * (SLICES + 48 * 50));
}

START_TEST(only_the_ratio_of_costs_matters)
{
    uint64_t traps = play_rounds("auto:trap-cost=10:save-cost=1:restore-cost=1", 5000, 5000).traps;

    ck_assert_uint_eq(
        play_rounds("auto:trap-cost=1000000000:save-cost=50000000:restore-cost=150000000", 5000,
                    5000)
            .traps,
        traps);
    ck_assert_uint_lt(play_rounds(DEAR, 5000, 5000).traps, traps);
}

START_TEST(extreme_costs_give_the_obvious_choice)
{
    ck_assert_uint_le(
        play_rounds("auto:trap-cost=1000000000:save-cost=1:restore-cost=1", SLICES, SLICES).traps,
        3 * 3);
    ck_assert_uint_le(
        play_rounds("auto:trap-cost=1:save-cost=1000000000:restore-cost=1000000000", 500, SLICES)
            .restores,
        3 * (500 + 1));
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, long_lives_stay_within_the_bound, 0, 3);
    tcase_add_test(tests, long_lives_of_brief_regular_bursts_stay_within_the_bound);
    tcase_add_loop_test(tests, short_plain_lives_stay_within_the_bound, 0, COUNT_OF(short_lives));
    tcase_add_loop_test(tests, short_lives_seldom_miss, 0, COUNT_OF(short_lives));
    tcase_add_test(tests, short_steady_runs_take_few_traps);
    tcase_add_test(tests, use_at_start_up_takes_no_trap);
    tcase_add_test(tests, preloading_stops_when_use_does);
    tcase_add_test(tests, only_the_ratio_of_costs_matters);
    tcase_add_test(tests, extreme_costs_give_the_obvious_choice);
}
