/* SPDX-License-Identifier: MIT */
/* Setting a vCPU up, and moving its registers to and from a save area. */
#include "backend.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "../core/x86.h"
#include "../image/bytes.h"
#include "../image/layout.h"
#include "template.h"

/*
 * Linux saves with XSAVES or XSAVEC where it can. Those skip MXCSR when it and the XMM registers
 * are initial, yet KVM still reports that field if AVX is in use. It then holds an earlier value,
 * which may be another context's.
 */
static void mend_mxcsr(uint8_t *image)
{
    uint64_t marked = load64(image + AT_XSTATE_BV) & (VFPU_FEATURE_SSE | VFPU_FEATURE_AVX);

    if (marked == VFPU_FEATURE_AVX && load32(image + AT_MXCSR) != VFPU_MXCSR_INITIAL &&
        x86_cpuid(LEAF_XSAVE, 1).eax & XSAVE_HAS_XSAVEC)
        store32(image + AT_MXCSR, VFPU_MXCSR_INITIAL);
}

int vfpu__kvm_save(void *arg, void *area)
{
    const struct kvm *kvm = arg;

    if (!is_set_up(kvm))
        return VFPU_EUNINIT;
    if (kvm_ioctl(kvm->fd, kvm->get_request, area))
        return VFPU_ESYSTEM;
    mend_mxcsr(area);
    return 0;
}

/*
 * A clear XSTATE_BV bit should load the initial state. But with SSE's clear KVM may drop MXCSR, and
 * with PKRU's clear it keeps the last value. So those two are spelled out.
 */
int vfpu__kvm_restore(void *arg, const void *area)
{
    const struct kvm *kvm = arg;

    if (!is_set_up(kvm))
        return VFPU_EUNINIT;

    uint64_t marked = load64((const uint8_t *)area + AT_XSTATE_BV);
    uint64_t missing = (VFPU_FEATURE_SSE | (kvm->pkru_offset ? VFPU_FEATURE_PKRU : 0)) & ~marked;

    if (missing) {
        uint8_t *copy = memcpy(kvm->work->images, area, kvm->size);

        if (missing & VFPU_FEATURE_SSE)
            memset(copy + AT_XMM, 0, AT_LEGACY_PADDING - AT_XMM);
        if (missing & VFPU_FEATURE_PKRU)
            store64(copy + kvm->pkru_offset, 0);
        store64(copy + AT_XSTATE_BV, marked | missing);
        area = copy;
    }
    return kvm_ioctl(kvm->fd, KVM_SET_XSAVE, area) ? VFPU_ESYSTEM : 0;
}

void vfpu_kvm_backend(struct vfpu_backend *backend)
{
    *backend = (struct vfpu_backend){.save = vfpu__kvm_save, .restore = vfpu__kvm_restore};
}

int vfpu__kvm_read_layout(struct kvm *kvm, struct vfpu_layout *layout)
{
    const struct layout *host = layout_of(&kvm->work->host);
    union cpuid_table cpuid;

    cpuid.list = (struct kvm_cpuid2){.nent = CPUID_ENTRIES};
    if (kvm_ioctl(kvm->fd, KVM_GET_CPUID2, &cpuid))
        return VFPU_ESYSTEM;

    uint64_t features = (vfpu__kvm_features(&cpuid.list) | VFPU_FEATURES_LEGACY) &
                        vfpu_layout_available(&kvm->work->host, VFPU_FORM_STANDARD);

    /* KVM has room for tiles only in a process that asked for them. */
    if (vfpu__layout_size(host, features) > kvm->size)
        features &= ~VFPU_FEATURE_TILEDATA;
    if (vfpu__layout_size(host, features) > kvm->size)
        return VFPU_ESIZE;
    /* PKRU works whatever XCR0 says. KVM moves it if the vCPU's CPUID lists the component. */
    kvm->pkru_offset = features & VFPU_FEATURE_PKRU ? host->extents[PKRU].offset : 0;
    *layout = kvm->work->host;

    int error = vfpu__layout_narrow(layout, features);

    kvm->image_size = layout_of(layout)->size;
    return error;
}

