/* SPDX-License-Identifier: MIT */
/* The loader binds vfpu_memcpy() and vfpu_memmove() straight to the code for this processor. */
#include <limits.h> /* for __GLIBC__ */

#ifdef __GLIBC__
#include "../copy/kernels.h"

__attribute__((used)) static vfpu_copy_fn *resolve_copy(void)
{
    return vfpu__copy_entry();
}

vfpu_copy_fn vfpu_memcpy __attribute__((ifunc("resolve_copy")));
vfpu_copy_fn vfpu_memmove __attribute__((ifunc("resolve_copy")));
#else
/* musl has no IFUNC. */
#include "../copy/freestanding/memcpy.c" /* NOLINT(bugprone-suspicious-include) */
#endif
