/*
 * One linear pass. Besides bytes that do not decode, it looks for code that reads code, which would
 * see the trapping bytes. Taking an address of code is no sign of that, as every program does it:
 * the address must also be used to reach memory, soon after.
 */
#include "vcpu/gate/scan.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "vcpu/gate/shapes.h"

#define FOLLOW_MAX 64 /* instructions for which an address of code is followed */

/* A set of the 16 general registers. */
typedef uint32_t register_set;

#define REGISTER(name) (1U << (ZYDIS_REGISTER_##name - ZYDIS_REGISTER_RAX))
#define ARGUMENTS \
    (REGISTER(RDI) | REGISTER(RSI) | REGISTER(RDX) | REGISTER(RCX) | REGISTER(R8) | REGISTER(R9))
#define CALLEE_SAVED \
    (REGISTER(RBX) | REGISTER(RBP) | REGISTER(R12) | REGISTER(R13) | REGISTER(R14) | REGISTER(R15))

struct scanner {
    ZydisDecoder decoder;
    const struct code *code;
    struct scan *scan;
    size_t capacity;
    struct shape_cache *cache;
};

static const struct code_range *range_at(const struct code *code, uint64_t address)
{
    for (size_t low = 0, high = code->range_count; low < high;) {
        const struct code_range *range = &code->ranges[(low + high) / 2];

        if (address < range->address)
            high = (low + high) / 2;
        else if (address - range->address >= range->size)
            low = (low + high) / 2 + 1;
        else
            return range;
    }
    return NULL;
}

static bool decode_at(const struct scanner *scanner, uint64_t address, struct instruction *out)
{
    const struct code_range *range = range_at(scanner->code, address);

    return range && ZYAN_SUCCESS(ZydisDecoderDecodeFull(
                        &scanner->decoder, range->bytes + (address - range->address),
                        range->address + range->size - address, &out->info, out->operands));
}

static register_set set_of(ZydisRegister reg)
{
    reg = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    return reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15 ? 1U << (reg - ZYDIS_REGISTER_RAX)
                                                                  : 0;
}

static bool touches_memory(const struct instruction *instruction,
                           const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           instruction->info.mnemonic != ZYDIS_MNEMONIC_LEA &&
           instruction->info.mnemonic != ZYDIS_MNEMONIC_NOP &&
           instruction->info.meta.category != ZYDIS_CATEGORY_PREFETCH;
}

static register_set registers_in(const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return set_of(operand->reg.value);
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return set_of(operand->mem.base) | set_of(operand->mem.index);
    return 0;
}

/* The registers that hold an address of code after `instruction`, given those that did before. */
static register_set propagate(const struct instruction *instruction, register_set before)
{
    const ZydisDecodedOperand *operands = instruction->operands;
    ZydisMnemonic mnemonic = instruction->info.mnemonic;
    register_set after = before, sources = 0;

    for (unsigned i = 0; i < instruction->info.operand_count; i++)
        if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            (operands[i].actions & ZYDIS_OPERAND_ACTION_WRITE))
            after &= ~registers_in(&operands[i]);
    if (instruction->info.meta.category == ZYDIS_CATEGORY_CALL)
        return after & CALLEE_SAVED;
    if (mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_LEA ||
        instruction->info.meta.category == ZYDIS_CATEGORY_CMOV)
        sources = registers_in(&operands[1]);
    else if (mnemonic == ZYDIS_MNEMONIC_ADD)
        sources = registers_in(&operands[0]) | registers_in(&operands[1]);
    if ((sources & before) && operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER)
        after |= registers_in(&operands[0]);
    return after;
}

/* Whether one of `holders` is used to reach memory on the straight path from `address`. */
static bool becomes_pointer(const struct scanner *scanner, uint64_t address, register_set holders)
{
    struct instruction instruction;
    const ZydisDecodedOperand *operands = instruction.operands;
    bool was_argument = false;

    for (unsigned n = 0; holders && n < FOLLOW_MAX && decode_at(scanner, address, &instruction);
         n++) {
        ZydisInstructionCategory category = instruction.info.meta.category;

        for (unsigned i = 0; i < instruction.info.operand_count; i++)
            if (touches_memory(&instruction, &operands[i]) &&
                (registers_in(&operands[i]) & holders))
                return true;
        /*
         * One that a call was given is probably a function's. Following it past a second call would
         * often lead through exit() into unrelated code.
         */
        if (category == ZYDIS_CATEGORY_CALL && was_argument)
            break;
        was_argument |= category == ZYDIS_CATEGORY_CALL && (holders & ARGUMENTS);
        holders = propagate(&instruction, holders);
        address += instruction.info.length;
        if (category == ZYDIS_CATEGORY_UNCOND_BR &&
            operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            address += operands[0].imm.value.u;
        else if (category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_RET ||
                 instruction.info.mnemonic == ZYDIS_MNEMONIC_UD2 ||
                 instruction.info.mnemonic == ZYDIS_MNEMONIC_HLT)
            break;
    }
    return false;
}

static bool names_code(const struct code *code, const ZydisDecodedOperand *operand, uint64_t next)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return !code->position_independent && range_at(code, operand->imm.value.u);
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.segment == ZYDIS_REGISTER_FS ||
        operand->mem.segment == ZYDIS_REGISTER_GS)
        return false;
    if (operand->mem.base == ZYDIS_REGISTER_RIP)
        return range_at(code, next + (uint64_t)operand->mem.disp.value);
    /* An offset into a large stack frame can look like an address. */
    return !code->position_independent && operand->mem.base != ZYDIS_REGISTER_RSP &&
           range_at(code, (uint64_t)operand->mem.disp.value);
}

