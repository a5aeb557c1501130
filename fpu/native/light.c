/* SPDX-License-Identifier: MIT */
/* The one or two vector registers of a light borrow. */
#include "../core/freestanding.h"

#include "native.h"

/* Bits 128 to 511 of the registers 0 to 15. */
#define UPPER_HALVES (VFPU_FEATURE_AVX | VFPU_FEATURE_ZMM_HI256)

/* An instruction names its register, so there is a case for each. */
/* clang-format off */
#define EACH_REGISTER(CASE, form)                                       \
    switch (number) {                                                   \
        CASE(form, 0)  CASE(form, 1)  CASE(form, 2)  CASE(form, 3)      \
        CASE(form, 4)  CASE(form, 5)  CASE(form, 6)  CASE(form, 7)      \
        CASE(form, 8)  CASE(form, 9)  CASE(form, 10) CASE(form, 11)     \
        CASE(form, 12) CASE(form, 13) CASE(form, 14) CASE(form, 15)     \
    }
/* clang-format on */

#define XMM_MOVE "movups"
#define XMM_NAME "%%xmm"
#define YMM_MOVE "vmovups"
#define YMM_NAME "%%ymm"
#define ZMM_MOVE "vmovups"
#define ZMM_NAME "%%zmm"

#define STORE(form, n)                                                                      \
    case n:                                                                                 \
        __asm__ volatile(form##_MOVE " " form##_NAME #n ", (%0)" : : "r"(slot) : "memory"); \
        break;

#define LOAD(form, n)                                                                    \
    case n:                                                                              \
        __asm__ volatile(form##_MOVE " (%0), " form##_NAME #n : : "r"(slot) : "memory"); \
        break;

void vfpu__native_stash(void *arg, unsigned registers, struct stash *stash)
{
    const struct native *native = arg;
    uint8_t *slot = stash->vectors[0];

    stash->narrow =
        native->vector_bytes > 16 && native->has_xinuse && !(xgetbv(XCR_IN_USE) & UPPER_HALVES);
    for (; registers; registers &= registers - 1, slot = stash->vectors[1]) {
        int number = __builtin_ctz(registers);

        if (native->vector_bytes == 64)
            EACH_REGISTER(STORE, ZMM)
        else if (native->vector_bytes == 32)
            EACH_REGISTER(STORE, YMM)
        else
            EACH_REGISTER(STORE, XMM)
    }
}

void vfpu__native_unstash(void *arg, unsigned registers, const struct stash *stash, bool undo)
{
    const struct native *native = arg;
    const uint8_t *slot = stash->vectors[0];

    for (; registers; registers &= registers - 1, slot = stash->vectors[1]) {
        int number = __builtin_ctz(registers);

        if (native->vector_bytes == 64)
            EACH_REGISTER(LOAD, ZMM)
        else if (native->vector_bytes == 32)
            EACH_REGISTER(LOAD, YMM)
        else
            EACH_REGISTER(LOAD, XMM)
    }
    /* Upper halves left in use, though zero, would slow the owner's SSE code and its saves. */
    if (undo && stash->narrow)
        __asm__ volatile("vzeroupper");
}
