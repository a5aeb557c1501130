/* SPDX-License-Identifier: MIT */
#include "../core/freestanding.h"

#include "bytes.h"

#define WORD sizeof(uint64_t)

static uint64_t word_at(const uint8_t *bytes, size_t at)
{
    return bytes ? load64(bytes + at) : 0;
}

static uint8_t byte_at(const uint8_t *bytes, size_t at)
{
    return bytes ? bytes[at] : 0;
}

void vfpu__bytes_copy(void *to, const void *from, size_t size)
{
    uint8_t *bytes = to;
    size_t at = 0;

    for (; size - at >= WORD; at += WORD)
        store64(bytes + at, word_at(from, at));
    for (; at < size; at++)
        bytes[at] = byte_at(from, at);
}

bool vfpu__bytes_equal(const void *a, const void *b, size_t size)
{
    size_t at = 0;

    for (; size - at >= WORD; at += WORD)
        if (word_at(a, at) != word_at(b, at))
            return false;
    for (; at < size; at++)
        if (byte_at(a, at) != byte_at(b, at))
            return false;
    return true;
}
