/* SPDX-License-Identifier: MIT */
/* The host's thresholds, and the kernel that they give each copy. */
#include "../core/freestanding.h"

#include "choice.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* A prefetcher follows one stream in a page, so each half needs more than a page to itself. */
#define SPLIT_FROM (12 * KIB)

#define ASSUMED_CACHE (8 * MIB) /* when CPUID reports none */
#define NT_FROM_MIN   MIB
#define NT_FROM_MAX   (32 * MIB) /* a server's L3 is mostly other cores' */

/* A load waits for a store up to this far before it that has the same low 12 address bits. */
#define ALIAS_WINDOW 256

#define LOAD(place)         __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

uint32_t vfpu__copy_alias_mask = UINT32_MAX;
size_t vfpu__copy_choose_from;

static struct copy_tuning host;

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

struct copy_tuning vfpu__copy_defaults(unsigned traits, struct copy_caches caches)
{
    size_t last = caches.l3 ? caches.l3 : caches.l2 ? caches.l2 : ASSUMED_CACHE;
    /* Much of the result stays in the cache until src and dst together are well past its size. */
    size_t nt_from = smaller(last / 8 * 5, NT_FROM_MAX);
    struct copy_tuning tuning = {
        .traits = traits,
        .split_from = SPLIT_FROM,
        .rep_from = SIZE_MAX,
        .nt_from = nt_from > NT_FROM_MIN ? nt_from : NT_FROM_MIN,
        /* Where integer code has a fast `rep movs`, vectors take far longer to earn a borrow. */
        .borrow_from = traits & TRAIT_ERMS ? 32 * KIB : 8 * KIB,
    };

    /* Intel's microcode writes whole lines without reading them first. AMD's gains nothing. */
    if ((traits & TRAIT_ERMS) && !(traits & TRAIT_AMD))
        tuning.rep_from = traits & TRAIT_FSRM ? 4 * KIB : 8 * KIB;
    return tuning;
}

static size_t first_choice(const struct copy_tuning *tuning)
{
    return smaller(tuning->split_from, smaller(tuning->rep_from, tuning->nt_from));
}

static void fill(size_t *place, size_t value)
{
    size_t empty = 0;

    __atomic_compare_exchange_n(place, &empty, value, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
}

/*
 * There is no lock, because an interrupt handler may get here. Any number of callers may run this,
 * and a late one cannot undo vfpu_copy_set_thresholds(), since it fills only what is empty.
 */
__attribute__((cold, __noinline__)) static void set_up(void)
{
    struct copy_tuning defaults = vfpu__copy_defaults(vfpu__copy_traits(), vfpu__copy_caches());

    /* On Zen, aliasing costs less than going down does, which its prefetcher follows poorly. */
    if (!(defaults.traits & TRAIT_AMD))
        STORE(vfpu__copy_alias_mask, VFPU_PAGE_SIZE - ALIAS_WINDOW);
    STORE(host.traits, defaults.traits);
    fill(&host.split_from, defaults.split_from);
    fill(&host.rep_from, defaults.rep_from);
    fill(&host.nt_from, defaults.nt_from);
    fill(&host.borrow_from, defaults.borrow_from);
    fill(&vfpu__copy_choose_from, first_choice(&defaults));
}

static inline struct copy_tuning current(void)
{
    if (!__atomic_load_n(&vfpu__copy_choose_from, __ATOMIC_ACQUIRE))
        set_up();
    return (struct copy_tuning){LOAD(host.traits), LOAD(host.split_from), LOAD(host.rep_from),
                                LOAD(host.nt_from), LOAD(host.borrow_from)};
}

struct copy_tuning vfpu__copy_tuning(void)
{
    return current();
}

void vfpu_copy_get_thresholds(struct vfpu_copy_thresholds *thresholds)
{
    struct copy_tuning tuning = current();

    thresholds->split_from = tuning.split_from;
    thresholds->rep_from = tuning.rep_from;
    thresholds->nt_from = tuning.nt_from;
    thresholds->borrow_from = tuning.borrow_from;
    for (size_t i = 0; i < sizeof(thresholds->reserved) / sizeof(size_t); i++)
        thresholds->reserved[i] = 0;
}

int vfpu_copy_set_thresholds(const struct vfpu_copy_thresholds *thresholds)
{
    static const struct vfpu_copy_thresholds none;
    const struct vfpu_copy_thresholds *given = thresholds ? thresholds : &none;
    struct copy_tuning tuning = vfpu__copy_defaults(current().traits, vfpu__copy_caches());

    for (size_t i = 0; i < sizeof(given->reserved) / sizeof(size_t); i++) {
        if (given->reserved[i])
            return VFPU_EINVAL;
    }
    STORE(host.split_from, given->split_from ? given->split_from : tuning.split_from);
    STORE(host.rep_from, given->rep_from ? given->rep_from : tuning.rep_from);
    STORE(host.nt_from, given->nt_from ? given->nt_from : tuning.nt_from);
    STORE(host.borrow_from, given->borrow_from ? given->borrow_from : tuning.borrow_from);
    tuning = current();
    __atomic_store_n(&vfpu__copy_choose_from, first_choice(&tuning), __ATOMIC_RELEASE);
    return 0;
}

unsigned vfpu_copy_choice(const void *dst, const void *src, size_t size)
{
    struct copy_tuning tuning = current();

    return copy_choose(&tuning, (uintptr_t)dst - (uintptr_t)src, size);
}

_Static_assert(FORM_PLAIN == 0 && FORM_SPLIT == 1 && KERNEL_REP < KERNEL_SSE,
               "long.inc assumes it");

int vfpu__copy_form(const void *dst, const void *src, size_t size)
{
    struct copy_tuning tuning = current();

    return (int)copy_choose(&tuning, (uintptr_t)dst - (uintptr_t)src, size) -
           (int)copy_vector_kernel(tuning.traits);
}

unsigned vfpu_copy_pages_choice(size_t count)
{
    struct copy_tuning tuning = current();

    return copy_choose_pages(&tuning, count * VFPU_PAGE_SIZE);
}
