/* SPDX-License-Identifier: MIT */
/* vfpu_memcpy() and vfpu_memmove() where no loader resolves an IFUNC: one indirect jump more. */
#include "../kernels.h"

static vfpu_copy_fn resolve;
static vfpu_copy_fn *entry = resolve;

static void *resolve(void *dst, const void *src, size_t size)
{
    vfpu_copy_fn *resolved = vfpu__copy_entry();

    __atomic_store_n(&entry, resolved, __ATOMIC_RELAXED);
    return resolved(dst, src, size);
}

void *vfpu_memmove(void *dst, const void *src, size_t size)
{
    return __atomic_load_n(&entry, __ATOMIC_RELAXED)(dst, src, size);
}

vfpu_copy_fn vfpu_memcpy __attribute__((alias("vfpu_memmove")));
