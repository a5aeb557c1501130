/* SPDX-License-Identifier: MIT */
/* Which kernel is taken: on this processor, on others, and with thresholds set or calibrated. */
#include <stdlib.h>
#include <string.h>

#include "fpu/copy/choice.h"
#include "fpu/tests/copy_step.h"
#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"

#define KIB  ((size_t)1024)
#define MIB  (1024 * KIB)
#define PAGE ((size_t)VFPU_PAGE_SIZE)
#define FAR  ((uintptr_t)1 << 40 | 0x800) /* a distance at which nothing overlaps or aliases */

#define INTEL 0x756e6547
#define AMD   0x68747541

#define AVX    (1u << 27 | 1u << 28)
#define AVX2   (1u << 5)
#define ERMS   (1u << 9)
#define AVX512 (1u << 16 | 1u << 31)
#define FSRM   (1u << 4)
#define VNNI   (1u << 4)

static const struct model {
    const char *name;
    uint32_t vendor, last_leaf, leaf_1_ecx, leaf_7_ebx, leaf_7_edx, leaf_7_1_eax;
    uint64_t xcr0;
    size_t l2, l3;
    const char *short_copy, *medium_copy; /* of 1 KiB and of 64 KiB */
    size_t nt_from;
} models[] = {
    {"Core 2", INTEL, 5, 0, ~0u, ~0u, ~0u, 0, 4 * MIB, 0, "sse", "sse-split", 5 * MIB / 2},
    {"Haswell", INTEL, 13, AVX, AVX2 | ERMS, 0, 0, 7, 256 * KIB, 8 * MIB, "avx2", "rep-movs",
     5 * MIB},
    {"Skylake-SP", INTEL, 22, AVX, AVX2 | ERMS | AVX512, 0, 0, 0xe7, MIB, 32 * MIB, "avx2",
     "rep-movs", 20 * MIB},
    {"Emerald Rapids", INTEL, 32, AVX, AVX2 | ERMS | AVX512, FSRM, VNNI, 0x602e7, 2 * MIB,
     320 * MIB, "avx512", "rep-movs", 32 * MIB},
    {"Zen 3", AMD, 16, AVX, AVX2 | ERMS, FSRM, 0, 7, 512 * KIB, 32 * MIB, "avx2", "avx2-split",
     20 * MIB},
    {"Zen 4", AMD, 16, AVX, AVX2 | ERMS | AVX512, FSRM, 0, 0xe7, MIB, 32 * MIB, "avx512",
     "avx512-split", 20 * MIB},
    {"AVX-512 off in XCR0", AMD, 16, AVX, AVX2 | AVX512, 0, 0, 7, MIB, 32 * MIB, "avx2",
     "avx2-split", 20 * MIB},
    {"AVX off in XCR0", AMD, 16, AVX, AVX2 | AVX512, 0, 0, 3, MIB, 32 * MIB, "sse", "sse-split",
     20 * MIB},
    {"no OSXSAVE", AMD, 16, 1u << 28, AVX2, 0, 0, 0, MIB, 32 * MIB, "sse", "sse-split", 20 * MIB},
    {"no caches, Intel", INTEL, 13, AVX, AVX2, 0, 0, 7, 0, 0, "avx2", "avx2-split", 5 * MIB},
    {"no caches, AMD", AMD, 13, AVX, AVX2, 0, 0, 7, 0, 0, "avx2", "avx2-split", 5 * MIB},
    {"a tiny cache", INTEL, 13, AVX, AVX2, 0, 0, 7, KIB, 0, "avx2", "avx2-split", MIB},
};

static const struct model *model;

static struct copy_cpuid model_cpuid(uint32_t leaf, uint32_t subleaf)
{
    uint32_t cache_leaf = model->vendor == AMD ? 0x8000001d : 4;
    size_t cache = subleaf == 0 ? model->l2 : subleaf == 1 ? model->l3 : 0;

