/* SPDX-License-Identifier: MIT */
/* An embedder's slips: each is an error from the first call that can see it, and loses nothing. */
#include <string.h>

#include "fpu/tests/rig.h"

static struct vfpu_native native;
static struct vfpu_backend backend;
static struct vfpu_cpu cpu, other;
static struct vfpu_context a, b;
static _Alignas(64) char a_area[RIG_AREA_SIZE], b_area[RIG_AREA_SIZE];
static struct vfpu_policy policy;

/* What memory that was never set up may hold. */
static const int junk[] = {0, 0xcc, 0xff};

static int no_gate(void *arg, bool closed)
{
    (void)arg, (void)closed;
    return 0;
}

static void set_up(const char *text)
{
    struct vfpu_native_config config;

    policy = rig_policy(text);
    vfpu_native_probe(&config);
    REQUIRE_OK(vfpu_native_init(&native, &config, &backend));
    backend.gate = no_gate;
    REQUIRE_OK(vfpu_cpu_init(&cpu, &policy, &backend, &native));
    REQUIRE_OK(vfpu_native_area_init(&native, a_area, sizeof(a_area)));
    vfpu_context_init(&a, a_area, 0);
    vfpu_context_init(&b, b_area, 0);
}

START_TEST(a_back_end_must_come_before_its_areas_and_its_vcpu)
{
    struct vfpu_layout layout;

    set_up("eager");
    memset(&native, junk[_i], sizeof(native));
    REQUIRE_RESULT(vfpu_native_area_size(&native), 0);
    REQUIRE_RESULT(vfpu_native_area_init(&native, b_area, sizeof(b_area)), VFPU_EUNINIT);
    REQUIRE_OK(vfpu_layout_host(&layout));
    REQUIRE_RESULT(vfpu_native_export(&native, a_area, &layout, b_area, sizeof(b_area), NULL),
                   VFPU_EUNINIT);
    REQUIRE_RESULT(vfpu_native_import(&native, a_area, &layout, b_area, sizeof(b_area), NULL),
                   VFPU_EUNINIT);
    set_up("eager");
    REQUIRE_RESULT(vfpu_cpu_init(&other, &policy, &backend, NULL), VFPU_EUNINIT);
    REQUIRE_RESULT(vfpu_cpu_init(&other, &policy, &backend, &cpu), VFPU_EUNINIT);
}
END_TEST

START_TEST(a_bad_area_is_refused_at_its_first_switch_under_every_policy)
{
    for (unsigned i = 0; vfpu_policy_name(i); i++) {
        set_up(vfpu_policy_name(i));
        REQUIRE_OK(vfpu_cpu_switch(&cpu, &a));
        memset(b_area, junk[_i], sizeof(b_area));
        REQUIRE_RESULT(vfpu_cpu_switch(&cpu, &b), VFPU_EUNINIT);
        REQUIRE_RESULT(vfpu_context_reset(&cpu, &a, b_area, sizeof(b_area), 0), VFPU_EUNINIT);
        REQUIRE_RESULT(vfpu_context_reset(&cpu, &b, a_area, 64, 0), VFPU_ESIZE);
        REQUIRE_RESULT(vfpu_context_clone(&cpu, &b, &a, 64), VFPU_ESIZE);

        vfpu_context_init(&b, NULL, 0);
        REQUIRE_RESULT(vfpu_cpu_switch(&cpu, &b), VFPU_EUNINIT);
        vfpu_context_init(&b, b_area + 16, 0);
        REQUIRE_RESULT(vfpu_context_clone(&cpu, &b, &a, vfpu_native_area_size(&native)),
                       VFPU_EALIGN);
        REQUIRE_RESULT(vfpu_cpu_switch(&cpu, &b), VFPU_EALIGN);
        REQUIRE_OK(vfpu_cpu_enter(&cpu));
    }
}
END_TEST

START_TEST(a_vcpu_or_context_that_was_never_set_up_is_refused)
{
    struct vfpu_borrow borrow;

    set_up("eager");
    memset(&b, junk[_i], sizeof(b));
    REQUIRE_RESULT(vfpu_cpu_switch(&cpu, &b), VFPU_EUNINIT);
    REQUIRE_RESULT(vfpu_context_read(&cpu, &b), VFPU_EUNINIT);
    REQUIRE_RESULT(vfpu_context_clone(&cpu, &b, &a, sizeof(b_area)), VFPU_EUNINIT);

    memset(&other, junk[_i], sizeof(other));
    REQUIRE_RESULT(vfpu_cpu_switch(&other, &a), VFPU_EUNINIT);
    REQUIRE_RESULT(vfpu_cpu_trap(&other), VFPU_EUNINIT);
    REQUIRE_RESULT(vfpu_cpu_poll(&other), VFPU_EUNINIT);
    REQUIRE_RESULT(vfpu_cpu_flush(&other), VFPU_EUNINIT);
    REQUIRE_RESULT(vfpu_context_read(&other, &a), VFPU_EUNINIT);
    REQUIRE_RESULT(vfpu_context_set_ts(&other, &a, false), VFPU_EUNINIT);
    REQUIRE_RESULT(vfpu_borrow_begin(&other, &borrow, NULL), VFPU_EUNINIT);
    if (!junk[_i]) {
        REQUIRE_RESULT(vfpu_cpu_enter(&other), VFPU_EUNINIT);
        REQUIRE_RESULT(vfpu_cpu_exit(&other), VFPU_EUNINIT);
    }
}
END_TEST

