/* SPDX-License-Identifier: MIT */
/* What is inside a layout, and the parts of an image that every processor lays out alike. */
#ifndef FPU_IMAGE_LAYOUT_H
#define FPU_IMAGE_LAYOUT_H

#include <vfpu/image.h>

enum component {
    X87,
    SSE,
    AVX,
    BNDREGS,
    BNDCSR,
    OPMASK,
    ZMM_HI256,
    HI16_ZMM,
    PKRU = 9,
    TILECFG = 17,
    TILEDATA,
    APX,
    FIRST_EXTENDED = AVX,
};

/* Byte offsets in the legacy region's 64-bit format, and in the XSAVE header. */
enum {
    AT_FCW = 0,
    AT_FSW = 2,
    AT_FTW = 4,
    AT_FOP = 6,
    AT_FIP = 8,
    AT_FDP = 16,
    AT_MXCSR = 24,
    AT_MXCSR_MASK = 28,
    AT_ST = 32,
    AT_XMM = 160,
    AT_LEGACY_PADDING = 416,
    AT_XSTATE_BV = 512,
    AT_XCOMP_BV = 520,
    AT_HEADER_RESERVED = 528,
    AT_EXTENDED = 576,
};

#define FEATURES_MPX (VFPU_FEATURE_BNDREGS | VFPU_FEATURE_BNDCSR)

#define MXCSR_MASK_COMMON  0xffffU
#define MXCSR_MM           (1U << 17) /* AMD's misaligned exception mask */
#define ECX_MISALIGNED_SSE (1U << 7)

#define SNAPSHOT_OVERHEAD 580 /* a snapshot's bytes beside its image */

#define FXSAVE_SIZE  512
#define FXSAVE_ALIGN 16
#define ST_COUNT     8
#define ST_WIDTH     10
#define ST_STRIDE    16
#define COMPACTED    (1UL << 63) /* in XCOMP_BV */

struct extent {
    uint32_t offset; /* in the standard form; 0 for a supervisor component */
    uint32_t size;
};

struct __attribute__((may_alias)) layout {
    uint64_t features;   /* those chosen */
    uint64_t available;  /* those that may be chosen */
    uint64_t supervisor; /* of the available ones, those that only XSAVES saves */
    uint64_t aligned;    /* and those that start on a 64-byte boundary when compacted */
    uint32_t mxcsr_mask;
    uint32_t size;
    enum vfpu_form form;
    struct extent extents[VFPU_COMPONENTS]; /* of available extended components */
};

_Static_assert(sizeof(struct layout) <= sizeof(struct vfpu_layout), "the public struct has room");

static inline const struct layout *layout_of(const struct vfpu_layout *layout)
{
    return (const struct layout *)layout;
}

static inline uint64_t bit(unsigned component)
{
    return 1UL << component;
}

/* From ECX of CPUID's leaf of extended features. */
static inline uint32_t mxcsr_mask_for(uint32_t ecx)
{
    return MXCSR_MASK_COMMON | (ecx & ECX_MISALIGNED_SSE ? MXCSR_MM : 0);
}

/* Removes the lowest component from a mask that is not empty, and returns it. */
static inline unsigned take_lowest(uint64_t *mask)
{
    unsigned component = (unsigned)__builtin_ctzll(*mask);

    *mask &= *mask - 1;
    return component;
}

/* How many bytes of an extended component are registers, or 0 if we do not know the component. */
size_t vfpu__known_size(unsigned component);

/* Whether XSETBV takes this value, on a processor that has all its components. */
bool vfpu__xcr0_is_valid(uint64_t xcr0);

/* Checks a layout whose masks and extents are filled in, and then does vfpu_layout_select(). */
int vfpu__layout_finish(struct vfpu_layout *layout, enum vfpu_form form, uint64_t features);

/* Chooses the standard form with `features`, and makes nothing else available. */
int vfpu__layout_narrow(struct vfpu_layout *layout, uint64_t features);

/* The size of an image with room for `held`, and where an extended component of those starts. */
size_t vfpu__layout_size(const struct layout *layout, uint64_t held);
size_t vfpu__layout_offset(const struct layout *layout, uint64_t held, unsigned component);

#endif
