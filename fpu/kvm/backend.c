/* SPDX-License-Identifier: MIT */
#include "backend.h"

#include <cpuid.h>
#include <errno.h>
#include <linux/kvm.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <vfpu/kvm.h>

#define CR4_PKE        (1ULL << 22)
#define COMPONENT_PKRU 9
#define XSTATE_SSE     (1ULL << 1)
#define XSTATE_PKRU    (1ULL << COMPONENT_PKRU)
#define XSTATE_AMX     (3ULL << 17)
#define INITIAL_FCW    0x037f
#define INITIAL_MXCSR  0x1f80
#define AREA_ALIGNMENT 64

/* The part of an image that every processor has. */
struct __attribute__((packed, may_alias)) legacy {
    uint16_t fcw;
    uint8_t x87_environment[22];
    uint32_t mxcsr;
    uint8_t mask_and_x87_registers[132];
    uint8_t xmm[256];
    uint8_t unused[96];
    uint64_t xstate_bv;
};

struct __attribute__((may_alias)) kvm {
    int fd;
    unsigned long get_request;
    size_t size;
    struct kvm_run *run;
    uint64_t xcr0;
    uint32_t pkru_offset; /* 0 if the vCPU has no PKRU */
    unsigned char *scratch;
};

_Static_assert(sizeof(struct kvm) <= sizeof(struct vfpu_kvm), "the ABI fixes this size");
_Static_assert(offsetof(struct legacy, xstate_bv) == 512, "the header follows the FXSAVE area");

static int save(void *arg, void *area)
{
    const struct kvm *kvm = arg;

    return ioctl(kvm->fd, kvm->get_request, area) ? VFPU_ESYSTEM : 0;
}

/*
 * A clear XSTATE_BV bit should load the initial state. But with SSE's clear KVM may drop MXCSR, and
 * with PKRU's clear it keeps the last context's value. So those two are spelled out.
 */
static int restore(void *arg, const void *area)
{
    const struct kvm *kvm = arg;
    uint64_t missing = (XSTATE_SSE | (kvm->pkru_offset ? XSTATE_PKRU : 0)) &
                       ~((const struct legacy *)area)->xstate_bv;

    if (missing) {
        struct legacy *copy = memcpy(kvm->scratch, area, kvm->size);

        if (missing & XSTATE_SSE)
            memset(copy->xmm, 0, sizeof(copy->xmm));
        if (missing & XSTATE_PKRU)
            memset(kvm->scratch + kvm->pkru_offset, 0, sizeof(uint64_t));
        copy->xstate_bv |= missing;
        area = copy;
    }
    return ioctl(kvm->fd, KVM_SET_XSAVE, area) ? VFPU_ESYSTEM : 0;
}

int vfpu__kvm_gate(void *arg, bool closed)
{
    const struct kvm *kvm = arg;
    struct kvm_sregs fetched;
    struct kvm_sregs *sregs = kvm->run ? &kvm->run->s.regs.sregs : &fetched;

    if (!kvm->run && ioctl(kvm->fd, KVM_GET_SREGS, sregs))
        return VFPU_ESYSTEM;
    if (closed && ((sregs->cr4 & CR4_PKE) || (kvm->xcr0 & XSTATE_AMX)))
        return VFPU_EUNSUPPORTED;
    sregs->cr0 = closed ? sregs->cr0 | CR0_TS : sregs->cr0 & ~CR0_TS;
    if (!kvm->run)
        return ioctl(kvm->fd, KVM_SET_SREGS, sregs) ? VFPU_ESYSTEM : 0;
    kvm->run->kvm_dirty_regs |= KVM_SYNC_X86_SREGS;
    return 0;
}

void vfpu_kvm_backend(struct vfpu_backend *backend)
{
    *backend = (struct vfpu_backend){.save = save, .restore = restore};
}

/* PKRU works whatever XCR0 says. KVM moves it if the vCPU's CPUID lists the component. */
static bool find_pkru(struct kvm *kvm)
{
    union cpuid_table cpuid = {.list.nent = CPUID_ENTRIES};
    unsigned size, unused;

    if (ioctl(kvm->fd, KVM_GET_CPUID2, &cpuid))
        return false;
    for (uint32_t i = 0; i < cpuid.list.nent; i++) {
        const struct kvm_cpuid_entry2 *entry = &cpuid.list.entries[i];

        if (entry->function == LEAF_XSAVE && entry->index == 0 && (entry->eax & XSTATE_PKRU))
            __cpuid_count(LEAF_XSAVE, COMPONENT_PKRU, size, kvm->pkru_offset, unused, unused);
    }
    return true;
}

int vfpu_kvm_init(struct vfpu_kvm *vfpu, int vm_fd, int vcpu_fd, struct kvm_run *run)
{
    struct kvm *kvm = (struct kvm *)vfpu;
    struct kvm_xcrs xcrs = {0};

    *kvm = (struct kvm){.fd = vcpu_fd, .run = run};

    /* 0 before Linux 5.17, where no state passes 4 KiB. */
    int large = ioctl(vm_fd, KVM_CHECK_EXTENSION, KVM_CAP_XSAVE2);

    if (large < 0 || ioctl(vcpu_fd, KVM_GET_XCRS, &xcrs) ||
        (run && ioctl(vcpu_fd, KVM_GET_SREGS, &run->s.regs.sregs)))
        return VFPU_ESYSTEM;
    kvm->get_request = large ? KVM_GET_XSAVE2 : KVM_GET_XSAVE;
    kvm->size = (size_t)large > sizeof(struct kvm_xsave) ? (size_t)large : sizeof(struct kvm_xsave);
    kvm->size = (kvm->size + AREA_ALIGNMENT - 1) & -(size_t)AREA_ALIGNMENT;
    kvm->xcr0 = xcrs.nr_xcrs ? xcrs.xcrs[0].value : 0;
    if (!find_pkru(kvm))
        return VFPU_ESYSTEM;
    kvm->scratch = malloc(kvm->size);
    if (!kvm->scratch) {
        errno = ENOMEM;
        return VFPU_ESYSTEM;
    }
    if (run)
        run->kvm_valid_regs |= KVM_SYNC_X86_SREGS;
    return 0;
}

void vfpu_kvm_destroy(struct vfpu_kvm *vfpu)
{
    struct kvm *kvm = (struct kvm *)vfpu;

    free(kvm->scratch);
    kvm->scratch = NULL;
}

size_t vfpu_kvm_area_size(const struct vfpu_kvm *kvm)
{
    return ((const struct kvm *)kvm)->size;
}

void vfpu_kvm_area_init(const struct vfpu_kvm *kvm, void *area)
{
    struct legacy *legacy = memset(area, 0, vfpu_kvm_area_size(kvm));

    legacy->fcw = INITIAL_FCW;
    legacy->mxcsr = INITIAL_MXCSR;
}
