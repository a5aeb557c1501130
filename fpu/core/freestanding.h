/* SPDX-License-Identifier: MIT */
/*
 * Every source that may run while a guest's registers are live includes this first. No header
 * does, since it changes what memcpy() means for the whole file.
 */
#ifndef FPU_CORE_FREESTANDING_H
#define FPU_CORE_FREESTANDING_H

#if !defined(__x86_64__) || !defined(__LP64__)
#error "libvfpu is for x86-64, with 64-bit longs and pointers"
#endif

#if defined(__SSE__) || defined(__MMX__)
#error "compile this file with -mgeneral-regs-only, or it would overwrite a guest's live registers"
#endif

#ifdef __KERNEL__
#include <linux/limits.h>
#define UINT8_MAX  0xff
#define UINT16_MAX 0xffff
#define UINT32_MAX 0xffffffffU
#define UINT64_MAX 0xffffffffffffffffULL
#endif

/*
 * A compiler may turn an assignment into a call to memcpy() or its kin. The embedder may not have
 * them, and libc's use the vector registers, so such calls go to string.c.
 */
__asm__("memcpy = vfpu__memcpy\n"
        "memmove = vfpu__memmove\n"
        "memset = vfpu__memset");

#endif
