/*
 * The little that a scan needs of each instruction. It follows from the bytes before the
 * displacement and the immediate, and a program repeats those, so Zydis is asked once for each.
 */
#ifndef VCPU_SHAPES_H
#define VCPU_SHAPES_H

#include "vcpu/gate/decode.h"

#define SHAPE_CACHE_BITS 14

struct shape {
    uint8_t length;
    bool uses_fpu, uses_pkru;
    /* Only where they are wide enough to hold an address; otherwise the size is 0. */
    struct field {
        uint8_t offset, size;
    } displacement, immediate;
};

/* Starts as zeros. */
struct shape_cache {
    struct shape_entry {
        uint64_t key;
        struct shape shape;
    } entries[1 << SHAPE_CACHE_BITS];
};

/* False if the bytes do not decode. */
bool shape_of(struct shape_cache *cache, const ZydisDecoder *decoder, const uint8_t *bytes,
              uint64_t size, struct shape *shape);

/* With its sign extended. */
uint64_t field_value(const uint8_t *bytes, struct field field);

#endif
