/* SPDX-License-Identifier: MIT */
/* Every kernel and entry point against a byte-wise reference. */
#include <string.h>
#include <sys/mman.h>

#include "fpu/copy/choice.h"
#include "fpu/tests/copy_step.h"
#include "fpu/tests/harness.h"

#define LINE     64
#define PAGE     ((size_t)VFPU_PAGE_SIZE)
#define KIB      1024
#define MARGIN   320 /* beside dst, where a stray store would land: more than the widest round */
#define SPAN     (16 * PAGE)
#define ALIASING 0xf00 /* the mask of processors whose loops may run downward */

vfpu_copy_fn vfpu__sse_auto, vfpu__avx2_auto, vfpu__avx512_auto;
vfpu_copy_fn copy_model_move, copy_model_auto, copy_model_split, copy_model_nt,
    copy_model_nt_prefetch;
copy_pages_fn copy_model_pages, copy_model_pages_split, copy_model_pages_nt;

static const struct copy_kernel others[] = {
    {"vfpu_memcpy", 0, vfpu_memcpy, NULL},
    {"vfpu_memmove", 0, vfpu_memmove, NULL},
    {"the sse entry", 0, vfpu__sse_auto, NULL},
    {"the avx2 entry", TRAIT_AVX2, vfpu__avx2_auto, NULL},
    {"the avx512 entry", TRAIT_AVX512, vfpu__avx512_auto, NULL},
    {"model entry", 0, copy_model_auto, NULL},
    {"model", 0, copy_model_move, copy_model_pages},
    {"model-split", 0, copy_model_split, copy_model_pages_split},
    {"model-nt", 0, copy_model_nt, copy_model_pages_nt},
    {"model-nt-prefetch", 0, copy_model_nt_prefetch, NULL},
};

#define SUBJECTS (KERNEL_COUNT + (int)COUNT_OF(others))

static const struct copy_kernel *subject;
/* Each is SPAN bytes between two guard pages. `source` is read-only and has no zero byte. */
static uint8_t *source, *target;
static const uint8_t zeros[SPAN];

