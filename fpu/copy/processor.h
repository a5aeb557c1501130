/* SPDX-License-Identifier: MIT */
/* What the choice of kernel needs to know about a processor. */
#ifndef FPU_COPY_PROCESSOR_H
#define FPU_COPY_PROCESSOR_H

#include <vfpu/base.h>

#pragma GCC visibility push(hidden)

enum copy_trait {
    TRAIT_AVX2 = 1 << 0, /* these two: the processor has it, and XCR0 allows it */
    TRAIT_AVX512 = 1 << 1,
    TRAIT_FAST_512 = 1 << 2, /* 64-byte registers do not lower the clock */
    TRAIT_ERMS = 1 << 3,     /* `rep movsb` moves whole lines */
    TRAIT_FSRM = 1 << 4,     /* and starts quickly */
    TRAIT_AMD = 1 << 5,
    TRAIT_KNOWN = 1 << 6, /* always set, so that 0 can mean "not asked yet" */
};

struct copy_cpuid {
    uint32_t eax, ebx, ecx, edx;
};

/* A processor, as the two instructions that describe it. Tests supply others than the host. */
struct copy_processor {
    struct copy_cpuid (*cpuid)(uint32_t leaf, uint32_t subleaf);
    uint64_t (*xcr0)(void);
};

/* Sizes in bytes; 0 for a cache that CPUID does not report. */
struct copy_caches {
    size_t l2, l3;
};

unsigned vfpu__copy_traits_of(const struct copy_processor *processor);
struct copy_caches vfpu__copy_caches_of(const struct copy_processor *processor);

/* The host's. An IFUNC resolver may call the first: it needs no relocation and no libc. */
unsigned vfpu__copy_traits(void);
struct copy_caches vfpu__copy_caches(void);

#pragma GCC visibility pop

#endif
