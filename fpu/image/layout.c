/* SPDX-License-Identifier: MIT */
/* Layouts: from CPUID values to sizes and offsets. */
#include "../core/freestanding.h"

#include "../core/x86.h"
#include "bytes.h"
#include "layout.h"

#define ECX_ALIGNED (1U << 1) /* in a component's sub-leaf */

static size_t align_up(size_t offset)
{
    return (offset + VFPU_IMAGE_ALIGN - 1) & ~(size_t)(VFPU_IMAGE_ALIGN - 1);
}

size_t vfpu__layout_offset(const struct layout *layout, uint64_t held, unsigned component)
{
    if (layout->form != VFPU_FORM_COMPACTED)
        return layout->extents[component].offset;

    size_t end = vfpu__layout_size(layout, held & (bit(component) - 1));

    return layout->aligned & bit(component) ? align_up(end) : end;
}

static size_t size_in_form(const struct layout *layout, enum vfpu_form form, uint64_t held)
{
    size_t end = form == VFPU_FORM_FXSAVE ? FXSAVE_SIZE : AT_EXTENDED;

    for (uint64_t rest = held & ~VFPU_FEATURES_LEGACY; rest;) {
        unsigned component = take_lowest(&rest);
        size_t start = layout->extents[component].offset;

        if (form == VFPU_FORM_COMPACTED)
            start = layout->aligned & bit(component) ? align_up(end) : end;
        /* Standard offsets have holes, and do not always rise: APX takes MPX's old place. */
        if (start + layout->extents[component].size > end)
            end = start + layout->extents[component].size;
    }
    return end;
}

size_t vfpu__layout_size(const struct layout *layout, uint64_t held)
{
    return size_in_form(layout, layout->form, held);
}

static bool extent_is_possible(const struct layout *layout, unsigned component)
{
    const struct extent *own = &layout->extents[component];

    if (!own->size || own->size < vfpu__known_size(component) || own->size > VFPU_IMAGE_MAX)
        return false;
    if (layout->supervisor & bit(component))
        return own->offset == 0;
    if (own->offset < AT_EXTENDED || own->offset > VFPU_IMAGE_MAX - own->size)
        return false;
    for (uint64_t rest = layout->available & (bit(component) - 1); rest;) {
        unsigned lower = take_lowest(&rest);
        const struct extent *other = &layout->extents[lower];

        if (!(layout->supervisor & bit(lower)) && own->offset < other->offset + other->size &&
            other->offset < own->offset + own->size)
            return false;
    }
    return true;
}

int vfpu__layout_finish(struct vfpu_layout *vfpu, enum vfpu_form form, uint64_t features)
{
    const struct layout *layout = layout_of(vfpu);
    uint64_t extended = layout->available & ~VFPU_FEATURES_LEGACY;

    if ((layout->available & (VFPU_FEATURES_LEGACY | COMPACTED)) != VFPU_FEATURES_LEGACY ||
        ((layout->supervisor | layout->aligned) & ~extended) ||
        (VFPU_MXCSR_INITIAL & ~layout->mxcsr_mask))
        return VFPU_ELAYOUT;
    for (uint64_t rest = extended; rest;)
        if (!extent_is_possible(layout, take_lowest(&rest)))
            return VFPU_ELAYOUT;
    if (size_in_form(layout, VFPU_FORM_COMPACTED, extended) > VFPU_IMAGE_MAX)
        return VFPU_ELAYOUT;
    return vfpu_layout_select(vfpu, form, features) ? VFPU_ELAYOUT : 0;
}

int vfpu__layout_narrow(struct vfpu_layout *vfpu, uint64_t features)
{
    struct layout *layout = (struct layout *)vfpu;
    int error = vfpu_layout_select(vfpu, VFPU_FORM_STANDARD, features);

    if (error)
        return error;
    layout->available = layout->features;
    layout->aligned &= layout->features;
    layout->supervisor = 0;
    return 0;
}

