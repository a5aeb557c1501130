/* SPDX-License-Identifier: MIT */
/* What a guest's CPU template, its CPUID table, allows. None of this needs a vCPU. */
#include "template.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <vfpu/kvm.h>

#include "../core/x86.h"
#include "../image/view.h"

#define REQUEST_GUEST_PERMISSION 0x1025 /* ARCH_REQ_XCOMP_GUEST_PERM, from Linux 5.17 */

int vfpu_kvm_request_amx(void)
{
    if (syscall(SYS_arch_prctl, REQUEST_GUEST_PERMISSION, (unsigned long)TILEDATA) == 0)
        return 0;
    if (errno == EBUSY)
        return VFPU_ESTATE;
    return errno == EINVAL || errno == EOPNOTSUPP ? VFPU_EUNSUPPORTED : VFPU_ESYSTEM;
}

static struct vfpu_cpuid look_up(const struct kvm_cpuid2 *cpuid, uint32_t leaf, uint32_t subleaf)
{
    for (uint32_t i = 0; i < cpuid->nent; i++) {
        const struct kvm_cpuid_entry2 *entry = &cpuid->entries[i];

        if (entry->function == leaf && entry->index == subleaf)
            return (struct vfpu_cpuid){entry->eax, entry->ebx, entry->ecx, entry->edx};
    }
    return (struct vfpu_cpuid){0};
}

uint64_t vfpu__kvm_features(const struct kvm_cpuid2 *cpuid)
{
    struct vfpu_cpuid xsave = look_up(cpuid, LEAF_XSAVE, 0);

    return (uint64_t)xsave.edx << 32 | xsave.eax;
}

int vfpu_kvm_cpuid_layout(struct vfpu_layout *layout, const struct kvm_cpuid2 *cpuid)
{
    uint32_t mxcsr_mask = mxcsr_mask_for(look_up(cpuid, LEAF_EXTENDED_FEATURES, 0).ecx);
    struct vfpu_cpuid leaf[VFPU_COMPONENTS];

    for (unsigned i = 0; i < VFPU_COMPONENTS; i++)
        leaf[i] = look_up(cpuid, LEAF_XSAVE, i);
    /* KVM's images have the standard form even for a guest without XSAVE. */
    leaf[0].eax |= VFPU_FEATURES_LEGACY;
    leaf[1] = (struct vfpu_cpuid){0};
    return vfpu_layout_init(layout, leaf, VFPU_COMPONENTS, mxcsr_mask);
}

static int refuse(int error, uint64_t components, uint64_t *missing)
{
    if (missing)
        *missing = components;
    return error;
}

int vfpu_kvm_validate(const struct vfpu_layout *vfpu, const void *image, size_t size, uint64_t xcr0,
                      uint64_t *missing)
{
    const struct layout *layout = layout_of(vfpu);
    uint64_t outside = xcr0 & ~layout->features;
    struct view view;
    int error = vfpu__view_open_strictly(&view, layout, image, size);

    if (error == VFPU_EXSTATE)
        outside |= load64((const uint8_t *)image + AT_XSTATE_BV) & ~layout->features;
    else if (error)
        return refuse(error, 0, missing);
    if (outside & ~COMPACTED)
        return refuse(VFPU_EFEATURE, outside & ~COMPACTED, missing);
    if (!error && xcr0 && !vfpu__xcr0_is_valid(xcr0))
        error = VFPU_EINVAL;
    return refuse(error, 0, missing);
}

int vfpu_kvm_can_move(const struct vfpu_layout *vguest, uint64_t xcr0,
                      const struct vfpu_layout *vtarget, uint64_t *missing)
{
    const struct layout *guest = layout_of(vguest), *target = layout_of(vtarget);
    uint64_t needed = guest->features | xcr0, moved = 0;

    if (!guest->size || !target->size)
        return refuse(VFPU_EUNINIT, 0, missing);
    if (needed & ~target->features)
        return refuse(VFPU_EFEATURE, needed & ~target->features, missing);
    for (uint64_t rest = guest->features & ~VFPU_FEATURES_LEGACY; rest;) {
        unsigned i = take_lowest(&rest);

        /* The guest sized its own save areas by what it saw. */
        if (guest->extents[i].offset != target->extents[i].offset ||
            guest->extents[i].size < target->extents[i].size ||
            (guest->aligned ^ target->aligned) & bit(i))
            moved |= bit(i);
    }
    if (moved)
        return refuse(VFPU_EOFFSET, moved, missing);
    return refuse(guest->mxcsr_mask & ~target->mxcsr_mask ? VFPU_EMXCSR : 0, 0, missing);
}
