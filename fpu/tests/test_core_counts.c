/* SPDX-License-Identifier: MIT */
/* The policies' rules, as counts worked out from those rules. */
#include <ctype.h>
#include <string.h>

#include "fpu/tests/rig.h"

#define CONTEXTS 3

static struct rig rig, other;
static struct vfpu_context contexts[CONTEXTS];
static uint32_t areas[CONTEXTS][SLOTS];

#define A (&contexts[0])
#define B (&contexts[1])

static void start(const char *text, bool isolate, enum rig_kind kind)
{
    struct vfpu_policy policy = rig_policy(text);

    rig_simulate(&rig, &policy, kind);
    rig_simulate(&other, &policy, kind);
    for (unsigned i = 0; i < CONTEXTS; i++)
        rig.ops->create(&rig, &contexts[i], areas[i], isolate ? i : 0);
}

/*
 * A letter is a stretch of that context up to an exit: a capital uses the FPU. `!` ends the last
 * context named, and `.` leaves the vCPU idle.
 */
static void play(struct rig *on, const char *schedule, unsigned times)
{
    while (times--) {
        for (const char *at = schedule; *at; at++) {
            if (*at == '.') {
                REQUIRE_OK(vfpu_cpu_switch(&on->cpu, NULL));
                continue;
            }

            struct vfpu_context *context = &contexts[tolower(*at) - 'a'];

            REQUIRE_OK(vfpu_cpu_switch(&on->cpu, context));
            if (isupper(*at))
                rig_use(on);
            at += at[1] == '!';
            REQUIRE_OK(*at == '!' ? vfpu_context_end(&on->cpu, context) : vfpu_cpu_exit(&on->cpu));
        }
    }
}

static struct vfpu_stats stats_of(const struct rig *of)
{
    struct vfpu_stats stats;

    vfpu_cpu_stats(&of->cpu, &stats);
    return stats;
}

static const struct scenario {
    const char *policy;
    enum {
        SHARED,
        ISOLATED
    } domains;
    const char *schedule;
    size_t times;
    const char *then;
    uint64_t slices, traps, saves, restores, preloads, owner_hits;
} scenarios[] = {
    /* Two steady users. The counter takes 6 traps in each 256 slices: 4 times 6 in 1,001. */
    {"always", SHARED, "AB", 1000, "A!B!", 2002, 0, 2000, 2002, 2002, 0},
    {"eager", SHARED, "AB", 1000, "A!B!", 2002, 0, 2000, 2002, 2002, 0},
    {"semi-lazy", SHARED, "AB", 1000, "A!B!", 2002, 2002, 2000, 2002, 0, 0},
    {"lazy", SHARED, "AB", 1000, "A!B!", 2002, 2002, 2000, 2002, 0, 0},
    {"sleazy", SHARED, "AB", 1000, "A!B!", 2002, 48, 2000, 2002, 1954, 0},
    {"adaptive", SHARED, "AB", 1000, "A!B!", 2002, 48, 2000, 2002, 1954, 0},
    {"adaptive:threshold=2:period=64", SHARED, "AB", 128, "", 256, 12, 255, 256, 244, 0},
    {"adaptive:threshold=0:period=1", SHARED, "AB", 10, "", 20, 20, 19, 20, 0, 0},
    {"adaptive:threshold=255", SHARED, "AB", 300, "", 600, 600, 599, 600, 0, 0},
    /* One user beside an integer context. */
    {"eager", SHARED, "Ab", 100, "", 200, 0, 199, 200, 200, 0},
    {"semi-lazy", SHARED, "Ab", 100, "", 200, 100, 100, 100, 0, 0},
    {"sleazy", SHARED, "Ab", 100, "", 200, 6, 100, 100, 94, 0},
    {"lazy", SHARED, "Ab", 100, "", 200, 1, 0, 1, 0, 99},
    {"adaptive", SHARED, "Ab", 100, "", 200, 1, 0, 1, 0, 99},
    /* A yield with nothing else to run is no switch, though it is an exit. */
    {"eager", SHARED, "A", 10, "", 1, 0, 0, 1, 1, 0},
    {"always", SHARED, "A", 10, "", 1, 0, 10, 10, 10, 0},
    {"lazy:save=exit", SHARED, "Aa", 10, "", 1, 10, 10, 10, 0, 0},
    /* Idling is one. */
    {"eager", SHARED, "A.", 10, "", 10, 0, 10, 10, 10, 0},
    {"eager:save=demand", SHARED, "A.", 10, "", 10, 0, 0, 1, 1, 9},
    /* State that was never loaded, or whose context has ended, is never saved. */
    {"semi-lazy", SHARED, "abc", 10, "", 30, 0, 0, 0, 0, 0},
    {"lazy", SHARED, "A!B!C!", 1, "", 3, 3, 0, 3, 0, 0},
    /* A slice behind a closed gate clears the counter, so five uses in six never preload. */
    {"sleazy", SHARED, "AbAbAbAbAbab", 10, "", 120, 50, 50, 50, 0, 0},
    /* An owner hit neither adds to the counter nor clears it: A traps 6 times, B 6 times. */
    {"adaptive", SHARED, "AcacB", 8, "", 40, 12, 15, 16, 4, 8},
    /* Between domains every policy is eager, even after a save or an end. */
    {"lazy", ISOLATED, "Ab", 10, "", 20, 1, 19, 20, 19, 0},
    {"semi-lazy", ISOLATED, "A.b", 1, "", 2, 1, 1, 2, 1, 0},
    {"lazy", ISOLATED, "A!b", 1, "", 2, 1, 0, 2, 1, 0},
    /* Registers that nobody has used hide nothing. */
    {"lazy", ISOLATED, "abc", 10, "", 30, 0, 0, 0, 0, 0},
};

