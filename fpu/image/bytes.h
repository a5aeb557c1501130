/* SPDX-License-Identifier: MIT */
/* Unaligned loads and stores, and the little of <string.h> that a freestanding library needs. */
#ifndef FPU_IMAGE_BYTES_H
#define FPU_IMAGE_BYTES_H

#include <vfpu/base.h>

typedef uint16_t __attribute__((may_alias, aligned(1))) loose16;
typedef uint32_t __attribute__((may_alias, aligned(1))) loose32;
typedef uint64_t __attribute__((may_alias, aligned(1))) loose64;

static inline uint16_t load16(const void *at)
{
    return *(const loose16 *)at;
}

static inline uint32_t load32(const void *at)
{
    return *(const loose32 *)at;
}

static inline uint64_t load64(const void *at)
{
    return *(const loose64 *)at;
}

static inline void store16(void *at, uint16_t value)
{
    *(loose16 *)at = value;
}

static inline void store32(void *at, uint32_t value)
{
    *(loose32 *)at = value;
}

static inline void store64(void *at, uint64_t value)
{
    *(loose64 *)at = value;
}

static inline bool bytes_overlap(const void *a, size_t a_size, const void *b, size_t b_size)
{
    return (uintptr_t)a - (uintptr_t)b < b_size || (uintptr_t)b - (uintptr_t)a < a_size;
}

/* In these two, a NULL source stands for zeros. */
void vfpu__bytes_copy(void *to, const void *from, size_t size);
bool vfpu__bytes_equal(const void *a, const void *b, size_t size);

#endif
