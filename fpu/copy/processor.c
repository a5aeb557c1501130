/* SPDX-License-Identifier: MIT */
#include "../core/freestanding.h"

#include "../core/x86.h"
#include "processor.h"

#define LEAF_INTEL_CACHES 4
#define LEAF_L2_AND_L3    0x80000006u
#define LEAF_AMD_CACHES   0x8000001du

#define LEAF1_ECX_AVX        (1u << 28)
#define LEAF7_EBX_AVX2       (1u << 5)
#define LEAF7_EBX_ERMS       (1u << 9)
#define LEAF7_EBX_AVX512F    (1u << 16)
#define LEAF7_EBX_AVX512VL   (1u << 31)
#define LEAF7_EDX_FSRM       (1u << 4)
#define LEAF7_1_EAX_AVX_VNNI (1u << 4)

#define XCR0_YMM 0x06u
#define XCR0_ZMM 0xe6u

#define CACHE_SUBLEAVES_MAX 16 /* a hypervisor's list need not end */

static bool all(uint64_t value, uint64_t bits)
{
    return (value & bits) == bits;
}

/* Past its last leaf an Intel processor repeats that leaf. This gives zeros. */
static struct copy_cpuid ask(const struct copy_processor *processor, uint32_t leaf,
                             uint32_t subleaf)
{
    if (processor->cpuid(leaf & LEAF_EXTENDED, 0).eax < leaf)
        return (struct copy_cpuid){0, 0, 0, 0};
    return processor->cpuid(leaf, subleaf);
}

unsigned vfpu__copy_traits_of(const struct copy_processor *processor)
{
    uint32_t vendor = processor->cpuid(0, 0).ebx;
    uint32_t basic = ask(processor, LEAF_FEATURES, 0).ecx;
    struct copy_cpuid more = ask(processor, LEAF_MORE_FEATURES, 0);
    uint64_t xcr0 = all(basic, LEAF1_ECX_OSXSAVE | LEAF1_ECX_AVX) ? processor->xcr0() : 0;
    unsigned traits = TRAIT_KNOWN;

    if (vendor == VENDOR_AMD || vendor == VENDOR_HYGON)
        traits |= TRAIT_AMD;
    if (more.ebx & LEAF7_EBX_ERMS)
        traits |= TRAIT_ERMS;
    if (more.edx & LEAF7_EDX_FSRM)
        traits |= TRAIT_FSRM;
    if (!all(xcr0, XCR0_YMM) || !(more.ebx & LEAF7_EBX_AVX2))
        return traits;
    traits |= TRAIT_AVX2;
    if (!all(xcr0, XCR0_ZMM) || !all(more.ebx, LEAF7_EBX_AVX512F | LEAF7_EBX_AVX512VL))
        return traits;
    traits |= TRAIT_AVX512;
    /* Intel's stopped slowing down for 64-byte moves in the generation that brought AVX-VNNI. */
    if ((traits & TRAIT_AMD) ||
        (more.eax >= 1 && (ask(processor, LEAF_MORE_FEATURES, 1).eax & LEAF7_1_EAX_AVX_VNNI)))
        traits |= TRAIT_FAST_512;
    return traits;
}

/* Intel's leaf and AMD's have one format: a sub-leaf for each cache. */
static struct copy_caches list_caches(const struct copy_processor *processor, uint32_t leaf)
{
    struct copy_caches caches = {0, 0};

    for (uint32_t i = 0; i < CACHE_SUBLEAVES_MAX; i++) {
        struct copy_cpuid cache = ask(processor, leaf, i);
        unsigned type = cache.eax & 0x1f, level = cache.eax >> 5 & 7;
        size_t ways = (cache.ebx >> 22) + 1, partitions = (cache.ebx >> 12 & 0x3ff) + 1;
        size_t line = (cache.ebx & 0xfff) + 1, sets = (size_t)cache.ecx + 1;

        if (type == 0)
            break;
        if (level == 2)
            caches.l2 = ways * partitions * line * sets;
        else if (level == 3)
            caches.l3 = ways * partitions * line * sets;
    }
    return caches;
}

struct copy_caches vfpu__copy_caches_of(const struct copy_processor *processor)
{
    struct copy_caches caches = list_caches(processor, LEAF_INTEL_CACHES);

    if (!caches.l2)
        caches = list_caches(processor, LEAF_AMD_CACHES);
    if (!caches.l2) {
        /* Last, because its L3 is the whole package's, of which a core may reach only a part. */
        struct copy_cpuid old = ask(processor, LEAF_L2_AND_L3, 0);

        caches.l2 = (size_t)(old.ecx >> 16) * 1024;
        caches.l3 = (size_t)(old.edx >> 18) * 512 * 1024;
    }
    return caches;
}

static struct copy_cpuid host_cpuid(uint32_t leaf, uint32_t subleaf)
{
    struct vfpu_cpuid r = x86_cpuid(leaf, subleaf);

    return (struct copy_cpuid){r.eax, r.ebx, r.ecx, r.edx};
}

static uint64_t host_xcr0(void)
{
    return xgetbv(XCR_ENABLED);
}

unsigned vfpu__copy_traits(void)
{
    static unsigned known; /* CPUID is an exit in a virtual machine, so ask once */
    unsigned traits = __atomic_load_n(&known, __ATOMIC_RELAXED);

    if (!traits) {
        struct copy_processor host;

        host.cpuid = host_cpuid;
        host.xcr0 = host_xcr0;
        traits = vfpu__copy_traits_of(&host);
        __atomic_store_n(&known, traits, __ATOMIC_RELAXED);
    }
    return traits;
}

struct copy_caches vfpu__copy_caches(void)
{
    static const struct copy_processor host = {host_cpuid, host_xcr0};

    return vfpu__copy_caches_of(&host);
}
