/* SPDX-License-Identifier: MIT */
/* A native back end's save areas, as the embedder sees them. */
#include "../core/freestanding.h"

#include "native.h"

static bool is_set_up(const struct native *native)
{
    return native && native->magic == NATIVE_MAGIC;
}

int vfpu__native_check(const void *arg, const void *area, size_t size)
{
    const struct native *native = arg;
    const uint8_t *bytes = area;

    if (!is_set_up(native))
        return VFPU_EUNINIT;
    if (!size)
        return 0;
    if ((uintptr_t)area % VFPU_IMAGE_ALIGN)
        return VFPU_EALIGN;
    if (size < native->size)
        return VFPU_ESIZE;
    /* Zeroed memory is a valid image, with every exception unmasked. Ours have this field set. */
    if (!area || !load32(bytes + AT_MXCSR_MASK) ||
        vfpu_image_validate(&native->gated_layout, area, native->gated_size) ||
        (native->ungated && vfpu_image_validate(&native->ungated_layout, bytes + native->gated_size,
                                                native->size - native->gated_size)))
        return VFPU_EUNINIT;
    return 0;
}

size_t vfpu_native_area_size(const struct vfpu_native *vnative)
{
    const struct native *native = (const struct native *)vnative;

    return is_set_up(native) ? native->size : 0;
}

int vfpu_native_area_init(const struct vfpu_native *vnative, void *area, size_t size)
{
    const struct native *native = (const struct native *)vnative;

    if (!is_set_up(native))
        return VFPU_EUNINIT;
    if ((uintptr_t)area % VFPU_IMAGE_ALIGN)
        return VFPU_EALIGN;
    if (size < native->size)
        return VFPU_ESIZE;
    vfpu__bytes_copy(area, NULL, native->size);
    vfpu__image_blank(layout_of(&native->gated_layout), area, 0);
    store32((uint8_t *)area + AREA_PKRU, VFPU_NATIVE_PKRU_INITIAL);
    return 0;
}

static int refuse(uint64_t lost, uint64_t *missing)
{
    if (missing)
        *missing = lost;
    return VFPU_EFEATURE;
}

/* Of the ungated components `used`, those that `layout` has no place of the same size for. */
static uint64_t homeless(const struct native *native, uint64_t used,
                         const struct vfpu_layout *layout)
{
    uint64_t lost = used & ~vfpu_layout_features(layout);

    for (uint64_t rest = used & native->ungated & ~lost; rest;) {
        unsigned i = take_lowest(&rest);

        if (layout_of(layout)->extents[i].size !=
            layout_of(&native->ungated_layout)->extents[i].size)
            lost |= bit(i);
    }
    return lost;
}

int vfpu_native_export(const struct vfpu_native *vnative, const void *area,
                       const struct vfpu_layout *layout, void *image, size_t size,
                       uint64_t *missing)
{
    const struct native *native = (const struct native *)vnative;

    if (missing)
        *missing = 0;
    if (!is_set_up(native))
        return VFPU_EUNINIT;

    const struct layout *ungated_layout = layout_of(&native->ungated_layout);
    const uint8_t *ungated = (const uint8_t *)area + native->gated_size;
    uint32_t pkru = native->host.pkru ? load32((const uint8_t *)area + AREA_PKRU) : 0;
    uint64_t gated_used = 0, used = 0;
    int error = vfpu_image_used(&native->gated_layout, area, native->gated_size, &gated_used);

    if (!error && native->ungated)
        error = vfpu_image_used(&native->ungated_layout, ungated, ungated_layout->size, &used);
    if (error)
        return error;
    if (bytes_overlap(area, native->size, image, vfpu_layout_size(layout)))
        return VFPU_EINVAL;
    used &= native->ungated;
    /* A PKRU that the context never changed is no loss where there are no keys. */
    if (pkru == VFPU_NATIVE_PKRU_INITIAL && !(vfpu_layout_features(layout) & VFPU_FEATURE_PKRU))
        pkru = 0;

    uint64_t lost = homeless(native, gated_used | used | (pkru ? VFPU_FEATURE_PKRU : 0), layout);

    if (lost)
        return refuse(lost, missing);
    error = vfpu_image_convert(layout, image, size, &native->gated_layout, area, native->gated_size,
                               missing);
    if (!error && pkru)
        error = vfpu_image_set(layout, image, size, VFPU_REG_PKRU, 0, &pkru, sizeof(pkru));
    while (!error && used) {
        unsigned i = take_lowest(&used);

        error = vfpu_image_set(layout, image, size, VFPU_REG_COMPONENT, i,
                               ungated + ungated_layout->extents[i].offset,
                               ungated_layout->extents[i].size);
    }
    return error;
}

int vfpu_native_import(const struct vfpu_native *vnative, void *area,
                       const struct vfpu_layout *layout, const void *image, size_t size,
                       uint64_t *missing)
{
    const struct native *native = (const struct native *)vnative;

    if (missing)
        *missing = 0;
    if (!is_set_up(native))
        return VFPU_EUNINIT;

    uint64_t held = native->gated | native->ungated | (native->host.pkru ? VFPU_FEATURE_PKRU : 0);
    uint64_t used = 0;
    uint32_t pkru = vfpu_layout_features(layout) & VFPU_FEATURE_PKRU ? 0 : VFPU_NATIVE_PKRU_INITIAL;
    struct view gated;
    int error = vfpu__view_open_strictly(&gated, layout_of(layout), image, size);

    if (error || (error = vfpu_image_used(layout, image, size, &used)))
        return error;
    if ((uintptr_t)area % VFPU_IMAGE_ALIGN)
        return VFPU_EALIGN;
    if (bytes_overlap(area, native->size, image, vfpu__layout_size(gated.layout, gated.held)))
        return VFPU_EINVAL;
    if (used & ~held)
        return refuse(used & ~held, missing);
    if (gated.mxcsr & ~vfpu_layout_mxcsr_mask(&native->gated_layout))
        return VFPU_EMXCSR;
    if (used & VFPU_FEATURE_PKRU &&
        (error = vfpu_image_get(layout, image, size, VFPU_REG_PKRU, 0, &pkru, sizeof(pkru))))
        return error;

    /* The part that can still be refused goes first, so that a failure changes nothing. */
    struct view ungated = gated;

    ungated.marked &= native->ungated;
    ungated.mxcsr = VFPU_MXCSR_INITIAL;
    gated.marked &= native->gated;
    if (native->ungated)
        error = vfpu__image_copy(layout_of(&native->ungated_layout),
                                 (uint8_t *)area + native->gated_size, &ungated, missing);
    if (!error &&
        !(error = vfpu__image_copy(layout_of(&native->gated_layout), area, &gated, missing)))
        store32((uint8_t *)area + AREA_PKRU, pkru);
    return error;
}
