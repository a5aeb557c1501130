/* SPDX-License-Identifier: MIT */
/* The cost rule's reading of the costs that it is given. */
#include "fpu/core/cost.h"
#include "harness.h"

static uint32_t ratio(uint32_t trap, uint32_t save, uint32_t restore)
{
    struct vfpu_policy policy = {.trap_cost = trap, .save_cost = save, .restore_cost = restore};
    struct cost_model model;

    vfpu__cost_init(&model, &policy);
    return model.trap;
}

START_TEST(costs_that_are_not_given_are_ten_to_one_to_one)
{
    ck_assert_uint_eq(ratio(0, 0, 0), 5 * ratio(2, 1, 1));
    ck_assert_uint_eq(ratio(500, 0, 0), 250 * ratio(2, 1, 1));
    ck_assert_uint_eq(ratio(0, 2, 3), 2 * ratio(2, 1, 1));
}

START_TEST(the_ratio_neither_overflows_nor_vanishes)
{
    ck_assert_uint_eq(ratio(VFPU_COST_MAX, VFPU_COST_MAX, VFPU_COST_MAX), ratio(1, 1, 1));
    ck_assert_uint_eq(ratio(VFPU_COST_MAX, 1, 1), 1024 * ratio(2, 1, 1));
    ck_assert_uint_eq(ratio(1, VFPU_COST_MAX, VFPU_COST_MAX), 1);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, costs_that_are_not_given_are_ten_to_one_to_one);
    tcase_add_test(tests, the_ratio_neither_overflows_nor_vanishes);
}