START_TEST(a_write_needs_a_read_since_the_context_last_ran)
{
    set_up(vfpu_policy_name(_i));
    REQUIRE_OK(vfpu_native_area_init(&native, b_area, sizeof(b_area)));
    REQUIRE_OK(vfpu_context_write(&cpu, &a));
    for (int round = 0; round < 3; round++) {
        REQUIRE_OK(vfpu_cpu_switch(&cpu, &a));
        REQUIRE_RESULT(vfpu_context_write(&cpu, &a), VFPU_ESTALE);
        REQUIRE_OK(vfpu_context_read(&cpu, &a));
        REQUIRE_OK(vfpu_context_write(&cpu, &a));
        REQUIRE_OK(vfpu_context_write(&cpu, &a));
        REQUIRE_OK(vfpu_cpu_enter(&cpu));
        REQUIRE_RESULT(vfpu_context_write(&cpu, &a), VFPU_ESTALE);
        REQUIRE_OK(vfpu_context_read(&cpu, &a));
        REQUIRE_OK(vfpu_cpu_switch(&cpu, &b));
        REQUIRE_RESULT(vfpu_context_write(&cpu, &a), VFPU_ESTALE);
        REQUIRE_OK(vfpu_context_read(&cpu, &a));
    }
}
END_TEST

START_TEST(an_ended_context_is_refused_until_it_is_set_up_again)
{
    set_up(vfpu_policy_name(_i));
    REQUIRE_OK(vfpu_native_area_init(&native, b_area, sizeof(b_area)));
    REQUIRE_OK(vfpu_cpu_switch(&cpu, &a));
    REQUIRE_OK(vfpu_context_end(&cpu, &a));
    REQUIRE_RESULT(vfpu_cpu_switch(&cpu, &a), VFPU_EENDED);
    REQUIRE_RESULT(vfpu_context_clone(&cpu, &b, &a, sizeof(b_area)), VFPU_EENDED);
    REQUIRE_OK(vfpu_cpu_switch(&cpu, &b));
    REQUIRE_RESULT(vfpu_cpu_switch(&cpu, &a), VFPU_EENDED);
    REQUIRE_RESULT(vfpu_context_read(&cpu, &a), VFPU_EENDED);
    REQUIRE_RESULT(vfpu_context_write(&cpu, &a), VFPU_EENDED);
    REQUIRE_OK(vfpu_context_end(&cpu, &a));
    vfpu_context_init(&a, a_area, 0);
    REQUIRE_OK(vfpu_cpu_switch(&cpu, &a));
}
END_TEST

/* Not at the context's next FPU instruction, which may be hours later. */
START_TEST(a_missing_kick_fails_the_switch_that_would_need_it)
{
    set_up("lazy");
    REQUIRE_OK(vfpu_cpu_init(&other, &policy, &backend, &native));
    REQUIRE_OK(vfpu_cpu_switch(&cpu, &a));
    REQUIRE_OK(vfpu_cpu_trap(&cpu));
    REQUIRE_OK(vfpu_cpu_switch(&cpu, NULL));
    REQUIRE_RESULT(vfpu_cpu_switch(&other, &a), VFPU_ESTATE);
    REQUIRE_RESULT(vfpu_context_read(&other, &a), VFPU_ESTATE);
    REQUIRE_RESULT(vfpu_context_end(NULL, &a), VFPU_ESTATE);
    REQUIRE_OK(vfpu_cpu_flush(&cpu));
    REQUIRE_OK(vfpu_cpu_switch(&other, &a));
}
END_TEST

START_TEST(a_zeroed_layout_is_refused)
{
    struct vfpu_layout layout = {0};

    REQUIRE_RESULT(vfpu_image_init(&layout, a_area, sizeof(a_area)), VFPU_EUNINIT);
    REQUIRE_RESULT(vfpu_image_validate(&layout, a_area, 0), VFPU_EUNINIT);
    REQUIRE_RESULT(vfpu_snapshot_save(b_area, sizeof(b_area), &layout, a_area, sizeof(a_area)),
                   VFPU_EUNINIT);
    REQUIRE_RESULT(vfpu_layout_select(&layout, VFPU_FORM_FXSAVE, 0), VFPU_EUNINIT);
}
END_TEST

void add_tests(TCase *tests)
{
    int policies = 0;

    while (vfpu_policy_name(policies))
        policies++;
    tcase_add_loop_test(tests, a_back_end_must_come_before_its_areas_and_its_vcpu, 0, 3);
    tcase_add_loop_test(tests, a_bad_area_is_refused_at_its_first_switch_under_every_policy, 0, 3);
    tcase_add_loop_test(tests, a_vcpu_or_context_that_was_never_set_up_is_refused, 0, 3);
    tcase_add_loop_test(tests, a_write_needs_a_read_since_the_context_last_ran, 0, policies);
    tcase_add_loop_test(tests, an_ended_context_is_refused_until_it_is_set_up_again, 0, policies);
    tcase_add_test(tests, a_missing_kick_fails_the_switch_that_would_need_it);
    tcase_add_test(tests, a_zeroed_layout_is_refused);
}