int vfpu_layout_init(struct vfpu_layout *out, const struct vfpu_cpuid *leaf, size_t count,
                     uint32_t mxcsr_mask)
{
    struct vfpu_layout draft;
    struct layout *layout = (struct layout *)&draft;
    uint64_t user = count > 0 ? (uint64_t)leaf[0].edx << 32 | leaf[0].eax : 0;
    uint64_t supervisor = count > 1 ? (uint64_t)leaf[1].edx << 32 | leaf[1].ecx : 0;

    if (user & supervisor)
        return VFPU_ELAYOUT;
    vfpu__bytes_copy(&draft, NULL, sizeof(draft));
    layout->available = user ? user : VFPU_FEATURES_LEGACY;
    layout->mxcsr_mask = mxcsr_mask ? mxcsr_mask : MXCSR_MASK_COMMON;
    for (unsigned i = FIRST_EXTENDED; i < count && i < VFPU_COMPONENTS; i++) {
        /* Some tables announce a supervisor component, and leave its sub-leaf empty. */
        if (supervisor & bit(i) && leaf[i].eax)
            layout->supervisor |= bit(i);
        else if (user & bit(i))
            layout->extents[i].offset = leaf[i].ebx;
        else
            continue;
        layout->available |= bit(i);
        layout->aligned |= leaf[i].ecx & ECX_ALIGNED ? bit(i) : 0;
        layout->extents[i].size = leaf[i].eax;
    }

    int error = vfpu__layout_finish(&draft, user ? VFPU_FORM_STANDARD : VFPU_FORM_FXSAVE, user);

    if (!error)
        vfpu__bytes_copy(out, &draft, sizeof(draft));
    return error;
}

int vfpu_layout_host(struct vfpu_layout *layout)
{
    struct vfpu_cpuid leaf[VFPU_COMPONENTS];
    /* FXSAVE would tell us the mask, but a closed gate would trap it. */
    uint32_t mxcsr_mask = mxcsr_mask_for(x86_cpuid(LEAF_EXTENDED_FEATURES, 0).ecx);

    if (!(x86_cpuid(LEAF_FEATURES, 0).ecx & LEAF1_ECX_OSXSAVE))
        return vfpu_layout_init(layout, NULL, 0, mxcsr_mask);
    vfpu__bytes_copy(leaf, NULL, sizeof(leaf));

    uint64_t xcr0 = xgetbv(XCR_ENABLED) | VFPU_FEATURES_LEGACY;

    leaf[0].eax = (uint32_t)xcr0;
    leaf[0].edx = (uint32_t)(xcr0 >> 32);
    leaf[1] = x86_cpuid(LEAF_XSAVE, 1);

    /* In a virtual machine each CPUID is an exit, so ask only for what exists. */
    uint64_t present = (uint64_t)(leaf[0].edx | leaf[1].edx) << 32 | leaf[0].eax | leaf[1].ecx;

    for (unsigned i = FIRST_EXTENDED; i < VFPU_COMPONENTS; i++)
        if (present & bit(i))
            leaf[i] = x86_cpuid(LEAF_XSAVE, i);
    return vfpu_layout_init(layout, leaf, VFPU_COMPONENTS, mxcsr_mask);
}

uint64_t vfpu_layout_available(const struct vfpu_layout *vfpu, enum vfpu_form form)
{
    const struct layout *layout = layout_of(vfpu);

    if (form == VFPU_FORM_FXSAVE)
        return VFPU_FEATURES_LEGACY;
    return layout->available & ~(form == VFPU_FORM_COMPACTED ? 0 : layout->supervisor);
}

int vfpu_layout_select(struct vfpu_layout *vfpu, enum vfpu_form form, uint64_t features)
{
    struct layout *layout = (struct layout *)vfpu;

    if (!layout->available)
        return VFPU_EUNINIT;
    if ((unsigned)form > VFPU_FORM_COMPACTED)
        return VFPU_EINVAL;
    features |= VFPU_FEATURES_LEGACY;
    if (features & ~vfpu_layout_available(vfpu, form))
        return VFPU_EFEATURE;
    layout->form = form;
    layout->features = features;
    layout->size = (uint32_t)vfpu__layout_size(layout, features);
    return 0;
}

enum vfpu_form vfpu_layout_form(const struct vfpu_layout *layout)
{
    return layout_of(layout)->form;
}

uint64_t vfpu_layout_features(const struct vfpu_layout *layout)
{
    return layout_of(layout)->features;
}

uint32_t vfpu_layout_mxcsr_mask(const struct vfpu_layout *layout)
{
    return layout_of(layout)->mxcsr_mask;
}

size_t vfpu_layout_size(const struct vfpu_layout *layout)
{
    return layout_of(layout)->size;
}

size_t vfpu_layout_stride(const struct vfpu_layout *layout)
{
    return align_up(layout_of(layout)->size);
}

int vfpu_layout_component(const struct vfpu_layout *vfpu, unsigned component, size_t *offset,
                          size_t *size)
{
    const struct layout *layout = layout_of(vfpu);

    if (component >= VFPU_COMPONENTS || !(layout->features & bit(component)))
        return VFPU_EFEATURE;
    if (component < FIRST_EXTENDED) {
        *offset = component == X87 ? AT_ST : AT_XMM;
        *size = (component == X87 ? AT_XMM : AT_LEGACY_PADDING) - *offset;
    } else {
        *offset = vfpu__layout_offset(layout, layout->features, component);
        *size = layout->extents[component].size;
    }
    return 0;
}
