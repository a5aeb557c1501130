/* Which instructions use the FPU, and which code the scan will not vouch for. */
#include <string.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"
#include "vcpu/gate/scan.h"
#include "vcpu/gate/shapes.h"

#define ADDRESS     0x401000
#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1

static const struct {
    const char *name;
    const uint8_t *bytes;
    size_t size;
    bool uses_fpu;
} instructions[] = {
    {"fwait", BYTES("\x9b"), true},
    {"fninit", BYTES("\xdb\xe3"), true},
    {"fnstcw", BYTES("\xd9\x38"), true},
    {"fisttp", BYTES("\xdb\x08"), true},
    {"emms", BYTES("\x0f\x77"), true},
    {"ldmxcsr", BYTES("\x0f\xae\x10"), true},
    {"stmxcsr", BYTES("\x0f\xae\x18"), true},
    {"vstmxcsr", BYTES("\xc5\xf8\xae\x18"), true},
    {"vzeroupper", BYTES("\xc5\xf8\x77"), true},
    {"kmovw", BYTES("\xc5\xf8\x92\xc8"), true},
    {"vaddps", BYTES("\x62\xf1\x7c\x48\x58\xc0"), true},
    {"cvttsd2si", BYTES("\xf2\x48\x0f\x2c\x00"), true},
    {"fxsave", BYTES("\x0f\xae\x00"), true},
    {"fxrstor", BYTES("\x0f\xae\x08"), true},
    {"xsave", BYTES("\x0f\xae\x20"), true},
    {"xrstor", BYTES("\x0f\xae\x28"), true},
    {"xsaveopt", BYTES("\x0f\xae\x30"), true},
    {"xsavec", BYTES("\x0f\xc7\x20"), true},
    {"lfence", BYTES("\x0f\xae\xe8"), false},
    {"mfence", BYTES("\x0f\xae\xf0"), false},
    {"sfence", BYTES("\x0f\xae\xf8"), false},
    {"movnti", BYTES("\x0f\xc3\x00"), false},
    {"crc32", BYTES("\xf2\x0f\x38\xf1\xc0"), false},
    {"popcnt", BYTES("\xf3\x0f\xb8\xc0"), false},
    {"andn", BYTES("\xc4\xe2\x78\xf2\xc0"), false},
    {"mulx", BYTES("\xc4\xe2\x7b\xf6\xc1"), false},
    {"prefetcht0", BYTES("\x0f\x18\x08"), false},
    {"pause", BYTES("\xf3\x90"), false},
    {"endbr64", BYTES("\xf3\x0f\x1e\xfa"), false},
    {"xgetbv", BYTES("\x0f\x01\xd0"), false},
    {"syscall", BYTES("\x0f\x05"), false},
};

static struct scan scan_bytes(const uint8_t *bytes, size_t size)
{
    const struct code_range range = {ADDRESS, size, bytes};
    struct scan scan;

    ck_assert(scan_code(&scan, &(struct code){.ranges = &range, .range_count = 1}));
    return scan;
}

START_TEST(the_manuals_say_what_uses_the_fpu)
{
    struct instruction instruction;
    ZydisDecoder decoder;

    decoder_init(&decoder);
    ck_assert(ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
        &decoder, NULL, instructions[_i].bytes, instructions[_i].size, &instruction.info)));
    ck_assert_str_eq(ZydisMnemonicGetString(instruction.info.mnemonic), instructions[_i].name);
    ck_assert_int_eq(decode_uses_fpu(&instruction.info), instructions[_i].uses_fpu);

    struct scan scan = scan_bytes(instructions[_i].bytes, instructions[_i].size);

    ck_assert_str_eq(scan.doubt, "");
    ck_assert_uint_eq(scan.site_count, instructions[_i].uses_fpu);
    scan_free(&scan);
}
END_TEST

static bool is_fpu_register(ZydisRegister reg)
{
    switch (ZydisRegisterGetClass(reg)) {
    case ZYDIS_REGCLASS_X87:
    case ZYDIS_REGCLASS_MMX:
    case ZYDIS_REGCLASS_XMM:
    case ZYDIS_REGCLASS_YMM:
    case ZYDIS_REGCLASS_ZMM:
    case ZYDIS_REGCLASS_TMM:
    case ZYDIS_REGCLASS_MASK:
        return true;
    default:
        return reg == ZYDIS_REGISTER_MXCSR || reg == ZYDIS_REGISTER_X87CONTROL ||
               reg == ZYDIS_REGISTER_X87STATUS || reg == ZYDIS_REGISTER_X87TAG;
    }
}

static bool has_fpu_operand(const struct instruction *instruction)
{
    for (unsigned i = 0; i < instruction->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];

        if ((operand->type == ZYDIS_OPERAND_TYPE_REGISTER && is_fpu_register(operand->reg.value)) ||
            (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && is_fpu_register(operand->mem.index)))
            return true;
    }
    return false;
}