static uint8_t *map_guarded(void)
{
    uint8_t *start = mmap(NULL, SPAN + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    ck_assert_ptr_ne(start, MAP_FAILED);
    ck_assert_int_eq(mprotect(start + PAGE, SPAN, PROT_READ | PROT_WRITE), 0);
    return start + PAGE;
}

static size_t at_most(size_t value, size_t most)
{
    return value < most ? value : most;
}

static void check_apart(size_t to, size_t from, size_t size)
{
    size_t before = at_most(to, MARGIN), after = at_most(SPAN - to - size, MARGIN);
    uint8_t *dst = target + to;

    if (subject->move(dst, source + from, size) != dst || memcmp(dst, source + from, size) != 0 ||
        memcmp(dst - before, zeros, before) != 0 || memcmp(dst + size, zeros, after) != 0)
        ck_abort_msg("%s: %zu bytes from offset %zu to %zu", subject->name, size, from, to);
    memset(dst, 0, size);
}

/* Within one buffer. Since that starts as a copy of `source`, each byte's right value is known. */
static void check_within(size_t to, size_t from, size_t size)
{
    size_t before = at_most(to, MARGIN), after = at_most(SPAN - to - size, MARGIN);
    uint8_t *dst = target + to;

    if (subject->move(dst, target + from, size) != dst || memcmp(dst, source + from, size) != 0 ||
        memcmp(dst - before, source + to - before, before) != 0 ||
        memcmp(dst + size, source + to + size, after) != 0)
        ck_abort_msg("%s: %zu bytes from offset %zu to %zu of one buffer", subject->name, size,
                     from, to);
    memcpy(dst, source + to, size);
}

static void check_lengths_and_alignments(void)
{
    /* The slow ones take each length with each alignment of dst, and one in 32 of those of src. */
    size_t step = subject >= others && subject < others + COUNT_OF(others) ? 32 : 1;

    if (strstr(subject->name, "-nt"))
        step = 32;
    for (size_t size = 0; size <= KIB; size++) {
        for (size_t to = 0; to < LINE; to++) {
            for (size_t from = (size + to / 2) % step; from < LINE; from += step)
                check_apart(PAGE + PAGE / 2 + to, PAGE + from, size);
        }
    }
}

static void check_guard_pages(void)
{
    for (size_t size = 0; size <= SPAN; size += size < KIB ? 1 : size / 8) {
        for (size_t skew = 0; skew < LINE && size + skew <= SPAN; skew += 7) {
            check_apart(skew, 0, size);
            check_apart(0, skew, size);
            check_apart(SPAN - size - skew, SPAN - size, size);
            check_apart(SPAN - size, SPAN - size - skew, size);
        }
    }
}

/* Long enough for two halves, at every distance that changes how they are laid out. */
static void check_long(void)
{
    uint64_t seed = 1;

    for (int i = 0; i < 2000; i++) {
        size_t size = test_random(&seed) % (i % 4 ? 3 * PAGE : SPAN - PAGE);

        check_apart(test_random(&seed) % PAGE, test_random(&seed) % PAGE, size);
    }
    for (size_t halves = 2 * KIB; halves <= 12 * KIB; halves += 2 * KIB) {
        for (size_t size = halves - 2; size <= halves + LINE + 2; size++) {
            for (size_t distance = 0; distance < PAGE; distance += KIB - 1)
                check_apart(PAGE + distance, PAGE, size);
        }
    }
}

static void check_overlaps(void)
{
    uint64_t seed = 2;

    memcpy(target, source, SPAN);
    for (size_t size = 0; size <= KIB + LINE; size++) {
        /* Every short shift, and those that barely overlap or barely do not. */
        for (size_t shift = 0; shift <= size + 1; shift++) {
            size_t low = PAGE + test_random(&seed) % LINE;

            if (shift > LINE + 1 && shift + 2 < size && (shift + size) % 29)
                continue;
            check_within(low, low + shift, size);
            check_within(low + shift, low, size);
        }
    }
    for (int i = 0; i < 300; i++) {
        size_t size = 1 + test_random(&seed) % (SPAN / 2), shift = test_random(&seed) % size;

        check_within(0, shift, size);
        check_within(shift, 0, size);
        check_within(SPAN - size, SPAN - size - shift, size);
        check_within(SPAN - size - shift, SPAN - size, size);
    }
    ck_assert_int_eq(memcmp(target, source, SPAN), 0);
    memset(target, 0, SPAN);
}

static void check_pages(void)
{
    for (size_t size = PAGE; subject->pages && size <= SPAN; size += PAGE) {
        subject->pages(target, source + SPAN - size, size);
        ck_assert_int_eq(memcmp(target, source + SPAN - size, size), 0);
        ck_assert_int_eq(memcmp(target + size, zeros, SPAN - size), 0);
        memcpy(target, source, SPAN);
        subject->pages(target + SPAN - size, NULL, size);
        ck_assert_int_eq(memcmp(target, source, SPAN - size), 0);
        ck_assert_int_eq(memcmp(target + SPAN - size, zeros, size), 0);
        memset(target, 0, SPAN);
    }
}

static void choose_subject(int index)
{
    uint64_t seed = 3;

    subject = index < KERNEL_COUNT ? &vfpu__copy_kernels[index] : &others[index - KERNEL_COUNT];
    if (subject->needs & ~vfpu__copy_tuning().traits)
        test_skip("this processor lacks %s", subject->name);
    source = map_guarded();
    target = map_guarded();
    for (size_t i = 0; i < SPAN; i++)
        source[i] = 1 + test_random(&seed) % 255;
    ck_assert_int_eq(mprotect(source, SPAN, PROT_READ), 0);
}

static volatile uint64_t shared_from, shared_to;
static uint64_t stored;
static unsigned stores, steps;

/* Another vCPU that rewrites both values between any two instructions. */
static void meddle(uintptr_t next)
{
    (void)next;
    if (shared_to) {
        stored = shared_to;
        stores++;
        shared_to = 0;
    }
    shared_from = (1 + steps++ % 255) * UINT64_C(0x0101010101010101);
}

static void check_values_are_whole(void)
{
    for (size_t size = 2; size <= 8; size *= 2) {
        uint64_t mask = UINT64_MAX >> (64 - 8 * size);

        stores = 0;
        copy_stepping(subject->move, (void *)&shared_to, (void *)&shared_from, size, meddle);
        ck_assert_msg(stores == 1, "%s: %u stores for %zu bytes", subject->name, stores, size);
        ck_assert_msg(stored == ((stored & 0xff) * UINT64_C(0x0101010101010101) & mask),
                      "%s tore %zu bytes: %#llx", subject->name, size, (unsigned long long)stored);
    }
}

START_TEST(copies_match_the_reference)
{
    choose_subject(_i);
    check_values_are_whole();
    check_lengths_and_alignments();
    check_overlaps();
    check_pages();
    vfpu__copy_alias_mask = UINT32_MAX;
    check_guard_pages();
    check_long();
    vfpu__copy_alias_mask = ALIASING;
    check_guard_pages();
    check_long();
    ck_assert_int_eq(memcmp(target, zeros, SPAN), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, copies_match_the_reference, 0, SUBJECTS);
}
