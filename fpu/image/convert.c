/* SPDX-License-Identifier: MIT */
/* Two images: comparing them by meaning, and carrying state from one to the other. */
#include "../core/freestanding.h"

#include "view.h"

/* A view of the initial state. It has nothing marked, so its bytes are never read. */
static const struct view initial = {.mxcsr = VFPU_MXCSR_INITIAL};

/* The bytes at `offset` in a component, or NULL if it is in its initial state. */
static const uint8_t *bytes_at(const struct view *view, unsigned component, size_t offset)
{
    if (!(view->marked & bit(component)))
        return NULL;
    return view->bytes + vfpu__view_offset(view, component) + offset;
}

static bool part_is_equal(const struct view *a, const struct view *b, unsigned component,
                          size_t offset, size_t size)
{
    return vfpu__bytes_equal(bytes_at(a, component, offset), bytes_at(b, component, offset), size);
}

static uint16_t fcw_of(const struct view *view)
{
    return view->marked & bit(X87) ? load16(view->bytes + AT_FCW) : VFPU_FCW_INITIAL;
}

/* An empty register's bits count too: they are what MMX and the next save will see. */
static bool x87_is_equal(const struct view *a, const struct view *b)
{
    for (size_t i = 0; i < ST_COUNT; i++)
        if (!part_is_equal(a, b, X87, AT_ST + i * ST_STRIDE, ST_WIDTH))
            return false;
    return fcw_of(a) == fcw_of(b) && part_is_equal(a, b, X87, AT_FSW, AT_FTW + 1 - AT_FSW) &&
           part_is_equal(a, b, X87, AT_FOP, AT_MXCSR - AT_FOP);
}

static bool component_is_equal(const struct view *a, const struct view *b, unsigned component)
{
    if (component == X87)
        return x87_is_equal(a, b);
    if (component == SSE)
        return a->mxcsr == b->mxcsr && part_is_equal(a, b, SSE, AT_XMM, AT_LEGACY_PADDING - AT_XMM);

    size_t size = vfpu__known_size(component);

    if (!size) {
        /* We cannot tell that an unknown component's initial state is all zeros. */
        if (!(a->marked & b->marked & bit(component)))
            return !((a->marked | b->marked) & bit(component));
        size = a->layout->extents[component].size;
        if (size != b->layout->extents[component].size)
            return false;
    }
    return part_is_equal(a, b, component, 0, size);
}

static uint64_t differences(const struct view *a, const struct view *b)
{
    uint64_t different = 0;

    for (uint64_t rest = a->marked | b->marked | bit(SSE); rest;) {
        unsigned component = take_lowest(&rest);

        if (!component_is_equal(a, b, component))
            different |= bit(component);
    }
    return different;
}

int vfpu_image_used(const struct vfpu_layout *layout, const void *image, size_t size,
                    uint64_t *features)
{
    struct view view;
    int error = vfpu__view_open(&view, layout_of(layout), image, size);

    if (!error)
        *features = differences(&view, &initial);
    return error;
}

int vfpu_image_compare(const struct vfpu_layout *a_layout, const void *a, size_t a_size,
                       const struct vfpu_layout *b_layout, const void *b, size_t b_size,
                       uint64_t *different)
{
    struct view a_view, b_view;
    int error = vfpu__view_open(&a_view, layout_of(a_layout), a, a_size);

    if (!error)
        error = vfpu__view_open(&b_view, layout_of(b_layout), b, b_size);
    if (!error)
        *different = differences(&a_view, &b_view);
    return error;
}

/* Of the components `used` in layout `from`, those that `to` has no place for. */
static uint64_t homeless(const struct layout *to, const struct layout *from, uint64_t used)
{
    uint64_t missing = used & (~to->features | (to->supervisor ^ from->supervisor));

    for (uint64_t rest = used & ~missing & ~VFPU_FEATURES_LEGACY; rest;) {
        unsigned i = take_lowest(&rest);

        if (!vfpu__known_size(i) && to->extents[i].size != from->extents[i].size)
            missing |= bit(i);
    }
    return missing;
}

static void copy_part(uint8_t *start, const struct view *from, unsigned component, size_t offset,
                      size_t size)
{
    vfpu__bytes_copy(start + offset, bytes_at(from, component, offset), size);
}

static void copy_component(const struct layout *layout, uint8_t *image, const struct view *from,
                           unsigned component)
{
    if (component == X87) {
        copy_part(image, from, X87, AT_FCW, AT_FTW + 1);
        copy_part(image, from, X87, AT_FOP, AT_MXCSR - AT_FOP);
        for (size_t i = 0; i < ST_COUNT; i++)
            copy_part(image, from, X87, AT_ST + i * ST_STRIDE, ST_WIDTH);
    } else if (component == SSE) {
        store32(image + AT_MXCSR, from->mxcsr);
        copy_part(image, from, SSE, AT_XMM, AT_LEGACY_PADDING - AT_XMM);
    } else {
        size_t size = vfpu__known_size(component);

        copy_part(image + vfpu__layout_offset(layout, layout->features, component), from, component,
                  0, size ? size : layout->extents[component].size);
    }
}

int vfpu__image_copy(const struct layout *layout, uint8_t *image, const struct view *from,
                     uint64_t *missing)
{
    uint64_t used = differences(from, &initial);
    uint64_t lost = homeless(layout, from->layout, used);

    if (missing)
        *missing = lost;
    if (lost)
        return VFPU_EFEATURE;
    if (from->mxcsr & ~layout->mxcsr_mask)
        return VFPU_EMXCSR;
    vfpu__image_blank(layout, image, used);
    while (used)
        copy_component(layout, image, from, take_lowest(&used));
    return 0;
}

int vfpu_image_convert(const struct vfpu_layout *to_layout, void *to, size_t to_size,
                       const struct vfpu_layout *from_layout, const void *from, size_t from_size,
                       uint64_t *missing)
{
    const struct layout *layout = layout_of(to_layout);
    struct view view;
    int error = vfpu__image_fits(layout, to, to_size);

    if (missing)
        *missing = 0;
    if (!error)
        error = vfpu__view_open_strictly(&view, layout_of(from_layout), from, from_size);
    if (error)
        return error;
    if (bytes_overlap(to, layout->size, from, vfpu__layout_size(view.layout, view.held)))
        return VFPU_EINVAL;
    return vfpu__image_copy(layout, to, &view, missing);
}
