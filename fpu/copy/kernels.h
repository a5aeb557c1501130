/* SPDX-License-Identifier: MIT */
/* The table of kernels. */
#ifndef FPU_COPY_KERNELS_H
#define FPU_COPY_KERNELS_H

#include <vfpu/copy.h>

#include "processor.h"

#pragma GCC visibility push(hidden)

/* A vector kernel's forms follow it in the table, in this order. */
enum copy_form {
    FORM_PLAIN,
    FORM_SPLIT,
    FORM_NT,
    FORM_NT_PREFETCH,
    FORM_COUNT,
};

enum copy_kernel_id {
    KERNEL_INTEGER,
    KERNEL_INTEGER_NT,
    KERNEL_REP,
    KERNEL_MMX,
    KERNEL_SSE,
    KERNEL_AVX2 = KERNEL_SSE + FORM_COUNT,
    KERNEL_AVX512 = KERNEL_AVX2 + FORM_COUNT,
    KERNEL_COUNT = KERNEL_AVX512 + FORM_COUNT,
};

/* `size` is one or more whole pages. A NULL `src` means zeros. */
typedef void copy_pages_fn(void *dst, const void *src, size_t size);

struct copy_kernel {
    const char *name;
    unsigned needs; /* traits */
    vfpu_copy_fn *move;
    copy_pages_fn *pages; /* may be NULL; changes vector registers 0 and 1 at most */
};

extern const struct copy_kernel vfpu__copy_kernels[KERNEL_COUNT];

/* The plain vector kernel that suits a processor. */
static inline enum copy_kernel_id copy_vector_kernel(unsigned traits)
{
    if (traits & TRAIT_FAST_512)
        return KERNEL_AVX512;
    return traits & TRAIT_AVX2 ? KERNEL_AVX2 : KERNEL_SSE;
}

/* What vfpu_memmove() is on the host. An IFUNC resolver may call this. */
vfpu_copy_fn *vfpu__copy_entry(void);

#pragma GCC visibility pop

#endif
