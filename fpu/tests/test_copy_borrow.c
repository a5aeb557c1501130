/* SPDX-License-Identifier: MIT */
/* Copies while a context's state is live in this processor's registers. */
#include <vfpu/copy.h>

#include "fpu/tests/rig.h"

#define PAGE     ((size_t)VFPU_PAGE_SIZE)
#define PAGES    16
#define CONTROLS 0x1234566 /* other rounding modes, and a value on the x87 stack */

#define LOW_16 "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define ALL_31 LOW_16 ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30"
#define EACH(numbers, instruction, base) \
    __asm__ volatile(".irp n," numbers "\n" instruction "\n.endr" : : "r"(base) : "memory")

/* Between them, these sizes reach every kernel that can be chosen. */
static const struct vfpu_copy_thresholds thresholds = {
    .split_from = 2 * PAGE, .rep_from = 4 * PAGE, .nt_from = 6 * PAGE, .borrow_from = 2 * PAGE};
static const size_t sizes[] = {8, 100, 1000, 2 * PAGE + 1, 4 * PAGE + 1, 6 * PAGE + 1};

static struct rig rig;
static struct vfpu_context context;
static _Alignas(64) uint8_t area[RIG_AREA_SIZE], borrow_area[VFPU_BORROW_AREA_SIZE];
static _Alignas(PAGE) uint8_t src[PAGES * PAGE], dst[PAGES * PAGE];
static uint8_t pattern[31][64]; /* register 31 is the rig's */
static unsigned width;

static void load_pattern(void)
{
    rig.ops->set(&rig, SLOT_CONTROLS, CONTROLS);
    if (width == 64)
        EACH(ALL_31, "vmovups 64*\\n(%0), %%zmm\\n", pattern);
    else if (width == 32)
        EACH(LOW_16, "vmovups 64*\\n(%0), %%ymm\\n", pattern);
    else
        EACH(LOW_16, "movups 64*\\n(%0), %%xmm\\n", pattern);
}

static bool pattern_is_live(void)
{
    static volatile uint8_t live[31][64];

    if (width == 64)
        EACH(ALL_31, "vmovups %%zmm\\n, 64*\\n(%0)", live);
    else if (width == 32)
        EACH(LOW_16, "vmovups %%ymm\\n, 64*\\n(%0)", live);
    else
        EACH(LOW_16, "movups %%xmm\\n, 64*\\n(%0)", live);
    for (unsigned i = 0; i < (width == 64 ? 31 : 16) * width; i++) {
        if (live[i / width][i % width] != pattern[i / width][i % width])
            return false;
    }
    return rig.ops->get(&rig, SLOT_CONTROLS) == CONTROLS;
}

static void start(const char *policy_name)
{
    struct vfpu_policy policy = rig_policy(policy_name);
    struct vfpu_native_config config;
    uint64_t seed = 1;

    width = __builtin_cpu_supports("avx512f") ? 64 : __builtin_cpu_supports("avx") ? 32 : 16;
    test_random_fill(&seed, src, sizeof(src));
    test_random_fill(&seed, pattern, sizeof(pattern));
    REQUIRE_OK(vfpu_copy_set_thresholds(&thresholds));
    vfpu_native_probe(&config);
    rig_real(&rig, &policy, config.method, config.flags);
    rig.ops->create(&rig, &context, area, 0);
    REQUIRE_OK(vfpu_cpu_switch(&rig.cpu, &context));
    rig_use(&rig);
    load_pattern();
}

/* Checks the first `size` bytes of dst against `from`, or zeros, and spoils them for the next. */
static void require_copied(const uint8_t *from, size_t size)
{
    volatile uint8_t *to = dst;

    for (size_t i = 0; i < size; i++) {
        REQUIRE(to[i] == (from ? from[i] : 0), "byte %zu of %zu is wrong", i, size);
        to[i] = 0xcc;
    }
}

/* Reading the counts is no part of a copy, and under a sanitizer it uses the registers. */
static void require_counts(unsigned saves, unsigned restores, unsigned traps)
{
    struct vfpu_stats stats;

    vfpu_cpu_stats(&rig.cpu, &stats);
    REQUIRE_RESULT(stats.saves, saves);
    REQUIRE_RESULT(stats.restores, restores);
    REQUIRE_RESULT(stats.traps, traps);
}