/* Random bytes seldom leave the first opcode map by themselves. */
static const char *const openings[] = {
    "",         "\x0f",         "\x66\x0f",     "\xf2\x0f",     "\xf3\x0f", "\x0f\x0f",
    "\x0f\x38", "\x66\x0f\x38", "\xf2\x0f\x38", "\x66\x0f\x3a", "\xc5",     "\xc4\xe2",
    "\xc4\xe3", "\x8f\xe9",     "\x62\xf1",     "\x62\xf2",
};

/* Through the cache of shapes, which must also agree with the decoder about every length. */
START_TEST(nothing_with_an_fpu_operand_is_called_integer)
{
    static struct shape_cache cache;
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    uint64_t seed = 1, with_operand = 0;
    struct instruction instruction;
    ZydisDecoder decoder;
    struct shape shape;

    decoder_init(&decoder);
    for (unsigned i = 0; i < 400000; i++) {
        const char *opening = openings[i % COUNT_OF(openings)];

        test_random_fill(&seed, bytes, sizeof(bytes));
        for (size_t j = 0; opening[j]; j++)
            bytes[j] = opening[j];

        bool decodes = ZYAN_SUCCESS(ZydisDecoderDecodeFull(
            &decoder, bytes, sizeof(bytes), &instruction.info, instruction.operands));

        if (shape_of(&cache, &decoder, bytes, sizeof(bytes), &shape) != decodes)
            ck_abort_msg("turn %u: the cache and the decoder disagree", i);
        if (!decodes)
            continue;
        with_operand += has_fpu_operand(&instruction);
        if (shape.length != instruction.info.length ||
            shape.uses_fpu != decode_uses_fpu(&instruction.info) ||
            (has_fpu_operand(&instruction) && !shape.uses_fpu))
            ck_abort_msg("turn %u: %s", i, ZydisMnemonicGetString(instruction.info.mnemonic));
    }
    ck_assert_uint_gt(with_operand, 20000);
}
END_TEST

#define LEA_RBX "\x48\x8d\x1d\xf9\xff\xff\xff" /* the address of this instruction */
#define PASS    "\x48\x89\xda"                 /* mov rdx, rbx */
#define LOAD    "\x8b\x0b"                     /* mov ecx, [rbx] */

static const struct {
    const uint8_t *bytes;
    size_t size;
    const char *doubt;
} pieces[] = {
    {BYTES("\x90\x06"), "do not decode, at 0x401001"},
    {BYTES("\x90\xb8\x01"), "do not decode"},
    /* Loads from a table in the code: relative, indexed, and through a register. */
    {BYTES("\x8b\x05\x01\0\0\0\xc3\x90\x90\x90\x90"), "reads its own code"},
    {BYTES("\x8b\x04\x85\x00\x10\x40\x00"), "reads its own code"},
    {BYTES("\xbb\x00\x10\x40\x00" LOAD), "reads its own code"},
    {BYTES(LEA_RBX LOAD), "reads its own code"},
    {BYTES(LEA_RBX "\x48\x01\xd8\x8b\x08"), "reads its own code"}, /* add rax, rbx */
    {BYTES(LEA_RBX "\xeb\x01\xc3" LOAD), "reads its own code"},    /* over a jump */
    {BYTES(LEA_RBX "\xff\xd0" LOAD), "reads its own code"},        /* over a call */
    {BYTES(LEA_RBX PASS "\xff\xd0" LOAD), "reads its own code"},
    {BYTES("\x0f\x01\xef"), "uses PKRU"},
    /* A function's address: given to a call, after which the next call may be exit(). */
    {BYTES(LEA_RBX PASS "\xff\xd0\xff\xd0" LOAD), NULL},
    /* A function's address: called, overwritten, or returned. */
    {BYTES(LEA_RBX "\xff\xd3"), NULL},
    {BYTES(LEA_RBX "\x48\x89\xfb" LOAD), NULL},
    {BYTES(LEA_RBX "\xc3" LOAD), NULL},
};

START_TEST(tables_in_code_are_doubted)
{
    struct scan scan = scan_bytes(pieces[_i].bytes, pieces[_i].size);

    if (pieces[_i].doubt)
        assert_contains(scan.doubt, pieces[_i].doubt);
    else
        ck_assert_str_eq(scan.doubt, "");
    scan_free(&scan);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_manuals_say_what_uses_the_fpu, 0, COUNT_OF(instructions));
    tcase_add_test(tests, nothing_with_an_fpu_operand_is_called_integer);
    tcase_add_loop_test(tests, tables_in_code_are_doubted, 0, COUNT_OF(pieces));
}