static void check_scenario(const struct scenario *scenario, enum rig_kind kind)
{
    struct vfpu_stats sum = {0}, stats;

    start(scenario->policy, scenario->domains == ISOLATED, kind);
    play(&rig, scenario->schedule, scenario->times);
    play(&rig, scenario->then, 1);
    for (unsigned i = 0; i < CONTEXTS; i++) {
        vfpu_context_stats(&contexts[i], &stats);
        sum.slices += stats.slices, sum.traps += stats.traps, sum.saves += stats.saves;
        sum.restores += stats.restores, sum.preloads += stats.preloads;
        sum.owner_hits += stats.owner_hits;
    }
    stats = stats_of(&rig);
#define EXPECT(what)                                                                \
    ck_assert_msg(stats.what == scenario->what, "%s on %s: %lu " #what ", not %lu", \
                  scenario->policy, scenario->schedule, stats.what, scenario->what)
    EXPECT(slices);
    EXPECT(traps);
    EXPECT(saves);
    EXPECT(restores);
    EXPECT(preloads);
    EXPECT(owner_hits);
    ck_assert(!memcmp(&sum, &stats, sizeof(sum)));
    ck_assert_uint_eq(rig.saves, stats.saves);
    ck_assert_uint_eq(rig.restores, stats.restores);
}

START_TEST(schedules_give_the_counts_of_the_rules)
{
    for (size_t i = 0; i < COUNT_OF(scenarios); i++)
        for (enum rig_kind kind = 0; kind < RIG_KINDS; kind++)
            check_scenario(&scenarios[i], kind);
}
END_TEST

START_TEST(every_kind_of_back_end_gives_the_same_counts)
{
    static const char *const stretches[] = {"A", "B", "C", "A", "B", "a", "b", "c", "."};
    struct vfpu_stats stats[RIG_KINDS];

    for (enum rig_kind kind = 0; kind < RIG_KINDS; kind++) {
        uint64_t seed = 1;

        start(vfpu_policy_name(_i / 2), _i % 2, kind);
        for (int step = 0; step < 20000; step++)
            play(&rig, stretches[test_random(&seed) % COUNT_OF(stretches)], 1);
        stats[kind] = stats_of(&rig);
        ck_assert_mem_eq(&stats[kind], &stats[0], sizeof(stats[0]));
    }
}
END_TEST

