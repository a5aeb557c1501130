/* SPDX-License-Identifier: MIT */
/* All of a vCPU's FPU state at once, for a monitor that has no policy. */
#include <errno.h>
#include <string.h>

#include "../image/view.h"
#include "backend.h"

/* The vCPU's layout and XCR0 are read afresh, in case the monitor has changed them. */
static int begin(struct kvm *kvm, struct vfpu_layout *layout)
{
    if (!is_set_up(kvm))
        return VFPU_EUNINIT;
    return vfpu__kvm_read_layout(kvm, layout) ?: vfpu__kvm_read_xcr0(kvm);
}

/* An aligned buffer of a save area's size. */
static uint8_t *staging_of(const struct kvm *kvm)
{
    return kvm->work->images + kvm->size;
}

/* Leaves the state in the staging buffer, in `layout`, and as KVM_SET_XSAVE should be given it. */
static int fetch(struct kvm *kvm, const struct vfpu_layout *layout)
{
    uint64_t pkru = vfpu_layout_features(layout) & VFPU_FEATURE_PKRU;
    struct vfpu_layout host = kvm->work->host;
    uint8_t *raw = kvm->work->images;
    int error = vfpu__kvm_save(kvm, raw);

    if (error)
        return error;
    /* KVM keeps PKRU apart, and the header's bit for it is that of the host's own value. */
    store64(raw + AT_XSTATE_BV, load64(raw + AT_XSTATE_BV) | pkru);
    /* Some hosts let a guest use more than its CPUID offers. That is an error, and never lost. */
    if (vfpu__layout_narrow(&host, load64(raw + AT_XSTATE_BV)))
        return VFPU_EXSTATE;
    memset(staging_of(kvm), 0, kvm->size);
    error = vfpu_image_convert(layout, staging_of(kvm), kvm->size, &host, raw, kvm->size, NULL);
    mark_for_kvm(layout_of(layout), staging_of(kvm));
    return error;
}

static int write_xcr0(struct kvm *kvm, uint64_t xcr0)
{
    const struct kvm_xcrs xcrs = {.nr_xcrs = 1, .xcrs[0].value = xcr0};

    if (xcr0 != kvm->xcr0 && kvm_ioctl(kvm->fd, KVM_SET_XCRS, &xcrs))
        return VFPU_ESYSTEM;
    kvm->xcr0 = xcr0;
    return 0;
}

/* Loads the staging buffer and XCR0, or neither. */
static int commit(struct kvm *kvm, uint64_t xcr0)
{
    uint64_t before = kvm->xcr0;
    int error = write_xcr0(kvm, xcr0 ? xcr0 : before);

    if (!error && (error = vfpu__kvm_restore(kvm, staging_of(kvm)))) {
        int cause = errno;

        (void)write_xcr0(kvm, before);
        errno = cause;
    }
    return error;
}

int vfpu_kvm_layout(struct vfpu_kvm *kvm, struct vfpu_layout *layout)
{
    return begin((struct kvm *)kvm, layout);
}

int vfpu_kvm_get_image(struct vfpu_kvm *vfpu, void *image, size_t size, uint64_t *xcr0)
{
    struct kvm *kvm = (struct kvm *)vfpu;
    struct vfpu_layout layout;
    int error = begin(kvm, &layout);

    if (error || (error = size < vfpu_layout_size(&layout) ? VFPU_ESIZE : fetch(kvm, &layout)))
        return error;
    memcpy(image, staging_of(kvm), size < kvm->size ? size : kvm->size);
    if (xcr0)
        *xcr0 = kvm->xcr0;
    return 0;
}

int vfpu_kvm_set_image(struct vfpu_kvm *vfpu, const struct vfpu_layout *layout, const void *image,
                       size_t size, uint64_t xcr0, uint64_t *missing)
{
    struct kvm *kvm = (struct kvm *)vfpu;
    struct vfpu_layout own;
    int error = begin(kvm, &own);

    if (missing)
        *missing = 0;
    if (error || (!layout && (error = vfpu_kvm_validate(&own, image, size, xcr0, missing))))
        return error;
    memset(staging_of(kvm), 0, kvm->size);
    error = vfpu_image_convert(&own, staging_of(kvm), kvm->size, layout ? layout : &own, image,
                               size, missing);
    if (error && error != VFPU_EFEATURE)
        return error;

    uint64_t outside = xcr0 & ~vfpu_layout_features(&own) & ~COMPACTED;

    if (missing)
        *missing |= outside;
    if (error || outside)
        return VFPU_EFEATURE;
    return xcr0 && !vfpu__xcr0_is_valid(xcr0) ? VFPU_EINVAL : commit(kvm, xcr0);
}

size_t vfpu_kvm_snapshot_size(const struct vfpu_kvm *vfpu)
{
    const struct kvm *kvm = (const struct kvm *)vfpu;

    return is_set_up(kvm) ? SNAPSHOT_OVERHEAD + (size_t)kvm->image_size : 0;
}

int vfpu_kvm_get_snapshot(struct vfpu_kvm *vfpu, void *snapshot, size_t size)
{
    struct kvm *kvm = (struct kvm *)vfpu;
    struct vfpu_layout layout;
    int error = begin(kvm, &layout);

    if (error || (error = fetch(kvm, &layout)) ||
        (error = vfpu_snapshot_save(snapshot, size, &layout, staging_of(kvm), kvm->size)))
        return error;
    return vfpu_snapshot_set_xcr0(snapshot, size, kvm->xcr0);
}

int vfpu_kvm_set_snapshot(struct vfpu_kvm *vfpu, const void *snapshot, size_t size,
                          uint64_t *missing)
{
    struct kvm *kvm = (struct kvm *)vfpu;
    struct vfpu_layout own;
    uint64_t xcr0;
    int error = begin(kvm, &own);

    if (missing)
        *missing = 0;
    if (error || (error = vfpu_snapshot_xcr0(snapshot, size, &xcr0)))
        return error;
    memset(staging_of(kvm), 0, kvm->size);
    error = vfpu_snapshot_load(&own, staging_of(kvm), kvm->size, snapshot, size, missing);
    return error ? error : commit(kvm, xcr0);
}