    if (leaf == 0)
        return (struct copy_cpuid){model->last_leaf, model->vendor, 0, 0};
    if (leaf == 0x80000000)
        return (struct copy_cpuid){model->vendor == AMD ? 0x80000020 : 0x80000008, 0, 0, 0};
    if (leaf == 1)
        return (struct copy_cpuid){0, 0, model->leaf_1_ecx, 0};
    if (leaf == 7 && subleaf == 0)
        return (struct copy_cpuid){1, model->leaf_7_ebx, 0, model->leaf_7_edx};
    if (leaf == 7)
        return (struct copy_cpuid){model->leaf_7_1_eax, 0, 0, 0};
    if (leaf == cache_leaf && cache) /* unified, 16 ways of 64-byte lines */
        return (struct copy_cpuid){3 | (2 + subleaf) << 5, 15u << 22 | 63, cache / KIB - 1, 0};
    return (struct copy_cpuid){0, 0, 0, 0};
}

static uint64_t model_xcr0(void)
{
    ck_assert_msg(model->xcr0, "%s: XGETBV would fault", model->name);
    return model->xcr0;
}

static struct copy_tuning tuning_of(const struct model *which)
{
    static const struct copy_processor processor = {model_cpuid, model_xcr0};

    model = which;
    return vfpu__copy_defaults(vfpu__copy_traits_of(&processor), vfpu__copy_caches_of(&processor));
}

START_TEST(defaults_suit_each_processor)
{
    struct copy_tuning tuning = tuning_of(&models[_i]);

    ck_assert_str_eq(vfpu_copy_kernel_name(copy_choose(&tuning, FAR, KIB)), model->short_copy);
    ck_assert_str_eq(vfpu_copy_kernel_name(copy_choose(&tuning, FAR, 64 * KIB)),
                     model->medium_copy);
    ck_assert_uint_eq(tuning.nt_from, model->nt_from);
    assert_contains(vfpu_copy_kernel_name(copy_choose(&tuning, FAR, tuning.nt_from)), "-nt");
    for (size_t size = 1; size < FAR / 2; size += size / 2 + 1) {
        const struct copy_kernel *move = &vfpu__copy_kernels[copy_choose(&tuning, FAR, size)];
        const struct copy_kernel *pages = &vfpu__copy_kernels[copy_choose_pages(&tuning, size)];

        ck_assert_uint_eq((move->needs | pages->needs) & ~tuning.traits, 0);
        ck_assert(pages->pages != NULL);
        ck_assert_uint_lt(copy_choose_integer(&tuning, FAR, size), KERNEL_MMX);
    }
}
END_TEST

START_TEST(rep_movs_is_kept_from_its_collapse)
{
    struct copy_tuning zen = {.traits = TRAIT_AMD | TRAIT_ERMS, SIZE_MAX, 1, SIZE_MAX, 1};
    struct copy_tuning intel = {.traits = TRAIT_ERMS, SIZE_MAX, 1, SIZE_MAX, 1};

    for (uintptr_t distance = 0; distance < PAGE; distance++) {
        bool near = distance > 0 && distance < 64;

        ck_assert((copy_choose(&zen, MIB + distance, PAGE) == KERNEL_REP) == !near);
        ck_assert((copy_choose_integer(&zen, MIB + distance, PAGE) == KERNEL_REP) == !near);
        ck_assert(copy_choose(&intel, MIB / 2 + distance, PAGE) == KERNEL_REP);
        ck_assert((copy_choose(&intel, MIB + distance, PAGE) == KERNEL_REP) ==
                  (distance == 0 || distance >= 512));
        ck_assert(copy_choose_integer(&intel, MIB + distance, PAGE) == KERNEL_REP);
        ck_assert((copy_choose_integer(&intel, 4096 * MIB + distance, PAGE) == KERNEL_REP) ==
                  !near);
    }
}
END_TEST

START_TEST(kernels_are_offered_as_the_host_has_them)
{
    unsigned count = 0;

    for (const char *name; (name = vfpu_copy_kernel_name(count)); count++) {
        bool has = strncmp(name, "avx512", 6) == 0 ? __builtin_cpu_supports("avx512vl")
                   : strncmp(name, "avx2", 4) == 0 ? __builtin_cpu_supports("avx2")
                                                   : true;

        ck_assert_msg((vfpu_copy_kernel(count) != NULL) == has, "%s", name);
    }
    ck_assert_uint_eq(count, KERNEL_COUNT);
    ck_assert(vfpu_copy_kernel(count) == NULL && vfpu_copy_kernel(~0u) == NULL);
}
END_TEST