START_TEST(a_list_borrows_once_and_the_policy_restores)
{
    static const char *const policies[] = {"eager", "lazy"};
    struct vfpu_copy list[COUNT_OF(sizes)];
    bool lazy = _i == 1;
    size_t total = 0;

    for (size_t i = 0; i < COUNT_OF(sizes); total += sizes[i++])
        list[i] = (struct vfpu_copy){dst + total, src + total, sizes[i]};
    start(policies[_i]);
    REQUIRE_RESULT(vfpu_cpu_copy(&rig.cpu, list, COUNT_OF(list), borrow_area), 1);
    require_copied(src, total);
    REQUIRE_RESULT(vfpu_cpu_copy(&rig.cpu, list, COUNT_OF(list), NULL), 1);
    require_copied(src, total);
    REQUIRE(!pattern_is_live(), "the copy used no vector register");
    REQUIRE_OK(vfpu_cpu_enter(&rig.cpu));
    REQUIRE_RESULT(rig.closed, lazy);
    rig_use(&rig);
    REQUIRE(pattern_is_live(), "the context's registers were lost");
    /* One restore, and one trap if lazy, were the context's first. */
    require_counts(1, 2, lazy ? 2 : 0);
}
END_TEST

START_TEST(the_crossover_counts_the_whole_list)
{
    struct vfpu_copy list[] = {
        {dst, src, PAGE}, {dst + PAGE, src + PAGE, 4 * PAGE}, {dst + 5 * PAGE, src + 5 * PAGE, 0}};

    start("lazy");
    REQUIRE_RESULT(vfpu_cpu_copy(&rig.cpu, NULL, 0, NULL), 0);
    /* The second goes by `rep movs`, and so does not count. */
    list[2].size = PAGE - 1;
    REQUIRE_RESULT(vfpu_cpu_copy(&rig.cpu, list, COUNT_OF(list), NULL), 0);
    require_copied(src, 6 * PAGE - 1);
    REQUIRE(pattern_is_live(), "an integer copy changed a register");
    list[2].size = PAGE;
    REQUIRE_RESULT(vfpu_cpu_copy(&rig.cpu, list, COUNT_OF(list), NULL), 1);
    require_copied(src, 6 * PAGE);
    rig_use(&rig);
    REQUIRE(pattern_is_live(), "the context's registers were lost");
}
END_TEST

START_TEST(a_refused_borrow_falls_back_to_integers)
{
    struct vfpu_borrow outer;

    start("lazy");
    /* With no area, this borrow cannot be interrupted by another. */
    REQUIRE_OK(vfpu_borrow_begin(&rig.cpu, &outer, NULL));
    load_pattern();
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct vfpu_copy copy = {dst, src + 3, sizes[i]};

        REQUIRE_RESULT(vfpu_cpu_copy(&rig.cpu, &copy, 1, borrow_area), 0);
        require_copied(src + 3, sizes[i]);
        REQUIRE_RESULT(vfpu_cpu_copy(NULL, &copy, 1, NULL), 0);
        require_copied(src + 3, sizes[i]);
    }
    REQUIRE_RESULT(vfpu_cpu_copy_pages(NULL, dst, src, PAGES), 0);
    require_copied(src, PAGES * PAGE);
    REQUIRE_RESULT(vfpu_cpu_zero_pages(NULL, dst, PAGES), 0);
    require_copied(NULL, PAGES * PAGE);
    REQUIRE(pattern_is_live(), "an integer copy changed a register");
    REQUIRE_OK(vfpu_borrow_end(&rig.cpu, &outer));
}
END_TEST

START_TEST(pages_leave_the_owner_in_place)
{
    start("lazy");
    for (size_t count = 0; count <= PAGES; count++) {
        bool by_rep = count == 4 || count == 5;

        REQUIRE_RESULT(vfpu_cpu_copy_pages(&rig.cpu, dst, src, count), count && !by_rep);
        require_copied(src, count * PAGE);
        REQUIRE_RESULT(vfpu_cpu_zero_pages(&rig.cpu, dst, count), count && !by_rep);
        require_copied(NULL, count * PAGE);
        REQUIRE(pattern_is_live(), "%zu pages changed a register", count);
    }
    rig_use(&rig);
    require_counts(0, 1, 1);
}
END_TEST

START_TEST(a_back_end_that_lends_nothing_still_copies)
{
    struct vfpu_policy policy = rig_policy("eager");
    struct vfpu_copy copy = {dst, src, sizeof(dst)};
    uint64_t seed = 1;

    test_random_fill(&seed, src, sizeof(src));
    REQUIRE_OK(vfpu_copy_set_thresholds(&thresholds));
    rig_simulate(&rig, &policy, false);
    REQUIRE_RESULT(vfpu_cpu_copy(&rig.cpu, &copy, 1, NULL), 0);
    require_copied(src, sizeof(dst));
    REQUIRE_RESULT(vfpu_cpu_copy_pages(&rig.cpu, dst, src, PAGES), 0);
    require_copied(src, sizeof(dst));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_list_borrows_once_and_the_policy_restores, 0, 2);
    tcase_add_test(tests, the_crossover_counts_the_whole_list);
    tcase_add_test(tests, a_refused_borrow_falls_back_to_integers);
    tcase_add_test(tests, pages_leave_the_owner_in_place);
    tcase_add_test(tests, a_back_end_that_lends_nothing_still_copies);
}