START_TEST(the_wrap_notices_that_use_has_stopped)
{
    start("sleazy", false, RIG_HOSTED);
    play(&rig, "Ab", 6);
    play(&rig, "ab", 1000);
    ck_assert_uint_eq(stats_of(&rig).traps, 6);
    ck_assert_uint_eq(stats_of(&rig).preloads, 250);
}
END_TEST

START_TEST(a_pinned_context_is_restored_at_once)
{
    start("lazy", false, RIG_HOSTED);
    play(&rig, "Ba", 1);
    vfpu_context_pin(&rig.cpu, A);
    REQUIRE_OK(vfpu_cpu_enter(&rig.cpu));
    ck_assert(!rig.closed);
    play(&rig, "Ba", 3);
    ck_assert_uint_eq(stats_of(&rig).preloads, 4);
}
END_TEST

START_TEST(state_follows_a_context_to_another_vcpu)
{
    start("lazy", false, RIG_HOSTED);
    play(&rig, "A.", 1);
    /* Running elsewhere without the FPU leaves the registers good. */
    play(&other, "a.", 1);
    play(&rig, "A.", 1);
    ck_assert_uint_eq(stats_of(&rig).owner_hits, 1);
    ck_assert_ptr_eq(vfpu_context_home(A), &rig.cpu);
    ck_assert_uint_eq(rig.kicks, 0);

    play(&other, "A.", 1);
    ck_assert_uint_eq(stats_of(&other).remote_flushes, 1);
    ck_assert_ptr_eq(vfpu_context_home(A), &other.cpu);
    play(&rig, "A.", 1);
    ck_assert_uint_eq(stats_of(&rig).owner_hits, 1);

    REQUIRE_OK(vfpu_context_end(NULL, A));
    ck_assert_ptr_null(vfpu_context_home(A));
    ck_assert_uint_eq(rig.saves + other.saves, 2);
}
END_TEST

START_TEST(reading_and_writing_do_not_disturb_the_policy)
{
    start("lazy", false, RIG_HOSTED);
    play(&rig, "A", 1);
    REQUIRE_OK(vfpu_context_read(&rig.cpu, A));
    REQUIRE_OK(vfpu_context_write(&rig.cpu, A));
    play(&rig, "AbA", 1);

    struct vfpu_stats expected = {
        .slices = 3, .traps = 1, .restores = 1, .owner_hits = 1, .reads = 1, .writes = 1};
    struct vfpu_stats stats = stats_of(&rig);

    ck_assert(!memcmp(&stats, &expected, sizeof(stats)));
}
END_TEST

/* Leaves A current on `rig`, with the value 7 live here, live on the other vCPU, or saved. */
static void place_a(int where)
{
    struct rig *user = where ? &other : &rig;

    start("lazy", false, RIG_HOSTED);
    play(user, "A", 1);
    user->ops->set(user, SLOT_VECTOR_1, 7);
    if (where)
        play(user, where == 1 ? "." : "C.", 1);
    play(&rig, "a", 1);
}

START_TEST(a_clone_has_its_parents_registers)
{
    place_a(_i);
    REQUIRE_OK(vfpu_context_clone(&rig.cpu, B, A, sizeof(areas[0])));
    ck_assert_uint_eq(stats_of(&rig).reads, _i == 0);
    ck_assert_uint_eq(stats_of(&rig).saves, 0);
    ck_assert_int_eq(vfpu_context_clone(&rig.cpu, A, B, sizeof(areas[0])), VFPU_ESTATE);
    play(&rig, "B", 1);
    ck_assert_uint_eq(rig.ops->get(&rig, SLOT_VECTOR_1), 7);
    rig.ops->set(&rig, SLOT_VECTOR_1, 8);
    play(&rig, "A", 1);
    ck_assert_uint_eq(rig.ops->get(&rig, SLOT_VECTOR_1), 7);
}
END_TEST

