/* The cache must never give another answer than the decoder. */
#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"
#include "vcpu/gate/shapes.h"

static void compare_everywhere(const uint8_t *bytes, size_t size)
{
    static struct shape_cache cache;
    ZydisDecoder decoder;

    decoder_init(&decoder);
    for (size_t at = 0; at < size; at++) {
        ZydisDecodedInstruction info;
        struct shape shape;
        /* Some are cut short, as at the end of a section. */
        size_t left = at % 5 || size - at < 16 ? size - at : at % 16;
        bool decodes =
            ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes + at, left, &info));

        if (shape_of(&cache, &decoder, bytes + at, left, &shape) != decodes)
            ck_abort_msg("they differ on whether offset %zu decodes", at);
        if (!decodes)
            continue;
        if (shape.length != info.length || shape.uses_fpu != decode_uses_fpu(&info) ||
            (info.raw.disp.size >= 32) != (shape.displacement.size != 0) ||
            (info.raw.imm[0].size >= 32) != (shape.immediate.size != 0) ||
            (shape.displacement.size &&
             field_value(bytes + at, shape.displacement) != (uint64_t)info.raw.disp.value) ||
            (shape.immediate.size && (uint32_t)field_value(bytes + at, shape.immediate) !=
                                         (uint32_t)info.raw.imm[0].value.u))
            ck_abort_msg("they differ at offset %zu", at);
    }
}

START_TEST(on_a_real_program)
{
    size_t size;
    const char *program = test_read_file(test_built("guests/libm"), &size);

    compare_everywhere((const uint8_t *)program, size);
}
END_TEST

START_TEST(on_random_bytes_rich_in_prefixes)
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
    tcase_add_test(tests, on_a_real_program);
    tcase_add_test(tests, on_random_bytes_rich_in_prefixes);
}
