/* SPDX-License-Identifier: MIT */
/* The cost rule's reading of costs, and what a new context learns from its creator. */
#include "fpu/core/cost.h"
#include "harness.h"

static int32_t ratio(uint32_t trap, uint32_t save, uint32_t restore)
{
    struct vfpu_policy policy = {.trap_cost = trap, .save_cost = save, .restore_cost = restore};
    struct cost_model model;

    vfpu__cost_init(&model, &policy);
    return model.trap;
}

START_TEST(costs_that_are_not_given_are_ten_to_one_to_one)
{
    ck_assert_int_eq(ratio(0, 0, 0), 5 * ratio(2, 1, 1));
    ck_assert_int_eq(ratio(500, 0, 0), 250 * ratio(2, 1, 1));
    ck_assert_int_eq(ratio(0, 2, 3), 2 * ratio(2, 1, 1));
}

START_TEST(the_ratio_neither_overflows_nor_vanishes)
{
    ck_assert_int_eq(ratio(VFPU_COST_MAX, VFPU_COST_MAX, VFPU_COST_MAX), ratio(1, 1, 1));
    ck_assert_int_eq(ratio(VFPU_COST_MAX, 1, 1), 1024 * ratio(2, 1, 1));
    ck_assert_int_eq(ratio(1, VFPU_COST_MAX, VFPU_COST_MAX), 1);
}

static struct cost_model model_of(uint32_t pairs)
{
    struct vfpu_policy policy = {.trap_cost = 2 * pairs};
    struct cost_model model;

    vfpu__cost_init(&model, &policy);
    return model;
}

/* The history of a context that uses the FPU in every slice or in none, and is never the owner. */
static struct cost_history live(struct cost_model *model, bool uses, unsigned slices)
{
    struct cost_history history = {0};

    while (slices-- > 0) {
        enum slice_outcome unloaded = uses ? SLICE_TRAPPED : SLICE_UNUSED;

        vfpu__cost_observe(model, &history,
                           vfpu__cost_preloads(model, &history) ? SLICE_PRELOADED : unloaded);
    }
    return history;
}

static unsigned first_run(struct cost_model *model, struct cost_history creator)
{
    struct cost_history child;
    unsigned run = 0;

    vfpu__cost_inherit(&child, &creator);
    for (; vfpu__cost_preloads(model, &child); run++)
        vfpu__cost_observe(model, &child, SLICE_PRELOADED);
    return run;
}

START_TEST(a_first_run_follows_the_creator)
{
    struct cost_model model = model_of(12);

    ck_assert_uint_eq(first_run(&model, live(&model, false, 1000)), 0);
    ck_assert_uint_eq(first_run(&model, live(&model, false, 0)), 12);
    ck_assert_uint_eq(first_run(&model, live(&model, true, 1000)), 4 * 12);
}

/* Pins and domains preload against the rule's advice, and contexts move between vCPUs. */
START_TEST(any_outcomes_at_any_costs_leave_runs_bounded)
{
    struct cost_model models[] = {model_of(1), model_of(50), model_of(1024), {.trap = 1}};
    struct cost_history histories[3] = {0};
    uint64_t seed = 1;
    uint32_t longest = 0;

    models[1].slices = UINT32_MAX - 1000;
    for (unsigned i = 0; i < 20000; i++) {
        struct cost_model *model = &models[test_random(&seed) % COUNT_OF(models)];
        struct cost_history *history = &histories[test_random(&seed) % COUNT_OF(histories)];
        enum slice_outcome outcome = test_random(&seed) % (SLICE_OWNER_HIT + 1);

        for (unsigned repeats = 1U << test_random(&seed) % 13 >> 2 | 1; repeats > 0; repeats--)
            vfpu__cost_observe(model, history, outcome);
        longest = history->run > longest ? history->run : longest;
    }
    ck_assert_uint_gt(longest, 16 * 1024);
    ck_assert_uint_le(longest, 57 * 1024);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_first_run_follows_the_creator);
    tcase_add_test(tests, any_outcomes_at_any_costs_leave_runs_bounded);
    tcase_add_test(tests, costs_that_are_not_given_are_ten_to_one_to_one);
    tcase_add_test(tests, the_ratio_neither_overflows_nor_vanishes);
}
