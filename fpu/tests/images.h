/* SPDX-License-Identifier: MIT */
/* What the tests of images share: other processors' layouts, and random states. */
#ifndef FPU_TESTS_IMAGES_H
#define FPU_TESTS_IMAGES_H

#include <string.h>
#include <vfpu/image.h>

#include "fpu/tests/harness.h"

#define AREA_SIZE 16384

/* Offsets from the processor manuals, kept apart from the library's. */
#define MXCSR_OFFSET     24
#define XMM_OFFSET       160
#define XSTATE_BV_OFFSET 512
#define XCOMP_BV_OFFSET  520
#define HEADER_END       576
#define XCOMP_COMPACTED  (UINT64_C(1) << 63)

#define ICE_LAKE_FEATURES       0x2e7
#define GRANITE_RAPIDS_FEATURES 0x602e7

/* An image, in a buffer that is larger than any layout of the tests. */
struct specimen {
    _Alignas(VFPU_IMAGE_ALIGN) uint8_t bytes[AREA_SIZE];
    struct vfpu_layout layout;
};

/* The three arguments that name an image. */
#define IMAGE(specimen) &(specimen)->layout, (specimen)->bytes, sizeof((specimen)->bytes)

#define assert_error(call, expected)                                             \
    do {                                                                         \
        int error_ = (call);                                                     \
        if (error_ != (expected))                                                \
            ck_abort_msg("%s: \"%s\", not \"%s\"", #call, vfpu_strerror(error_), \
                         vfpu_strerror(expected));                               \
    } while (0)

#define assert_ok(call) assert_error(call, 0)

/* CPUID leaf 0xD of two real processors. Both have CET's supervisor components, 11 and 12. */
extern const struct vfpu_cpuid granite_rapids[VFPU_COMPONENTS], zen4[VFPU_COMPONENTS];

/* The initial state, in a buffer that is otherwise 0xcc. `leaf` NULL stands for this processor. */
void specimen_init(struct specimen *specimen, const struct vfpu_cpuid *leaf, enum vfpu_form form,
                   uint64_t features);

/* Random bytes, padding too, with a valid header that marks only some of `allowed`. */
void specimen_scramble(struct specimen *specimen, uint64_t allowed, uint64_t *seed);

/* Random values in the components `used`, such that a processor keeps every bit of them. */
void specimen_randomize(struct specimen *state, uint64_t used, uint64_t *seed);

/* For registers of up to 8 bytes. */
uint64_t specimen_get(const struct specimen *specimen, enum vfpu_register reg, unsigned index,
                      size_t width);
void specimen_set(struct specimen *specimen, enum vfpu_register reg, unsigned index, size_t width,
                  uint64_t value);

/* The raw bytes. */
uint64_t specimen_peek(const struct specimen *specimen, size_t offset, size_t width);
void specimen_poke(struct specimen *specimen, size_t offset, size_t width, uint64_t value);

uint64_t specimen_used(const struct specimen *specimen);
uint64_t specimen_differences(const struct specimen *a, const struct specimen *b);

#endif