START_TEST(a_reset_keeps_only_the_statistics)
{
    struct vfpu_stats stats;

    place_a(_i);
    vfpu_context_pin(&rig.cpu, A);
    REQUIRE_OK(vfpu_context_reset(&rig.cpu, A, areas[1], sizeof(areas[0]), 0));
    play(&rig, "A", 1);
    ck_assert_uint_eq(rig.ops->get(&rig, SLOT_VECTOR_1), 0);
    play(&rig, "Ba", 1);
    vfpu_context_stats(A, &stats);
    ck_assert_uint_eq(stats.writes, _i == 0);
    ck_assert_uint_eq(stats.traps, _i == 0 ? 1 : 2);
    ck_assert_uint_eq(stats.preloads, 0);
}
END_TEST

START_TEST(calls_out_of_turn_are_refused)
{
    start("lazy", false, RIG_HOSTED);
    ck_assert_int_eq(vfpu_cpu_enter(&rig.cpu), VFPU_ESTATE);
    ck_assert_int_eq(vfpu_cpu_trap(&rig.cpu), VFPU_ESTATE);
    play(&rig, "A", 1);
    ck_assert_int_eq(vfpu_cpu_trap(&rig.cpu), VFPU_ESTATE);
    play(&rig, "b", 1);
    ck_assert_int_eq(vfpu_context_write(&rig.cpu, A), VFPU_ESTATE);
}
END_TEST

START_TEST(a_guests_own_ts_is_injected_and_loads_nothing)
{
    start(_i ? "eager" : "lazy", false, RIG_HOSTED);
    REQUIRE_OK(vfpu_context_set_ts(&rig.cpu, A, true));
    play(&rig, "Ba", 1);

    unsigned restores = rig.restores;

    ck_assert(rig.closed);
    ck_assert_int_eq(vfpu_cpu_trap(&rig.cpu), VFPU_TRAP_INJECT);
    ck_assert_uint_eq(rig.restores, restores);
    REQUIRE_OK(vfpu_context_set_ts(&rig.cpu, A, false));
    play(&rig, "A", 1);
    ck_assert_uint_eq(stats_of(&rig).traps, _i ? 0 : 2);
}
END_TEST

START_TEST(xcr0_is_checked_as_xsetbv_would)
{
    static const uint64_t good[] = {0x1, 0x3, 0x7, 0x1b, 0xe7, 0x201, 0x60003, 0x602ff};
    static const uint64_t bad[] = {0x0,  0x2,   0x5,     0xb,     0x13,    0x27,       0x67,
                                   0xe3, 0x103, 0x20003, 0x40003, 0x80003, 0x100000003};

    start("eager", false, RIG_NATIVE);
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        REQUIRE_OK(vfpu_context_set_xcr0(&rig.cpu, A, good[i]));
        play(&rig, "A", 1);
        ck_assert_uint_eq(rig.xcr0, good[i]);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        ck_assert_int_eq(vfpu_context_set_xcr0(&rig.cpu, A, bad[i]), VFPU_EINVAL);
    REQUIRE_OK(vfpu_cpu_flush(&rig.cpu));
    ck_assert_uint_eq(rig.xcr0, 0);
}
END_TEST