static void check_copy(size_t size)
{
    uint8_t *src = malloc(size + 3), *dst = calloc(1, size + 2);
    uint64_t seed = size;

    ck_assert(src && dst);
    test_random_fill(&seed, src, size + 3);
    ck_assert_ptr_eq(vfpu_memcpy(dst + 1, src + 3, size), dst + 1);
    ck_assert(memcmp(dst + 1, src + 3, size) == 0 && dst[0] == 0 && dst[size + 1] == 0);
    vfpu_memmove(dst + 2, dst + 1, size);
    ck_assert_int_eq(memcmp(dst + 2, src + 3, size), 0);
    free(src);
    free(dst);
}

START_TEST(copies_are_right_around_each_threshold)
{
    static const struct vfpu_copy_thresholds settings[] = {
        {0},
        {.split_from = 1, .rep_from = SIZE_MAX, .nt_from = SIZE_MAX},
        {.split_from = 1000, .rep_from = 5000, .nt_from = 9000},
        {.split_from = 9000, .rep_from = 1, .nt_from = 700},
    };
    struct vfpu_copy_thresholds now;

    ck_assert_int_eq(vfpu_copy_set_thresholds(&settings[_i]), 0);
    vfpu_copy_get_thresholds(&now);
    const size_t edges[] = {COPY_UNROLLED_MAX, now.split_from, now.rep_from, now.nt_from};

    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        for (size_t size = edges[i] - 1; edges[i] != SIZE_MAX && size <= edges[i] + 1; size++)
            check_copy(size);
    }
}
END_TEST

static unsigned entered;

static void note_kernel(uintptr_t next)
{
    for (unsigned i = 0; i < KERNEL_COUNT; i++) {
        if (next == (uintptr_t)vfpu__copy_kernels[i].move)
            entered = i;
    }
}

/* The entry points decide in assembly. Reports count bytes by what vfpu_copy_choice() says. */
START_TEST(the_kernel_reported_is_the_one_that_runs)
{
    static const struct vfpu_copy_thresholds settings = {600, 700, 800, 0, {0}};
    static const size_t sizes[] = {100, 599, 600, 699, 700, 799, 800};
    static _Alignas(PAGE) char buffer[PAGE];
    unsigned plain = copy_vector_kernel(vfpu__copy_traits());
    const unsigned expected[] = {
        plain,      plain,      plain + FORM_SPLIT,      plain + FORM_SPLIT,
        KERNEL_REP, KERNEL_REP, plain + FORM_NT_PREFETCH};

    ck_assert_int_eq(vfpu_copy_set_thresholds(&settings), 0);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        entered = plain; /* which the entry points have in line */
        copy_stepping(vfpu_memcpy, buffer + PAGE / 2, buffer, sizes[i], note_kernel);
        ck_assert_uint_eq(entered, expected[i]);
        ck_assert_uint_eq(vfpu_copy_choice(buffer + PAGE / 2, buffer, sizes[i]), expected[i]);
        ck_assert_uint_eq(vfpu_copy_choice(buffer + 64, buffer, sizes[i]), plain);
    }
}
END_TEST

START_TEST(pages_are_right_with_each_kernel)
{
    static const struct vfpu_copy_thresholds settings = {2 * PAGE, 4 * PAGE, 6 * PAGE, 0, {0}};
    static _Alignas(PAGE) uint8_t src[8 * PAGE], dst[9 * PAGE], zeros[8 * PAGE];
    uint64_t seed = 1;

    ck_assert_int_eq(vfpu_copy_set_thresholds(&settings), 0);
    ck_assert_uint_eq(vfpu_copy_pages_choice(4), KERNEL_REP);
    assert_contains(vfpu_copy_kernel_name(vfpu_copy_pages_choice(3)), "-split");
    assert_contains(vfpu_copy_kernel_name(vfpu_copy_pages_choice(6)), "-nt");
    test_random_fill(&seed, src, sizeof(src));
    for (size_t count = 0; count <= 8; count++) {
        memset(dst, 0xcc, sizeof(dst));
        vfpu_copy_pages(dst, src, count);
        ck_assert(memcmp(dst, src, count * PAGE) == 0 && dst[count * PAGE] == 0xcc);
        vfpu_zero_pages(dst, count);
        ck_assert(memcmp(dst, zeros, count * PAGE) == 0 && dst[count * PAGE] == 0xcc);
    }
}
END_TEST

