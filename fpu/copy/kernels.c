/* SPDX-License-Identifier: MIT */
#include "../core/freestanding.h"

#include "choice.h"
#include "kernels.h"

#pragma GCC visibility push(hidden)

#define DECLARE_VECTOR(width)                                                       \
    vfpu_copy_fn vfpu__##width##_auto, vfpu__##width##_move, vfpu__##width##_split, \
        vfpu__##width##_nt, vfpu__##width##_nt_prefetch;                            \
    copy_pages_fn vfpu__##width##_pages, vfpu__##width##_pages_split, vfpu__##width##_pages_nt

vfpu_copy_fn vfpu__integer_move, vfpu__integer_nt, vfpu__rep_move, vfpu__mmx_move;
copy_pages_fn vfpu__rep_pages;
DECLARE_VECTOR(sse);
DECLARE_VECTOR(avx2);
DECLARE_VECTOR(avx512);

#pragma GCC visibility pop

const struct copy_kernel vfpu__copy_kernels[KERNEL_COUNT] = {
    [KERNEL_INTEGER] = {"integer", 0, vfpu__integer_move, NULL},
    {"integer-nt", 0, vfpu__integer_nt, NULL},
    [KERNEL_REP] = {"rep-movs", 0, vfpu__rep_move, vfpu__rep_pages},
    [KERNEL_MMX] = {"mmx", 0, vfpu__mmx_move, NULL},
    [KERNEL_SSE] = {"sse", 0, vfpu__sse_move, vfpu__sse_pages},
    {"sse-split", 0, vfpu__sse_split, vfpu__sse_pages_split},
    {"sse-nt", 0, vfpu__sse_nt, NULL},
    {"sse-nt-prefetch", 0, vfpu__sse_nt_prefetch, vfpu__sse_pages_nt},
    [KERNEL_AVX2] = {"avx2", TRAIT_AVX2, vfpu__avx2_move, vfpu__avx2_pages},
    {"avx2-split", TRAIT_AVX2, vfpu__avx2_split, vfpu__avx2_pages_split},
    {"avx2-nt", TRAIT_AVX2, vfpu__avx2_nt, NULL},
    {"avx2-nt-prefetch", TRAIT_AVX2, vfpu__avx2_nt_prefetch, vfpu__avx2_pages_nt},
    [KERNEL_AVX512] = {"avx512", TRAIT_AVX512, vfpu__avx512_move, vfpu__avx512_pages},
    {"avx512-split", TRAIT_AVX512, vfpu__avx512_split, vfpu__avx512_pages_split},
    {"avx512-nt", TRAIT_AVX512, vfpu__avx512_nt, NULL},
    {"avx512-nt-prefetch", TRAIT_AVX512, vfpu__avx512_nt_prefetch, vfpu__avx512_pages_nt},
};

_Static_assert(KERNEL_COUNT <= VFPU_COPY_KERNELS_MAX, "callers size their counters by this");

const char *vfpu_copy_kernel_name(unsigned kernel)
{
    return kernel < KERNEL_COUNT ? vfpu__copy_kernels[kernel].name : NULL;
}

vfpu_copy_fn *vfpu_copy_kernel(unsigned kernel)
{
    if (kernel >= KERNEL_COUNT || (vfpu__copy_kernels[kernel].needs & ~vfpu__copy_tuning().traits))
        return NULL;
    return vfpu__copy_kernels[kernel].move;
}

/* Not from the table, whose pointers may not be relocated yet when a resolver runs. */
vfpu_copy_fn *vfpu__copy_entry(void)
{
    enum copy_kernel_id vector = copy_vector_kernel(vfpu__copy_traits());

    if (vector == KERNEL_AVX512)
        return vfpu__avx512_auto;
    return vector == KERNEL_AVX2 ? vfpu__avx2_auto : vfpu__sse_auto;
}

static void fill_pages(void *dst, const void *src, size_t count)
{
    const struct copy_kernel *kernel = &vfpu__copy_kernels[vfpu_copy_pages_choice(count)];

    if (count == 0)
        return;
    kernel->pages(dst, src, count * VFPU_PAGE_SIZE);
    if (kernel->needs & (TRAIT_AVX2 | TRAIT_AVX512))
        __asm__ volatile("vzeroupper"); /* which a page kernel leaves to its caller */
}

void vfpu_copy_pages(void *dst, const void *src, size_t count)
{
    fill_pages(dst, src, count);
}

void vfpu_zero_pages(void *dst, size_t count)
{
    fill_pages(dst, NULL, count);
}