/* Operands are slow to decode, and few instructions get past this. */
static bool may_name_code(const struct code *code, const uint8_t *bytes, const struct shape *shape,
                          uint64_t next)
{
    if (shape->displacement.size) {
        uint64_t displacement = field_value(bytes, shape->displacement);

        if (range_at(code, next + displacement) || range_at(code, displacement))
            return true;
    }
    if (!shape->immediate.size || code->position_independent)
        return false;

    uint64_t immediate = field_value(bytes, shape->immediate);

    return range_at(code, immediate) || range_at(code, (uint32_t)immediate);
}

static bool reads_code(const struct scanner *scanner, uint64_t address, uint64_t next)
{
    const struct code *code = scanner->code;
    struct instruction instruction;
    const ZydisDecodedInstruction *info = &instruction.info;

    if (!decode_at(scanner, address, &instruction))
        return false;
    for (unsigned i = 0; i < info->operand_count; i++) {
        if (!names_code(code, &instruction.operands[i], next))
            continue;
        if (touches_memory(&instruction, &instruction.operands[i]))
            return true;
        if ((info->mnemonic == ZYDIS_MNEMONIC_LEA || info->mnemonic == ZYDIS_MNEMONIC_MOV) &&
            instruction.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER)
            return becomes_pointer(scanner, next, registers_in(&instruction.operands[0]));
    }
    return false;
}

static bool add_site(struct scanner *scanner, uint64_t address)
{
    struct scan *scan = scanner->scan;

    if (scan->site_count == scanner->capacity) {
        size_t capacity = scanner->capacity ? 2 * scanner->capacity : 4096;
        uint64_t *sites = reallocarray(scan->sites, capacity, sizeof(*sites));

        if (!sites)
            return false;
        scan->sites = sites;
        scanner->capacity = capacity;
    }
    scan->sites[scan->site_count++] = address;
    return true;
}

/* The first doubt stands. The scan goes on if it can, since it may yet find PKRU in use. */
static void doubt(struct scan *scan, const char *what, uint64_t address)
{
    if (!scan->doubt[0])
        snprintf(scan->doubt, sizeof(scan->doubt), "%s, at %#" PRIx64, what, address);
}

static bool scan_range(struct scanner *scanner, const struct code_range *range)
{
    struct scan *scan = scanner->scan;
    struct shape shape;

    for (uint64_t offset = 0; offset < range->size; offset += shape.length) {
        const uint8_t *bytes = range->bytes + offset;
        uint64_t address = range->address + offset;

        if (!shape_of(scanner->cache, &scanner->decoder, bytes, range->size - offset, &shape)) {
            doubt(scan, "has bytes that do not decode", address);
            break;
        }
        scan->uses_pkru |= shape.uses_pkru;
        if (shape.uses_pkru)
            doubt(scan, "uses PKRU, which no gate guards", address);
        if (!scan->doubt[0] &&
            may_name_code(scanner->code, bytes, &shape, address + shape.length) &&
            reads_code(scanner, address, address + shape.length))
            doubt(scan, "reads its own code as data", address);
        if (shape.uses_fpu && !add_site(scanner, address))
            return false;
    }
    return true;
}

bool scan_code(struct scan *scan, const struct code *code)
{
    struct scanner scanner = {
        .code = code, .scan = scan, .cache = calloc(1, sizeof(*scanner.cache))};
    bool ok = scanner.cache != NULL;

    *scan = (struct scan){0};
    decoder_init(&scanner.decoder);
    for (size_t i = 0; ok && i < code->range_count; i++)
        ok = scan_range(&scanner, &code->ranges[i]);
    free(scanner.cache);
    return ok;
}

void scan_free(struct scan *scan)
{
    free(scan->sites);
    scan->sites = NULL;
    scan->site_count = 0;
}
