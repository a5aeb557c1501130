/* SPDX-License-Identifier: MIT */
/* A view is an image whose header has been read once and found to fit its buffer. */
#ifndef FPU_IMAGE_VIEW_H
#define FPU_IMAGE_VIEW_H

#include "bytes.h"
#include "layout.h"

struct view {
    const struct layout *layout;
    const uint8_t *bytes;
    uint64_t held;   /* the components that it has room for */
    uint64_t marked; /* of those, the ones whose bytes count; the rest are in the initial state */
    uint32_t mxcsr;  /* what a restore would load */
};

/* The legacy region up to MXCSR, in the initial state. The data registers are all zeros. */
static const uint8_t initial_x87[AT_MXCSR] = {VFPU_FCW_INITIAL & 0xff, VFPU_FCW_INITIAL >> 8};

/*
 * With these two unmarked, KVM_SET_XSAVE keeps the old PKRU and may drop MXCSR. Marking them slows
 * no program. The image must have the standard form, and initial values where it is unmarked.
 */
static inline void mark_for_kvm(const struct layout *layout, uint8_t *image)
{
    uint64_t sticky = layout->features & (VFPU_FEATURE_SSE | VFPU_FEATURE_PKRU);

    store64(image + AT_XSTATE_BV, load64(image + AT_XSTATE_BV) | sticky);
}

/* Checks only what it takes to find the registers safely. */
int vfpu__view_open(struct view *view, const struct layout *layout, const void *image, size_t size);

/* Checks, besides, the header's reserved bytes and MXCSR. */
int vfpu__view_open_strictly(struct view *view, const struct layout *layout, const void *image,
                             size_t size);

/* Where a held component starts. For x87 and SSE, 0: offsets in them are the legacy region's. */
size_t vfpu__view_offset(const struct view *view, unsigned component);

/* Whether an image may be made at this address and handed to the processor. */
int vfpu__image_fits(const struct layout *layout, const void *image, size_t size);

/* Writes a whole image of the initial state, with `marked` as its XSTATE_BV. */
void vfpu__image_blank(const struct layout *layout, uint8_t *image, uint64_t marked);

/* Writes one held component's initial state. Leaves MXCSR and the header alone. */
void vfpu__image_wipe(const struct view *view, uint8_t *image, unsigned component);

/* Checks that `layout` can hold the view's state, and then writes it to `image`. */
int vfpu__image_copy(const struct layout *layout, uint8_t *image, const struct view *from,
                     uint64_t *missing);

#endif
