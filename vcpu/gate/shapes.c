#include "vcpu/gate/shapes.h"

#include <string.h>

/* A key is a 1 and then an instruction's leading bytes. No instruction's are the start of
 * another's. */
#define KEY_BYTES_MAX 7

static struct shape_entry *entry_for(struct shape_cache *cache, uint64_t key)
{
    return &cache->entries[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SHAPE_CACHE_BITS)];
}

static struct field wide_field(uint8_t offset, uint8_t bits)
{
    return (struct field){offset, bits >= 32 ? bits / 8 : 0};
}

static unsigned leading_bytes(const ZydisDecodedInstruction *info)
{
    /* There the opcode comes last. */
    if (info->encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW)
        return info->length;
    if (info->raw.disp.size)
        return info->raw.disp.offset;
    return info->raw.imm[0].size ? info->raw.imm[0].offset : info->length;
}

bool shape_of(struct shape_cache *cache, const ZydisDecoder *decoder, const uint8_t *bytes,
              uint64_t size, struct shape *shape)
{
    ZydisDecodedInstruction info;
    uint64_t keys[KEY_BYTES_MAX + 1] = {1};

    for (unsigned count = 1; count <= KEY_BYTES_MAX && count <= size; count++) {
        keys[count] = keys[count - 1] << 8 | bytes[count - 1];

        const struct shape_entry *entry = entry_for(cache, keys[count]);

        if (entry->key == keys[count]) {
            *shape = entry->shape;
            return shape->length <= size;
        }
    }
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(decoder, NULL, bytes, size, &info)))
        return false;
    *shape =
        (struct shape){info.length, decode_uses_fpu(&info), info.meta.isa_ext == ZYDIS_ISA_EXT_PKU,
                       wide_field(info.raw.disp.offset, info.raw.disp.size),
                       wide_field(info.raw.imm[0].offset, info.raw.imm[0].size)};

    unsigned count = leading_bytes(&info);

    if (count <= KEY_BYTES_MAX)
        *entry_for(cache, keys[count]) = (struct shape_entry){keys[count], *shape};
    return true;
}

uint64_t field_value(const uint8_t *bytes, struct field field)
{
    int32_t narrow;
    uint64_t wide;

    if (field.size == sizeof(wide)) {
        memcpy(&wide, bytes + field.offset, sizeof(wide));
        return wide;
    }
    memcpy(&narrow, bytes + field.offset, sizeof(narrow));
    return (uint64_t)narrow;
}
