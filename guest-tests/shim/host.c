#include "guest-tests/shim/host.h"

#include <cpuid.h>
#include <linux/kvm.h>

#include "fpu/core/x86.h"

enum {
    COMPONENTS = 32,
    CR4_PKE = 1 << 22,
};

#define LEAF_ADDRESSES 0x80000008

/* As KVM offered them. */
static struct kvm_cpuid_entry2 xsave_leaves[COMPONENTS];
static bool offers_keys;

static void answer_cpuid(const struct shim *shim, struct kvm_cpuid2 *cpuid)
{
    for (struct kvm_cpuid_entry2 *entry = cpuid->entries; entry < cpuid->entries + cpuid->nent;
         entry++) {
        if (entry->function == LEAF_XSAVE && entry->index < COMPONENTS)
            xsave_leaves[entry->index] = *entry;
        if (entry->function == 7 && entry->index == 0)
            offers_keys = entry->ecx & bit_PKU;
        if (entry->function == LEAF_ADDRESSES && shim->physical_bits)
            entry->eax = (entry->eax & 0xff00ffff) | (unsigned)shim->physical_bits << 16;
    }
}

int host_answer(const struct shim *shim, unsigned request, void *argument, int result)
{
    if (request == KVM_GET_SUPPORTED_CPUID && result == 0)
        answer_cpuid(shim, argument);
    if (request == KVM_CHECK_EXTENSION && (int)(uintptr_t)argument == KVM_CAP_NR_MEMSLOTS &&
        shim->slots)
        return shim->slots;
    return result;
}

static void widen_leaf(struct kvm_cpuid_entry2 *entry)
{
    unsigned eax, ebx, ecx, edx;

    __cpuid_count(entry->function, entry->index, eax, ebx, ecx, edx);
    if (entry->function == LEAF_XSAVE && entry->index < COMPONENTS &&
        xsave_leaves[entry->index].function) {
        *entry = xsave_leaves[entry->index];
    } else if (entry->function == 1) {
        entry->ecx |= ecx & (bit_AVX | bit_FMA | bit_F16C);
    } else if (entry->function == 7 && entry->index == 0) {
        entry->ebx = ebx;
        entry->ecx = ecx;
    }
}

void host_widen(unsigned request, void *argument)
{
    struct kvm_cpuid2 *cpuid = argument;

    for (uint32_t i = 0; request == KVM_SET_CPUID2 && i < cpuid->nent; i++)
        widen_leaf(&cpuid->entries[i]);
    if (request == KVM_SET_XCRS)
        ((struct kvm_xcrs *)argument)->xcrs[0].value = xsave_leaves[0].eax;
    /* PVM offers no keys, and PKRU works there without this. With it, PKRU can forbid a call. */
    if (request == KVM_SET_SREGS && offers_keys)
        ((struct kvm_sregs *)argument)->cr4 |= CR4_PKE;
}
