/* SPDX-License-Identifier: MIT */
/* One image: its header, its validation and its initial state. */
#include "../core/freestanding.h"

#include "view.h"

int vfpu__view_open(struct view *view, const struct layout *layout, const void *image, size_t size)
{
    const uint8_t *bytes = image;
    uint64_t held = layout->features, marked = held;

    if (!layout->size)
        return VFPU_EUNINIT;
    if (size < (layout->form == VFPU_FORM_COMPACTED ? AT_EXTENDED : layout->size))
        return VFPU_ESIZE;
    if (layout->form == VFPU_FORM_COMPACTED) {
        uint64_t xcomp_bv = load64(bytes + AT_XCOMP_BV);

        held = xcomp_bv & ~COMPACTED;
        if (!(xcomp_bv & COMPACTED))
            return VFPU_EFORM;
        if (held & ~layout->features)
            return VFPU_EXCOMP;
        if (size < vfpu__layout_size(layout, held))
            return VFPU_ESIZE;
    }
    if (layout->form != VFPU_FORM_FXSAVE)
        marked = load64(bytes + AT_XSTATE_BV);
    if (marked & ~held)
        return VFPU_EXSTATE;

    view->layout = layout;
    view->bytes = bytes;
    view->held = held;
    view->marked = marked;
    /* Only the compacted form ties MXCSR to XSTATE_BV. */
    view->mxcsr = layout->form == VFPU_FORM_COMPACTED && !(marked & bit(SSE))
                      ? VFPU_MXCSR_INITIAL
                      : load32(bytes + AT_MXCSR);
    return 0;
}

int vfpu__view_open_strictly(struct view *view, const struct layout *layout, const void *image,
                             size_t size)
{
    const uint8_t *bytes = image;

    /* Before the size, since a compacted image taken for a standard one is also too short. */
    if (layout->form == VFPU_FORM_STANDARD && size >= AT_EXTENDED && load64(bytes + AT_XCOMP_BV))
        return VFPU_EFORM;

    int error = vfpu__view_open(view, layout, image, size);

    if (error)
        return error;
    /* Standard XRSTOR checks only the first 8 of these bytes, but Linux and KVM check them all. */
    if (layout->form != VFPU_FORM_FXSAVE &&
        !vfpu__bytes_equal(bytes + AT_HEADER_RESERVED, NULL, AT_EXTENDED - AT_HEADER_RESERVED))
        return VFPU_ERESERVED;
    return view->mxcsr & ~layout->mxcsr_mask ? VFPU_EMXCSR : 0;
}

size_t vfpu__view_offset(const struct view *view, unsigned component)
{
    return component < FIRST_EXTENDED ? 0
                                      : vfpu__layout_offset(view->layout, view->held, component);
}

static bool is_aligned(const struct layout *layout, const void *image)
{
    return (uintptr_t)image %
               (layout->form == VFPU_FORM_FXSAVE ? FXSAVE_ALIGN : VFPU_IMAGE_ALIGN) ==
           0;
}

int vfpu__image_fits(const struct layout *layout, const void *image, size_t size)
{
    if (!layout->size)
        return VFPU_EUNINIT;
    if (!is_aligned(layout, image))
        return VFPU_EALIGN;
    return size < layout->size ? VFPU_ESIZE : 0;
}

void vfpu__image_blank(const struct layout *layout, uint8_t *image, uint64_t marked)
{
    vfpu__bytes_copy(image, NULL, layout->size);
    store16(image + AT_FCW, VFPU_FCW_INITIAL);
    store32(image + AT_MXCSR, VFPU_MXCSR_INITIAL);
    store32(image + AT_MXCSR_MASK, layout->mxcsr_mask);
    if (layout->form != VFPU_FORM_FXSAVE)
        store64(image + AT_XSTATE_BV, marked);
    if (layout->form == VFPU_FORM_COMPACTED)
        store64(image + AT_XCOMP_BV, layout->features | COMPACTED);
}

void vfpu__image_wipe(const struct view *view, uint8_t *image, unsigned component)
{
    if (component == X87) {
        vfpu__bytes_copy(image, initial_x87, sizeof(initial_x87));
        vfpu__bytes_copy(image + AT_ST, NULL, AT_XMM - AT_ST);
    } else if (component == SSE) {
        vfpu__bytes_copy(image + AT_XMM, NULL, AT_LEGACY_PADDING - AT_XMM);
    } else {
        vfpu__bytes_copy(image + vfpu__view_offset(view, component), NULL,
                         view->layout->extents[component].size);
    }
}

int vfpu_image_init(const struct vfpu_layout *layout, void *image, size_t size)
{
    int error = vfpu__image_fits(layout_of(layout), image, size);

    if (!error)
        vfpu__image_blank(layout_of(layout), image, 0);
    return error;
}

int vfpu_image_validate(const struct vfpu_layout *layout, const void *image, size_t size)
{
    struct view view;

    if (!is_aligned(layout_of(layout), image))
        return VFPU_EALIGN;

    int error = vfpu__view_open_strictly(&view, layout_of(layout), image, size);

    if (error)
        return error;
    /* Supervisor components are MSRs, and XRSTORS faults on bits that vary with the model. */
    return view.marked & view.layout->supervisor ? VFPU_ESUPERVISOR : 0;
}

int vfpu_image_reset(const struct vfpu_layout *layout, void *image, size_t size, uint64_t features)
{
    struct view view;
    uint8_t *bytes = image;
    int error = vfpu__view_open(&view, layout_of(layout), image, size);

    if (error)
        return error;
    for (uint64_t rest = features & view.held; rest;)
        vfpu__image_wipe(&view, bytes, take_lowest(&rest));
    if (features & bit(SSE))
        store32(bytes + AT_MXCSR, VFPU_MXCSR_INITIAL);
    if (view.layout->form != VFPU_FORM_FXSAVE)
        store64(bytes + AT_XSTATE_BV, view.marked & ~features);
    return 0;
}
