/* SPDX-License-Identifier: MIT */
/* Which kernel a copy takes. The rules are pure functions, so tests can try any processor's. */
#ifndef FPU_COPY_CHOICE_H
#define FPU_COPY_CHOICE_H

#include "kernels.h"

#pragma GCC visibility push(hidden)

/* The widest kernel moves this much with no loop, and before it looks at any threshold. */
#define COPY_UNROLLED_MAX 512

/* `rep movs` takes as long to start as integer moves take for about this much. */
#define COPY_REP_BEATS_INTEGER 512

/* A processor's traits, and the thresholds of <vfpu/copy.h>. */
struct copy_tuning {
    unsigned traits;
    size_t split_from, rep_from, nt_from, borrow_from;
};

struct copy_tuning vfpu__copy_defaults(unsigned traits, struct copy_caches caches);

/* The host's, as now set. */
struct copy_tuning vfpu__copy_tuning(void);

/* For the assembly. A loop that may run either way runs downward if dst - src has none of these. */
extern uint32_t vfpu__copy_alias_mask;
/* From this size an entry point calls vfpu__copy_form(). It is 0 until the first does so. */
extern size_t vfpu__copy_choose_from;
/* The form of vector kernel that a copy takes, or a negative number for `rep movs`. */
int vfpu__copy_form(const void *dst, const void *src, size_t size);

static inline bool copy_apart(uintptr_t distance, size_t size)
{
    return distance >= size && -distance >= size;
}

/*
 * `rep movs` moves a byte at a time if dst seems to be less than a line above src, at a twentieth
 * of its speed. AMD's processors compare 12 bits of the addresses, and Intel's 32.
 */
static inline bool copy_rep_collapses(unsigned traits, uintptr_t distance)
{
    uint32_t seen = (uint32_t)distance & (traits & TRAIT_AMD ? VFPU_PAGE_SIZE - 1 : UINT32_MAX);

    return seen > 0 && seen < 64;
}

/*
 * On Intel, a load also waits for a recent store with the same low 20 bits of physical address, and
 * huge pages keep those bits. Every upward copy then crawls, but vectors least.
 */
static inline bool copy_rep_stalls(unsigned traits, uintptr_t distance)
{
    uintptr_t seen = distance % (1U << 20);

    return traits & TRAIT_AMD ? copy_rep_collapses(traits, distance) : seen > 0 && seen < 512;
}

/* In these, `distance` is dst - src. */
static inline unsigned copy_choose(const struct copy_tuning *tuning, uintptr_t distance,
                                   size_t size)
{
    unsigned vector = copy_vector_kernel(tuning->traits);

    if (size <= COPY_UNROLLED_MAX || !copy_apart(distance, size))
        return vector;
    if (size >= tuning->nt_from)
        return vector + FORM_NT_PREFETCH;
    if (size >= tuning->rep_from && !copy_rep_stalls(tuning->traits, distance))
        return KERNEL_REP;
    return size >= tuning->split_from ? vector + FORM_SPLIT : vector;
}

/* With no FPU. */
static inline unsigned copy_choose_integer(const struct copy_tuning *tuning, uintptr_t distance,
                                           size_t size)
{
    if (size <= COPY_REP_BEATS_INTEGER || !copy_apart(distance, size))
        return KERNEL_INTEGER;
    if (size >= tuning->nt_from)
        return KERNEL_INTEGER_NT;
    if ((tuning->traits & TRAIT_ERMS) && !copy_rep_collapses(tuning->traits, distance))
        return KERNEL_REP;
    return KERNEL_INTEGER;
}

static inline unsigned copy_choose_pages(const struct copy_tuning *tuning, size_t size)
{
    unsigned vector = copy_vector_kernel(tuning->traits);

    if (size >= tuning->nt_from)
        return vector + FORM_NT_PREFETCH;
    if (size >= tuning->rep_from)
        return KERNEL_REP;
    return size >= tuning->split_from ? vector + FORM_SPLIT : vector;
}

#pragma GCC visibility pop

#endif
