#include "vcpu/gate/outline.h"

#include <string.h>

/* A key is a 1 and then an instruction's leading bytes, which are never the start of another's. */
#define KEY_BYTES_MAX 7

enum {
    LOCK = 0xf0,
    NOP = 0x90,
    INT3 = 0xcc
};

static enum flow flow_of(const ZydisDecodedInstruction *info)
{
    switch (info->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_INT:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_JMP:
        return info->raw.imm[0].is_relative ? FLOW_JUMP : FLOW_INDIRECT;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
        return FLOW_FAULT;
    case ZYDIS_MNEMONIC_UD2:
        return FLOW_INVALID;
    default:
        return info->meta.category == ZYDIS_CATEGORY_RET ? FLOW_RETURN : FLOW_ON;
    }
}

static bool has_odd_prefix(const ZydisDecodedInstruction *info)
{
    for (unsigned i = 0; i < info->raw.prefix_count; i++) {
        uint8_t prefix = info->raw.prefixes[i].value;
        bool wasted_rex = (prefix & 0xf0) == 0x40 && i + 1 < info->raw.prefix_count;
        /* A linker puts one before a call that it has made direct. */
        bool narrow_address = prefix == 0x67 && info->mnemonic != ZYDIS_MNEMONIC_CALL;

        if (wasted_rex || narrow_address || prefix == 0x26 || prefix == 0x36 || prefix == 0x65)
            return true;
    }
    return false;
}

static bool is_odd(const ZydisDecodedInstruction *info)
{
    if (has_odd_prefix(info) || info->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return true;
    if (info->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED)
        return info->mnemonic != ZYDIS_MNEMONIC_HLT;
    if (info->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT)
        return false;
    switch (info->opcode) {
    case 0x00: /* two zeros */
        return info->raw.modrm.mod == 0 && info->raw.modrm.reg == 0 && info->raw.modrm.rm == 0;
    case 0x63: /* movsxd that extends nothing */
        return !info->raw.rex.W;
    case 0x6c ... 0x6f: /* ins, outs */
    case 0x8c:          /* mov from a segment register */
    case 0x8e:          /* and to one */
    case 0xa0 ... 0xa3: /* mov with a 64-bit address */
    case 0xc2:          /* ret that drops arguments */
    case 0xc8:          /* enter */
    case 0xcf:          /* iret */
    case 0xd7:          /* xlat */
    case 0xe0 ... 0xe1: /* loopne, loope */
    case 0xe4 ... 0xe7: /* in, out */
    case 0xec ... 0xef:
    case 0xf1:          /* int1 */
    case 0xfa ... 0xfb: /* cli, sti */
        return true;
    default:
        return false;
    }
}

static bool grows_stack(const ZydisDecodedInstruction *info)
{
    const unsigned rsp = 4, direct = 3;

    if (info->mnemonic == ZYDIS_MNEMONIC_SUB)
        return info->raw.imm[0].size && info->raw.rex.W && !info->raw.rex.B &&
               info->raw.modrm.mod == direct && info->raw.modrm.rm == rsp;
    return info->mnemonic == ZYDIS_MNEMONIC_PUSH && !info->raw.imm[0].size;
}

static void set_operand(struct outline *outline, enum operand operand, uint8_t offset, uint8_t bits)
{
    outline->operand = (uint8_t)operand;
    outline->operand_offset = offset;
    outline->operand_size = bits / 8;
}

static struct outline outline_from(const ZydisDecodedInstruction *info)
{
    const struct ZydisDecodedInstructionRawImm_ *immediate = &info->raw.imm[0];
    struct outline outline = {
        .length = info->length,
        .flow = (uint8_t)flow_of(info),
        .uses_fpu = decode_uses_fpu(info),
        .odd = is_odd(info),
        .nop = info->mnemonic == ZYDIS_MNEMONIC_NOP,
        .grows_stack = grows_stack(info),
    };

    if (immediate->is_relative)
        set_operand(&outline, OPERAND_BRANCH, immediate->offset, immediate->size);
    else if (info->attributes & ZYDIS_ATTRIB_IS_RELATIVE)
        set_operand(&outline,
                    info->mnemonic == ZYDIS_MNEMONIC_LEA ? OPERAND_ADDRESS : OPERAND_MEMORY,
                    info->raw.disp.offset, info->raw.disp.size);
    else if (immediate->size >= 32)
        set_operand(&outline, OPERAND_CONSTANT, immediate->offset, immediate->size);
    else if (info->raw.disp.size >= 32)
        set_operand(&outline, OPERAND_CONSTANT, info->raw.disp.offset, info->raw.disp.size);
    return outline;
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

static struct outline_entry *entry_for(struct outline_cache *cache, uint64_t key)
{
    return &cache->entries[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - OUTLINE_CACHE_BITS)];
}

static bool decode_and_keep(struct outline_cache *cache, const uint8_t *bytes, uint64_t size,
                            struct outline *outline)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction info;
    uint64_t key = 1;

    if (size && bytes[0] == LOCK) {
        *outline = (struct outline){.length = 1};
        return true;
    }
    decoder_init(&decoder);
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &info)))
        return false;
    *outline = outline_from(&info);

    unsigned count = leading_bytes(&info);

    if (cache && count <= KEY_BYTES_MAX) {
        for (unsigned i = 0; i < count; i++)
            key = key << 8 | bytes[i];
        *entry_for(cache, key) = (struct outline_entry){key, *outline};
    }
    return true;
}