int vfpu__kvm_read_xcr0(struct kvm *kvm)
{
    struct kvm_xcrs xcrs = {0};

    if (kvm_ioctl(kvm->fd, KVM_GET_XCRS, &xcrs))
        return VFPU_ESYSTEM;
    /* A host without XSAVE lists none. */
    kvm->xcr0 = xcrs.nr_xcrs ? xcrs.xcrs[0].value : VFPU_FEATURE_X87;
    return 0;
}

static size_t area_size_for(size_t image_size)
{
    size_t size = image_size > sizeof(struct kvm_xsave) ? image_size : sizeof(struct kvm_xsave);

    return (size + VFPU_IMAGE_ALIGN - 1) & -(size_t)VFPU_IMAGE_ALIGN;
}

/* Special registers that are dirty in `run` are newer than KVM's own. */
static int start_syncing(int vcpu_fd, struct kvm_run *run)
{
    if (!(run->kvm_dirty_regs & KVM_SYNC_X86_SREGS) &&
        kvm_ioctl(vcpu_fd, KVM_GET_SREGS, &run->s.regs.sregs))
        return VFPU_ESYSTEM;
    run->kvm_valid_regs |= KVM_SYNC_X86_SREGS;
    return 0;
}

int vfpu_kvm_init(struct vfpu_kvm *vfpu, int vm_fd, int vcpu_fd, struct kvm_run *run)
{
    struct kvm *kvm = (struct kvm *)vfpu;
    struct vfpu_layout layout;

    *kvm = (struct kvm){.fd = vcpu_fd, .run = run};

    /* 0 before Linux 5.17, where no state passes 4 KiB. */
    int large = kvm_ioctl(vm_fd, KVM_CHECK_EXTENSION, (void *)KVM_CAP_XSAVE2), error;

    if (large < 0)
        return VFPU_ESYSTEM;
    kvm->get_request = large ? KVM_GET_XSAVE2 : KVM_GET_XSAVE;
    kvm->size = area_size_for((size_t)large);
    kvm->work = aligned_alloc(VFPU_IMAGE_ALIGN, sizeof(*kvm->work) + 2 * kvm->size);
    if (!kvm->work)
        return VFPU_ESYSTEM;
    if ((error = vfpu_layout_host(&kvm->work->host)) ||
        (error = vfpu__kvm_read_layout(kvm, &layout)) || (error = vfpu__kvm_read_xcr0(kvm)) ||
        (run && (error = start_syncing(vcpu_fd, run)))) {
        int cause = errno;

        vfpu_kvm_destroy(vfpu);
        errno = cause;
        return error;
    }
    kvm->magic = KVM_MAGIC;
    return 0;
}

void vfpu_kvm_destroy(struct vfpu_kvm *vfpu)
{
    struct kvm *kvm = (struct kvm *)vfpu;

    free(kvm->work);
    kvm->work = NULL;
    kvm->magic = 0;
}

size_t vfpu_kvm_area_size(const struct vfpu_kvm *vfpu)
{
    const struct kvm *kvm = (const struct kvm *)vfpu;

    if (is_set_up(kvm))
        return kvm->size;
    if (!(x86_cpuid(LEAF_FEATURES, 0).ecx & LEAF1_ECX_OSXSAVE))
        return area_size_for(0);
    return area_size_for(x86_cpuid(LEAF_XSAVE, 0).ecx); /* with all that the processor has */
}

void vfpu_kvm_area_init(const struct vfpu_kvm *kvm, void *area)
{
    uint8_t *bytes = memset(area, 0, vfpu_kvm_area_size(kvm));

    store16(bytes + AT_FCW, VFPU_FCW_INITIAL);
    store32(bytes + AT_MXCSR, VFPU_MXCSR_INITIAL);
}
