/* SPDX-License-Identifier: MIT */
/* Policies as text, and which ones a vCPU accepts. */
#include <stdio.h>
#include <stdlib.h>

#include "fpu/tests/rig.h"

static const struct {
    const char *name;
    enum vfpu_save save;
    enum vfpu_restore restore;
} named[] = {
    {"always", VFPU_SAVE_EXIT, VFPU_RESTORE_EAGER},
    {"eager", VFPU_SAVE_SWITCH, VFPU_RESTORE_EAGER},
    {"semi-lazy", VFPU_SAVE_SWITCH, VFPU_RESTORE_TRAP},
    {"lazy", VFPU_SAVE_DEMAND, VFPU_RESTORE_TRAP},
    {"sleazy", VFPU_SAVE_SWITCH, VFPU_RESTORE_COUNTER},
    {"adaptive", VFPU_SAVE_DEMAND, VFPU_RESTORE_COUNTER},
    {"auto", VFPU_SAVE_DEMAND, VFPU_RESTORE_COST},
};

START_TEST(each_name_is_its_pairing)
{
    for (unsigned i = 0; i < COUNT_OF(named); i++) {
        struct vfpu_policy policy = rig_policy(named[i].name);

        ck_assert_str_eq(vfpu_policy_name(i), named[i].name);
        ck_assert_int_eq(policy.save, named[i].save);
        ck_assert_int_eq(policy.restore, named[i].restore);
        ck_assert_uint_eq(policy.threshold, 5);
        ck_assert_uint_eq(policy.period, 256);
        ck_assert_uint_eq(policy.trap_cost | policy.save_cost | policy.restore_cost, 0);
    }
    ck_assert_ptr_null(vfpu_policy_name(COUNT_OF(named)));
}
END_TEST

START_TEST(settings_apply_in_order)
{
    struct vfpu_policy policy =
        rig_policy("eager:period=9:save=exit:restore=cost:threshold=0:period=256:"
                   "trap-cost=1000000000:save-cost=1:restore-cost=007");

    ck_assert_int_eq(policy.save, VFPU_SAVE_EXIT);
    ck_assert_int_eq(policy.restore, VFPU_RESTORE_COST);
    ck_assert_uint_eq(policy.threshold, 0);
    ck_assert_uint_eq(policy.period, 256);
    ck_assert_uint_eq(policy.trap_cost, 1000000000);
    ck_assert_uint_eq(policy.save_cost, 1);
    ck_assert_uint_eq(policy.restore_cost, 7);
}
END_TEST