bool outline_of(struct outline_cache *cache, const uint8_t *bytes, uint64_t size,
                struct outline *outline)
{
    uint64_t key = 1;

    for (unsigned i = 0; cache && i < KEY_BYTES_MAX && i < size; i++) {
        key = key << 8 | bytes[i];

        const struct outline_entry *entry = entry_for(cache, key);

        if (entry->key == key) {
            *outline = entry->outline;
            return outline->length <= size;
        }
    }
    return decode_and_keep(cache, bytes, size, outline);
}

uint64_t outline_target(const struct outline *outline, const uint8_t *bytes, uint64_t address)
{
    const uint8_t *field = bytes + outline->operand_offset;
    uint64_t base = outline->operand == OPERAND_CONSTANT ? 0 : address + outline->length;
    int64_t wide;
    int32_t narrow;

    switch (outline->operand_size) {
    case sizeof(wide):
        memcpy(&wide, field, sizeof(wide));
        return base + (uint64_t)wide;
    case sizeof(narrow):
        memcpy(&narrow, field, sizeof(narrow));
        return base + (uint64_t)narrow;
    default:
        return base + (uint64_t)(int8_t)*field;
    }
}

static uint64_t filler(struct outline_cache *cache, const uint8_t *bytes, uint64_t size)
{
    struct outline outline;
    uint64_t at = 0;

    while (at < size) {
        if (bytes[at] == 0 || bytes[at] == INT3)
            at++;
        /* One that ends otherwise could be data that has swallowed the start of some code. */
        else if (outline_of(cache, bytes + at, size - at, &outline) && outline.nop &&
                 (bytes[at + outline.length - 1] == 0 || bytes[at + outline.length - 1] == NOP))
            at += outline.length;
        else
            break;
    }
    return at;
}

bool outline_skips_nops(struct outline_cache *cache, const struct outline *outline,
                        const uint8_t *bytes, uint64_t size, uint64_t *nops)
{
    uint64_t next = outline->length;
    uint64_t end = outline->flow == FLOW_JUMP ? outline_target(outline, bytes, 0) : 0;

    *nops = 0;
    if (end <= next || end > size || bytes[next] == 0 || bytes[next] == INT3)
        return false;
    *nops = filler(cache, bytes + next, end - next);
    return next + *nops == end;
}

uint64_t outline_padding(struct outline_cache *cache, const uint8_t *bytes, uint64_t size)
{
    struct outline jump;

    for (uint64_t at = 0, nops;; at += jump.length + nops) {
        at += filler(cache, bytes + at, size - at);
        if (!outline_of(cache, bytes + at, size - at, &jump) ||
            !outline_skips_nops(cache, &jump, bytes + at, size - at, &nops))
            return at;
    }
}
