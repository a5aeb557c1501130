/* Which instructions use the FPU, and that the cache never changes an answer. */
#include <string.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"
#include "vcpu/gate/outline.h"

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
    {"xgetbv", BYTES("\x0f\x01\xd0"), true},
    {"rdpkru", BYTES("\x0f\x01\xee"), true},
    {"wrpkru", BYTES("\x0f\x01\xef"), true},
    {"ldtilecfg", BYTES("\xc4\xe2\x78\x49\x00"), true},
    {"tilerelease", BYTES("\xc4\xe2\x78\x49\xc0"), true},
    {"tilezero", BYTES("\xc4\xe2\x7b\x49\xc0"), true},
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
    {"syscall", BYTES("\x0f\x05"), false},
};

static struct outline_cache cache;

START_TEST(the_manuals_say_what_uses_the_fpu)
{
    ZydisDecodedInstruction info;
    ZydisDecoder decoder;
    struct outline outline;

    decoder_init(&decoder);
    ck_assert(ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, instructions[_i].bytes,
                                                         instructions[_i].size, &info)));
    ck_assert_str_eq(ZydisMnemonicGetString(info.mnemonic), instructions[_i].name);
    ck_assert(outline_of(&cache, instructions[_i].bytes, instructions[_i].size, &outline));
    ck_assert_int_eq(outline.uses_fpu, instructions[_i].uses_fpu);
}
END_TEST

struct instruction {
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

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

START_TEST(nothing_with_an_fpu_operand_is_called_integer)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    uint64_t seed = 1, with_operand = 0;
    struct instruction instruction;
    ZydisDecoder decoder;
    struct outline outline;

    decoder_init(&decoder);
    for (unsigned i = 0; i < 400000; i++) {
        const char *opening = openings[i % COUNT_OF(openings)];

        test_random_fill(&seed, bytes, sizeof(bytes));
        for (size_t j = 0; opening[j]; j++)
            bytes[j] = opening[j];
        if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, sizeof(bytes), &instruction.info,
                                               instruction.operands)) ||
            !has_fpu_operand(&instruction))
            continue;
        with_operand++;
        if (!outline_of(&cache, bytes, sizeof(bytes), &outline) || !outline.uses_fpu ||
            outline.length != instruction.info.length)
            ck_abort_msg("turn %u: %s", i, ZydisMnemonicGetString(instruction.info.mnemonic));
    }
    ck_assert_uint_gt(with_operand, 20000);
}
END_TEST

static bool are_equal(const struct outline *a, const struct outline *b)
{
    return a->length == b->length && a->flow == b->flow && a->operand == b->operand &&
           a->operand_offset == b->operand_offset && a->operand_size == b->operand_size &&
           a->uses_fpu == b->uses_fpu && a->odd == b->odd && a->nop == b->nop &&
           a->grows_stack == b->grows_stack;
}

static void compare_everywhere(const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        struct outline cached, fresh;
        /* Some are cut short, as at the end of a function. */
        size_t left = at % 5 || size - at < 16 ? size - at : at % 16;
        bool decodes = outline_of(NULL, bytes + at, left, &fresh);

        if (outline_of(&cache, bytes + at, left, &cached) != decodes ||
            (decodes && !are_equal(&cached, &fresh)))
            ck_abort_msg("they differ at offset %zu", at);
    }
}

START_TEST(the_cache_is_right_on_a_real_program)
{
    size_t size;
    const char *program = test_read_file(test_built("guests/libm"), &size);

    compare_everywhere((const uint8_t *)program, size);
}
END_TEST

START_TEST(the_cache_is_right_on_random_bytes)
{
    static const uint8_t prefixes[] = {0x0f, 0x0f, 0x66, 0x67, 0xf2, 0xf3,
                                       0x48, 0xc4, 0xc5, 0x62, 0x8f, 0x3a};
    static uint8_t bytes[1 << 19];
    uint64_t seed = 1;

    test_random_fill(&seed, bytes, sizeof(bytes));
    for (size_t i = 0; i < sizeof(bytes); i++)
        if (test_random(&seed) % 3 == 0)
            bytes[i] = prefixes[test_random(&seed) % COUNT_OF(prefixes)];
    compare_everywhere(bytes, sizeof(bytes));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_manuals_say_what_uses_the_fpu, 0, COUNT_OF(instructions));
    tcase_add_test(tests, nothing_with_an_fpu_operand_is_called_integer);
    tcase_add_test(tests, the_cache_is_right_on_a_real_program);
    tcase_add_test(tests, the_cache_is_right_on_random_bytes);
}