START_TEST(bad_text_is_pointed_at_and_changes_nothing)
{
    static const struct {
        const char *text;
        int error;
        const char *where;
    } cases[] = {
        {"", VFPU_ENAME, ""},
        {"laz", VFPU_ENAME, "laz"},
        {"lazyy:period=2", VFPU_ENAME, "lazyy:period=2"},
        {":period=2", VFPU_ENAME, ":period=2"},
        {"lazy:", VFPU_ESETTING, ""},
        {"lazy::period=2", VFPU_ESETTING, ":period=2"},
        {"lazy:period=2:periods=2", VFPU_ESETTING, "periods=2"},
        {"lazy:period", VFPU_EVALUE, "period"},
        {"lazy:period:threshold=1", VFPU_EVALUE, "period:threshold=1"},
        {"lazy:period=", VFPU_EVALUE, "period="},
        {"lazy:period=0", VFPU_EVALUE, "period=0"},
        {"lazy:period=257", VFPU_EVALUE, "period=257"},
        {"lazy:period=2x", VFPU_EVALUE, "period=2x"},
        {"lazy:threshold=256", VFPU_EVALUE, "threshold=256"},
        {"lazy:threshold=-1", VFPU_EVALUE, "threshold=-1"},
        {"lazy:save=exits", VFPU_EVALUE, "save=exits"},
        {"lazy:restore=demand", VFPU_EVALUE, "restore=demand"},
        {"auto:trap-cost=0", VFPU_EVALUE, "trap-cost=0"},
        {"auto:save-cost=1000000001", VFPU_EVALUE, "save-cost=1000000001"},
        {"auto:save-cost=18446744073709551617", VFPU_EVALUE, "save-cost=18446744073709551617"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct vfpu_policy before = rig_policy("sleazy:period=7"), policy = before;
        const char *where = NULL;

        ck_assert_msg(vfpu_policy_parse(&policy, cases[i].text, &where) == cases[i].error, "%s",
                      cases[i].text);
        ck_assert_str_eq(where, cases[i].where);
        ck_assert_mem_eq(&policy, &before, sizeof(policy));
        ck_assert_int_eq(vfpu_policy_parse(&policy, cases[i].text, NULL), cases[i].error);
    }
}
END_TEST

static int no_save(void *arg, void *area)
{
    (void)arg, (void)area;
    return 0;
}

static int no_restore(void *arg, const void *area)
{
    (void)arg, (void)area;
    return 0;
}

static const struct vfpu_backend gateless = {.save = no_save, .restore = no_restore};

START_TEST(trapping_needs_a_gate)
{
    struct vfpu_cpu cpu;
    struct vfpu_context context;

    for (unsigned i = COUNT_OF(named); i-- > 0;) {
        struct vfpu_policy policy = rig_policy(named[i].name);

        ck_assert_int_eq(vfpu_cpu_init(&cpu, &policy, &gateless, NULL),
                         named[i].restore == VFPU_RESTORE_EAGER ? 0 : VFPU_ENOGATE);
    }
    vfpu_context_init(&context, NULL, 0);
    ck_assert_int_eq(vfpu_context_set_ts(&cpu, &context, true), VFPU_ENOGATE);
    ck_assert_int_eq(vfpu_context_set_xcr0(&cpu, &context, 3), VFPU_EUNSUPPORTED);
}
END_TEST

START_TEST(a_vcpu_refuses_what_is_out_of_range)
{
    struct vfpu_policy good = rig_policy("eager"), bad[7];
    struct vfpu_backend backends[] = {gateless, gateless, gateless};
    struct vfpu_cpu cpu;

    for (size_t i = 0; i < COUNT_OF(bad); i++)
        bad[i] = good;
    bad[0].save = VFPU_SAVE_DEMAND + 1;
    bad[1].restore = VFPU_RESTORE_COST + 1;
    bad[2].threshold = 256;
    bad[3].period = 0;
    bad[4].period = 257;
    bad[5].trap_cost = VFPU_COST_MAX + 1;
    bad[6].reserved[COUNT_OF(good.reserved) - 1] = 1;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_int_eq(vfpu_cpu_init(&cpu, &bad[i], &gateless, NULL), VFPU_EINVAL);
    backends[0].save = NULL;
    backends[1].restore = NULL;
    backends[2].reserved[COUNT_OF(gateless.reserved) - 1] = abort;
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        ck_assert_int_eq(vfpu_cpu_init(&cpu, &good, &backends[i], NULL), VFPU_EINVAL);
}
END_TEST

START_TEST(rules_have_the_names_that_are_parsed)
{
    struct vfpu_policy policy;
    char text[64];

    for (enum vfpu_save save = 0; save <= VFPU_SAVE_DEMAND; save++) {
        for (enum vfpu_restore restore = 0; restore <= VFPU_RESTORE_COST; restore++) {
            snprintf(text, sizeof(text), "lazy:save=%s:restore=%s", vfpu_policy_save_name(save),
                     vfpu_policy_restore_name(restore));
            ck_assert_int_eq(vfpu_policy_parse(&policy, text, NULL), 0);
            ck_assert(policy.save == save && policy.restore == restore);
        }
    }
    ck_assert_ptr_null(vfpu_policy_save_name(VFPU_SAVE_DEMAND + 1));
    ck_assert_ptr_null(vfpu_policy_restore_name(VFPU_RESTORE_COST + 1));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, rules_have_the_names_that_are_parsed);
    tcase_add_test(tests, each_name_is_its_pairing);
    tcase_add_test(tests, settings_apply_in_order);
    tcase_add_test(tests, bad_text_is_pointed_at_and_changes_nothing);
    tcase_add_test(tests, trapping_needs_a_gate);
    tcase_add_test(tests, a_vcpu_refuses_what_is_out_of_range);
}
