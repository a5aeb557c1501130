/* SPDX-License-Identifier: MIT */
/* Finding the thresholds by timing the kernels on this machine. */
#include "../core/freestanding.h"

#include "choice.h"

#define LINE        64
#define SMALLEST    1024
#define SLACK       (2 * VFPU_PAGE_SIZE) /* in each half of the scratch, for alignment and skew */
#define TRIALS      5
#define TRIAL_BYTES ((size_t)64 * 1024) /* short copies are repeated up to this */
#define MARGIN      32                  /* a challenger must win by this fraction of the time */
#define CACHED_MAX  ((size_t)256 * 1024)

struct ground {
    unsigned char *src, *dst; /* aligned to pages */
    size_t room;
};

struct contest {
    vfpu_copy_fn *holder, *challenger;
    uint64_t handicap; /* cycles added to each of the challenger's copies */
    bool read;         /* the result is read after each copy */
};

static uint64_t cycles(void)
{
    uint32_t low, high;

    __asm__ volatile("mfence; lfence; rdtsc; lfence" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
}

/* Once aligned and once not, at distances where neither aliasing nor `rep movs` is at its worst. */
static uint64_t time_copies(const struct ground *ground, vfpu_copy_fn *copy, size_t size,
                            size_t repeats, bool read)
{
    static const size_t skews[] = {VFPU_PAGE_SIZE / 2, VFPU_PAGE_SIZE / 2 + 9};
    uint64_t start = cycles();

    for (size_t i = 0; i < 2 * repeats; i++) {
        unsigned char *dst = ground->dst + skews[i >= repeats];

        copy(dst, ground->src, size);
        for (size_t at = 0; read && at < size; at += LINE)
            (void)((volatile unsigned char *)dst)[at];
    }
    return cycles() - start;
}

static bool challenger_wins(const struct ground *ground, const struct contest *contest, size_t size)
{
    size_t repeats = size < TRIAL_BYTES ? TRIAL_BYTES / size : 1;
    uint64_t held = UINT64_MAX, challenged = UINT64_MAX;

    /* Interruptions only add time, so the least is the truest. */
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        uint64_t a = time_copies(ground, contest->holder, size, repeats, contest->read);
        uint64_t b = time_copies(ground, contest->challenger, size, repeats, contest->read);

        held = a < held ? a : held;
        challenged = b < challenged ? b : challenged;
    }
    held -= held / MARGIN;
    return challenged < held && (held - challenged) / (2 * repeats) >= contest->handicap;
}

/* The size from which the challenger wins all the way up to `largest`, or SIZE_MAX. */
static size_t crossover(const struct ground *ground, const struct contest *contest, size_t smallest,
                        size_t largest)
{
    size_t from = SIZE_MAX;
    unsigned losses = 0;

    for (size_t size = largest; size >= smallest; size = size / 4 * 3) {
        if (challenger_wins(ground, contest, size)) {
            from = size;
            losses = 0;
        } else if (++losses == 2) { /* one alone may be a neighbour's doing */
            break;
        }
    }
    return from;
}

int vfpu_copy_calibrate(void *scratch, size_t size, uint64_t borrow_cycles,
                        struct vfpu_copy_thresholds *thresholds)
{
    const struct copy_kernel *kernels = vfpu__copy_kernels;
    struct copy_tuning tuning;
    struct ground ground;
    struct contest contest;
    unsigned vector, cached, integer;

    if (size < VFPU_COPY_SCRATCH_MIN)
        return VFPU_ESIZE;
    tuning = vfpu__copy_defaults(vfpu__copy_tuning().traits, vfpu__copy_caches());
    vector = copy_vector_kernel(tuning.traits);
    ground.room = (size / 2 - SLACK) & ~(size_t)(VFPU_PAGE_SIZE - 1);
    ground.src = (unsigned char *)scratch + -(uintptr_t)scratch % VFPU_PAGE_SIZE;
    ground.dst = ground.src + ground.room;
    /* Untouched memory may be one shared page of zeros, which would never leave the cache. */
    for (size_t at = 0; at < ground.room; at += LINE)
        ((volatile unsigned char *)ground.src)[at] = 1;

    *thresholds = (struct vfpu_copy_thresholds){0};
    thresholds->split_from = tuning.split_from; /* its gain is on cold data, which is not timed */

    contest =
        (struct contest){kernels[vector + FORM_SPLIT].move, kernels[KERNEL_REP].move, 0, false};
    thresholds->rep_from = crossover(&ground, &contest, SMALLEST, CACHED_MAX);

    cached = thresholds->rep_from == SIZE_MAX ? vector + FORM_SPLIT : KERNEL_REP;
    contest =
        (struct contest){kernels[cached].move, kernels[vector + FORM_NT_PREFETCH].move, 0, true};
    thresholds->nt_from = crossover(&ground, &contest, CACHED_MAX, ground.room);
    if (thresholds->nt_from == SIZE_MAX) /* then it lies beyond the scratch */
        thresholds->nt_from = tuning.nt_from > ground.room ? tuning.nt_from : 2 * ground.room;

    thresholds->borrow_from = tuning.borrow_from;
    if (borrow_cycles) {
        size_t from = SMALLEST / 4;

        integer = tuning.traits & TRAIT_ERMS ? KERNEL_REP : KERNEL_INTEGER;
        contest =
            (struct contest){kernels[integer].move, kernels[vector].move, borrow_cycles, false};
        while (from <= CACHED_MAX && !challenger_wins(&ground, &contest, from))
            from += from / 2;
        /* If it never pays in cache, it still does where stores bypass it. */
        thresholds->borrow_from = from <= CACHED_MAX ? from : thresholds->nt_from;
    }
    return 0;
}
