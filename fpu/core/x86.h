/* SPDX-License-Identifier: MIT */
/* Asking this processor about itself, and the architecture's numbers that several folders need. */
#ifndef FPU_CORE_X86_H
#define FPU_CORE_X86_H

#include <vfpu/image.h>

#define LEAF_VENDOR            0
#define LEAF_FEATURES          1
#define LEAF_MORE_FEATURES     7
#define LEAF_XSAVE             0xd
#define LEAF_EXTENDED          0x80000000U
#define LEAF_EXTENDED_FEATURES 0x80000001U

#define VENDOR_AMD        0x68747541 /* "Auth" */
#define VENDOR_HYGON      0x6f677948 /* "Hygo": a licensed Zen */
#define LEAF1_ECX_OSXSAVE (1U << 27)

/* In EAX of LEAF_XSAVE, sub-leaf 1. */
#define XSAVE_HAS_XSAVEOPT (1U << 0)
#define XSAVE_HAS_XSAVEC   (1U << 1)
#define XSAVE_HAS_XINUSE   (1U << 2)
#define XSAVE_HAS_XSAVES   (1U << 3)
#define XSAVE_HAS_XFD      (1U << 4)

#define CR0_MP 0x2UL /* without it, FWAIT ignores TS */
#define CR0_TS 0x8UL

/* All that CR0.TS guards. It does not guard MPX, PKRU, AMX or APX. */
#define FEATURES_GATED (VFPU_FEATURES_LEGACY | VFPU_FEATURE_AVX | VFPU_FEATURES_AVX512)

static inline struct vfpu_cpuid x86_cpuid(uint32_t leaf, uint32_t subleaf)
{
    struct vfpu_cpuid r;

    __asm__ volatile("cpuid"
                     : "=a"(r.eax), "=b"(r.ebx), "=c"(r.ecx), "=d"(r.edx)
                     : "a"(leaf), "c"(subleaf));
    return r;
}

enum xcr {
    XCR_ENABLED,
    XCR_IN_USE, /* the enabled components that may be out of their initial state */
};

static inline uint64_t xgetbv(enum xcr xcr)
{
    uint32_t low, high;

    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(xcr));
    return (uint64_t)high << 32 | low;
}

#endif
