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

/* The history of a context whose slices all end so, unless it is preloaded. */
static struct cost_history live(struct cost_model *model, enum slice_outcome outcome,
                                unsigned slices)
{
    struct cost_history history = {0};

    while (slices-- > 0) {
        bool preloaded = outcome != SLICE_OWNER_HIT && vfpu__cost_preloads(model, &history);

        vfpu__cost_observe(model, &history, preloaded ? SLICE_PRELOADED : outcome);
    }
    return history;
}

/* The preloads that are left before the context's gate closes. */
static unsigned run_left(struct cost_model model, struct cost_history history)
{
    unsigned run = 0;

    for (; vfpu__cost_preloads(&model, &history); run++)
        vfpu__cost_observe(&model, &history, SLICE_PRELOADED);
    return run;
}

/* On a vCPU with no debt, at 12 pairs a trap. */
static unsigned first_run_of_child(enum slice_outcome creators_outcome, unsigned slices)
{
    struct cost_model model = model_of(12);
    struct cost_history creator = live(&model, creators_outcome, slices), child;

    vfpu__cost_inherit(&child, &creator);
    return run_left(model_of(12), child);
}

START_TEST(a_first_run_follows_the_creator)
{
    ck_assert_uint_eq(first_run_of_child(SLICE_UNUSED, 1000), 0);
    ck_assert_uint_eq(first_run_of_child(SLICE_UNUSED, 0), 12);
    /* A third of a debt of 158 pairs, less a doubt of 14, squared and over 4 traps. */
    ck_assert_uint_eq(first_run_of_child(SLICE_TRAPPED, 10000), 31);
}

/* A shell or `make` often has the vCPU to itself. */
START_TEST(a_creators_owner_hits_say_nothing_of_use)
{
    ck_assert_uint_eq(first_run_of_child(SLICE_OWNER_HIT, 1), 12);
    ck_assert_uint_eq(first_run_of_child(SLICE_OWNER_HIT, 1000), 12);
}

START_TEST(the_traps_of_others_lengthen_a_run_that_has_begun)
{
    struct cost_model model = model_of(12);
    const struct cost_history history = live(&model, SLICE_UNUSED, 10);

    ck_assert_uint_eq(run_left(model, history), 2);
    for (unsigned i = 0; i < 4; i++)
        vfpu__cost_observe(&model, &(struct cost_history){0}, SLICE_TRAPPED);
    ck_assert_uint_gt(run_left(model, history), 4 * 12);
}

START_TEST(idle_neighbours_do_not_shorten_a_run)
{
    struct cost_model model = model_of(12);
    const struct cost_history steady = live(&model, SLICE_TRAPPED, 10000);
    const unsigned alone = run_left(model_of(12), steady);

    live(&model, SLICE_UNUSED, 1000);
    ck_assert_uint_gt(alone, 0);
    ck_assert_uint_eq(run_left(model, steady), alone);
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

        uint32_t run = run_left(*model, *history);

        ck_assert_uint_le(run, 169 * (uint32_t)model->trap / (uint32_t)models[0].trap);
        longest = run > longest ? run : longest;
    }
    ck_assert_uint_gt(longest, 36 * 1024);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_first_run_follows_the_creator);
    tcase_add_test(tests, a_creators_owner_hits_say_nothing_of_use);
    tcase_add_test(tests, the_traps_of_others_lengthen_a_run_that_has_begun);
    tcase_add_test(tests, idle_neighbours_do_not_shorten_a_run);
    tcase_add_test(tests, any_outcomes_at_any_costs_leave_runs_bounded);
    tcase_add_test(tests, costs_that_are_not_given_are_ten_to_one_to_one);
    tcase_add_test(tests, the_ratio_neither_overflows_nor_vanishes);
}