START_TEST(thresholds_are_set_and_brought_back)
{
    struct vfpu_copy_thresholds defaults, now, given = {.nt_from = 12345};

    memset(&defaults, 0xcc, sizeof(defaults));
    vfpu_copy_get_thresholds(&defaults);
    ck_assert_int_eq(vfpu_copy_set_thresholds(&defaults), 0);
    ck_assert_int_eq(vfpu_copy_set_thresholds(&given), 0);
    given.nt_from = 1;
    given.reserved[COUNT_OF(given.reserved) - 1] = 1;
    ck_assert_int_eq(vfpu_copy_set_thresholds(&given), VFPU_EINVAL);
    vfpu_copy_get_thresholds(&now);
    ck_assert_uint_eq(now.nt_from, 12345);
    ck_assert_uint_eq(now.split_from, defaults.split_from);
    ck_assert_int_eq(vfpu_copy_set_thresholds(NULL), 0);
    vfpu_copy_get_thresholds(&now);
    ck_assert_mem_eq(&now, &defaults, sizeof(now));
}
END_TEST

START_TEST(calibration_stays_in_its_scratch)
{
    static uint8_t memory[1 + VFPU_COPY_SCRATCH_MIN + 1];
    struct vfpu_copy_thresholds before, found, after;

    vfpu_copy_get_thresholds(&before);
    ck_assert_int_eq(vfpu_copy_calibrate(memory, VFPU_COPY_SCRATCH_MIN - 1, 0, &found), VFPU_ESIZE);
    ck_assert_int_eq(vfpu_copy_calibrate(memory + 1, VFPU_COPY_SCRATCH_MIN, 0, &found), 0);
    ck_assert_uint_eq(found.borrow_from, before.borrow_from);
    /* No copy in cache can earn a borrow as dear as this. */
    ck_assert_int_eq(vfpu_copy_calibrate(memory + 1, VFPU_COPY_SCRATCH_MIN, UINT64_MAX, &found), 0);
    ck_assert_uint_eq(found.borrow_from, found.nt_from);
    ck_assert(memory[0] == 0 && memory[sizeof(memory) - 1] == 0);
    vfpu_copy_get_thresholds(&after);
    ck_assert_mem_eq(&before, &after, sizeof(before));
    ck_assert_int_eq(vfpu_copy_set_thresholds(&found), 0);
}
END_TEST

START_TEST(every_way_of_linking_works)
{
    static const char *const ways[] = {"shared", "core", "static", "static-pie"};
    struct outcome outcome;

    if (_i >= 2 && test_shell("test -e $BUILD/fpu/tests/copy_user_%s", ways[_i]).status != 0)
        test_skip("the sanitizers cannot link a %s program", ways[_i]);
    outcome = test_shell("$BUILD/fpu/tests/copy_user_%s", ways[_i]);
    assert_status(outcome, 0);
    ck_assert_str_eq(outcome.out, vfpu_copy_kernel_name(vfpu_copy_choice(NULL, NULL, 1)));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, defaults_suit_each_processor, 0, COUNT_OF(models));
    tcase_add_test(tests, rep_movs_is_kept_from_its_collapse);
    tcase_add_test(tests, kernels_are_offered_as_the_host_has_them);
    tcase_add_loop_test(tests, copies_are_right_around_each_threshold, 0, 4);
    tcase_add_test(tests, the_kernel_reported_is_the_one_that_runs);
    tcase_add_test(tests, pages_are_right_with_each_kernel);
    tcase_add_test(tests, thresholds_are_set_and_brought_back);
    tcase_add_test(tests, calibration_stays_in_its_scratch);
    tcase_add_loop_test(tests, every_way_of_linking_works, 0, 4);
}
