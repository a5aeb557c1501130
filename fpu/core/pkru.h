/* SPDX-License-Identifier: MIT */
/* PKRU moves at every switch, so this is inline: a call would cost more than the instructions. */
#ifndef FPU_CORE_PKRU_H
#define FPU_CORE_PKRU_H

#include <vfpu/base.h>

/* In a native save area. No save instruction writes the legacy region from here on. */
#define AREA_PKRU 464

typedef uint32_t __attribute__((may_alias)) saved_pkru;

static inline saved_pkru *pkru_in(void *area)
{
    return (saved_pkru *)area + AREA_PKRU / sizeof(saved_pkru);
}

/* Either may be NULL. WRPKRU costs ten times what RDPKRU does, and contexts mostly agree. */
static inline void exchange_pkru(saved_pkru *out, const saved_pkru *in)
{
    uint32_t live;

    __asm__ volatile("rdpkru" : "=a"(live) : "c"(0) : "edx");
    if (out)
        *out = live;
    if (in && __builtin_expect(*in != live, 0))
        __asm__ volatile("wrpkru" : : "a"(*in), "c"(0), "d"(0) : "memory");
}

#endif