START_TEST(a_batch_of_borrows_saves_once_and_restores_by_policy)
{
    bool eager = _i;
    struct vfpu_borrow borrow;

    start(eager ? "eager" : "lazy", false, RIG_NATIVE);
    play(&rig, "A", 1);
    rig.wipes = 0;
    for (int i = 0; i < 5; i++) {
        REQUIRE_OK(vfpu_borrow_begin(&rig.cpu, &borrow, NULL));
        REQUIRE_OK(vfpu_borrow_end(&rig.cpu, &borrow));
    }
    ck_assert(rig.saves == 1 && rig.restores == 1 && rig.wipes == 0);
    play(&rig, "aa", 1);
    ck_assert(rig.restores == 1U + eager && rig.wipes == !eager && rig.closed == !eager);
    play(&rig, "A", 1);
    ck_assert(rig.saves == 1 && rig.restores == 2);
    ck_assert_uint_eq(stats_of(&rig).traps, eager ? 0 : 2);
}
END_TEST

START_TEST(a_light_borrow_keeps_the_owner)
{
    struct vfpu_borrow borrow;

    start("lazy", false, RIG_NATIVE);
    play(&rig, "Ab", 1);
    rig.wipes = 0;
    REQUIRE_OK(vfpu_borrow_light(&rig.cpu, &borrow, 0x8001));
    REQUIRE_OK(vfpu_borrow_end(&rig.cpu, &borrow));
    play(&rig, "b", 1);
    ck_assert(rig.closed);
    play(&rig, "A", 1);
    ck_assert(rig.saves == 0 && rig.restores == 1 && rig.wipes == 0);
}
END_TEST

START_TEST(misused_borrows_are_refused)
{
    static _Alignas(64) char area[VFPU_BORROW_AREA_SIZE + 1];
    struct vfpu_borrow outer, inner;

    start("lazy", false, RIG_NATIVE);
    ck_assert_int_eq(vfpu_borrow_light(&rig.cpu, &outer, 0), VFPU_EINVAL);
    ck_assert_int_eq(vfpu_borrow_light(&rig.cpu, &outer, 7), VFPU_EINVAL);
    ck_assert_int_eq(vfpu_borrow_light(&rig.cpu, &outer, 1 << 16), VFPU_EINVAL);
    ck_assert_int_eq(vfpu_borrow_begin(&rig.cpu, &outer, area + 1), VFPU_EALIGN);
    ck_assert_int_eq(vfpu_borrow_end(&rig.cpu, NULL), VFPU_ESTATE);
    REQUIRE_OK(vfpu_borrow_begin(&rig.cpu, &outer, area));
    REQUIRE_OK(vfpu_borrow_light(&rig.cpu, &inner, 1));
    ck_assert_int_eq(vfpu_borrow_end(&rig.cpu, &outer), VFPU_ESTATE);
    REQUIRE_OK(vfpu_borrow_end(&rig.cpu, &inner));
    ck_assert_int_eq(vfpu_borrow_unwind(&rig.cpu, &inner), VFPU_ESTATE);
    ck_assert_ptr_eq(vfpu_borrow_mark(&rig.cpu), &outer);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, schedules_give_the_counts_of_the_rules);
    tcase_add_loop_test(tests, every_kind_of_back_end_gives_the_same_counts, 0, 2 * 7);
    tcase_add_test(tests, the_wrap_notices_that_use_has_stopped);
    tcase_add_test(tests, a_pinned_context_is_restored_at_once);
    tcase_add_test(tests, state_follows_a_context_to_another_vcpu);
    tcase_add_test(tests, reading_and_writing_do_not_disturb_the_policy);
    tcase_add_loop_test(tests, a_clone_has_its_parents_registers, 0, 3);
    tcase_add_loop_test(tests, a_reset_keeps_only_the_statistics, 0, 3);
    tcase_add_test(tests, calls_out_of_turn_are_refused);
    tcase_add_loop_test(tests, a_guests_own_ts_is_injected_and_loads_nothing, 0, 2);
    tcase_add_test(tests, xcr0_is_checked_as_xsetbv_would);
    tcase_add_loop_test(tests, a_batch_of_borrows_saves_once_and_restores_by_policy, 0, 2);
    tcase_add_test(tests, a_light_borrow_keeps_the_owner);
    tcase_add_test(tests, misused_borrows_are_refused);
}
