/* SPDX-License-Identifier: MIT */
/* Conversion and comparison, between layouts that this host need not have. */
#include "fpu/tests/images.h"

static struct specimen a, b, c;

START_TEST(an_amx_image_keeps_its_last_byte)
{
    uint8_t tile[1024] = {[1023] = 0x5a};

    specimen_init(&a, granite_rapids, VFPU_FORM_STANDARD, GRANITE_RAPIDS_FEATURES);
    specimen_init(&b, granite_rapids, VFPU_FORM_COMPACTED, GRANITE_RAPIDS_FEATURES);
    c = a;
    ck_assert_uint_eq(vfpu_layout_size(&a.layout), 11008);
    assert_ok(vfpu_image_set(IMAGE(&a), VFPU_REG_TMM, 7, tile, sizeof(tile)));
    assert_ok(vfpu_image_convert(IMAGE(&b), IMAGE(&a), NULL));
    assert_error(vfpu_image_convert(&c.layout, c.bytes, 4096, IMAGE(&b), NULL), VFPU_ESIZE);
    assert_error(vfpu_image_convert(&c.layout, c.bytes, 11007, IMAGE(&b), NULL), VFPU_ESIZE);
    assert_error(vfpu_image_convert(IMAGE(&c), &a.layout, a.bytes, 4096, NULL), VFPU_ESIZE);
    assert_ok(vfpu_image_convert(&c.layout, c.bytes, 11008, IMAGE(&b), NULL));
    ck_assert_uint_eq(c.bytes[11007], 0x5a);
    ck_assert_uint_eq(c.bytes[11008], 0xcc);
}

START_TEST(a_mask_register_moves_between_amd_and_intel)
{
    const uint64_t k1 = 0x0123456789abcdef;

    specimen_init(&a, zen4, VFPU_FORM_STANDARD, 0x2e7);
    specimen_init(&b, granite_rapids, VFPU_FORM_STANDARD, ICE_LAKE_FEATURES);
    c = a;
    specimen_poke(&a, 840, 8, k1);
    specimen_poke(&a, XSTATE_BV_OFFSET, 8, VFPU_FEATURE_OPMASK);
    assert_ok(vfpu_image_convert(IMAGE(&b), IMAGE(&a), NULL));
    ck_assert_uint_eq(specimen_peek(&b, 1096, 8), k1);
    ck_assert_uint_eq(specimen_peek(&b, 840, 8), 0);
    assert_ok(vfpu_image_convert(IMAGE(&c), IMAGE(&b), NULL));
    ck_assert_mem_eq(c.bytes, a.bytes, AREA_SIZE);
}

START_TEST(only_features_in_use_block_a_conversion)
{
    uint64_t missing;

    specimen_init(&a, granite_rapids, VFPU_FORM_STANDARD, GRANITE_RAPIDS_FEATURES);
    specimen_init(&b, zen4, VFPU_FORM_STANDARD, VFPU_FEATURE_AVX);
    specimen_poke(&a, XSTATE_BV_OFFSET, 8, GRANITE_RAPIDS_FEATURES);
    specimen_set(&a, VFPU_REG_MXCSR, 0, 4, 0x7f80);
    specimen_set(&a, VFPU_REG_K, 1, 8, 1);
    c = b;
    assert_error(vfpu_image_convert(IMAGE(&b), IMAGE(&a), &missing), VFPU_EFEATURE);
    ck_assert_uint_eq(missing, VFPU_FEATURE_OPMASK);
    ck_assert_str_eq(vfpu_component_name(__builtin_ctzll(missing)), "avx512-opmask");
    ck_assert_mem_eq(b.bytes, c.bytes, AREA_SIZE);

    specimen_set(&a, VFPU_REG_K, 1, 8, 0);
    assert_ok(vfpu_image_convert(IMAGE(&b), IMAGE(&a), &missing));
    ck_assert_uint_eq(missing, 0);
    ck_assert_uint_eq(specimen_peek(&b, XSTATE_BV_OFFSET, 8), VFPU_FEATURE_SSE);
}

START_TEST(mxcsr_follows_each_forms_rule)
{
    specimen_init(&a, zen4, VFPU_FORM_STANDARD, 0x2e7);
    specimen_init(&b, zen4, VFPU_FORM_COMPACTED, 0x2e7);
    specimen_poke(&a, MXCSR_OFFSET, 4, 0x7f80);
    specimen_poke(&b, MXCSR_OFFSET, 4, 0x7f80);
    memset(a.bytes + XMM_OFFSET, 0xcc, 256);
    ck_assert_uint_eq(specimen_get(&b, VFPU_REG_MXCSR, 0, 4), 0x1f80);
    ck_assert_uint_eq(specimen_differences(&a, &b), VFPU_FEATURE_SSE);
    assert_ok(vfpu_image_convert(IMAGE(&b), IMAGE(&a), NULL));
    ck_assert_uint_eq(specimen_get(&b, VFPU_REG_MXCSR, 0, 4), 0x7f80);
    ck_assert_uint_eq(specimen_peek(&b, XMM_OFFSET, 8), 0);

    /* AMD's misaligned exception mask would fault on Intel. */
    assert_ok(vfpu_layout_init(&a.layout, zen4, VFPU_COMPONENTS, 0x2ffff));
    specimen_set(&a, VFPU_REG_MXCSR, 0, 4, 0x21f80);
    assert_ok(vfpu_image_validate(IMAGE(&a)));
    assert_error(vfpu_image_convert(IMAGE(&b), IMAGE(&a), NULL), VFPU_EMXCSR);
}

/* The component that each byte of a Zen 4 image belongs to, or 0 for padding and the header. */
static uint64_t owner_of(size_t at)
{
    if (at < 24)
        return at == 5 ? 0 : VFPU_FEATURE_X87;
    if (at < 32)
        return at < 28 ? VFPU_FEATURE_SSE : 0;
    if (at < 160)
        return at % 16 < 10 ? VFPU_FEATURE_X87 : 0;
    if (at < 576)
        return at < 416 ? VFPU_FEATURE_SSE : 0;
    if (at < 896)
        return at < 832 ? VFPU_FEATURE_AVX : VFPU_FEATURE_OPMASK;
    if (at < 2432)
        return at < 1408 ? VFPU_FEATURE_ZMM_HI256 : VFPU_FEATURE_HI16_ZMM;
    return at < 2436 ? VFPU_FEATURE_PKRU : 0;
}

START_TEST(every_register_byte_counts_and_no_other)
{
    specimen_init(&a, zen4, VFPU_FORM_STANDARD, 0x2e7);
    specimen_init(&c, zen4, VFPU_FORM_STANDARD, 0x2e7);
    b = a;
    specimen_poke(&b, XSTATE_BV_OFFSET, 8, 0x2e7);
    for (size_t at = 0; at < 2440; at++) {
        if ((at >= XSTATE_BV_OFFSET && at < HEADER_END) || at == 26 || at == 27)
            continue;
        b.bytes[at] ^= 1;
        ck_assert_uint_eq(specimen_differences(&a, &b), owner_of(at));
        assert_ok(vfpu_image_convert(IMAGE(&c), IMAGE(&b), NULL));
        ck_assert_uint_eq(c.bytes[at], owner_of(at) ? b.bytes[at] : a.bytes[at]);
        ck_assert_uint_eq(specimen_peek(&c, XSTATE_BV_OFFSET, 8), owner_of(at));
        b.bytes[at] ^= 1;
    }
}

START_TEST(an_unknown_component_is_carried_by_its_size)
{
    const uint64_t unknown = UINT64_C(1) << 40;
    struct vfpu_cpuid leaf[VFPU_COMPONENTS] = {{3, 0, 0, 1 << 8}, [40] = {24, 1000, 0, 0}};
    uint64_t missing;

    specimen_init(&a, leaf, VFPU_FORM_STANDARD, unknown);
    specimen_init(&b, leaf, VFPU_FORM_COMPACTED, unknown);
    assert_ok(vfpu_image_set(IMAGE(&a), VFPU_REG_COMPONENT, 40, "twenty-four bytes of it", 24));
    assert_ok(vfpu_image_convert(IMAGE(&b), IMAGE(&a), NULL));
    ck_assert_str_eq((char *)b.bytes + 576, "twenty-four bytes of it");
    ck_assert_str_eq(vfpu_component_name(40), "component-40");

    leaf[40].eax = 32;
    specimen_init(&b, leaf, VFPU_FORM_STANDARD, unknown);
    assert_error(vfpu_image_convert(IMAGE(&b), IMAGE(&a), &missing), VFPU_EFEATURE);
    ck_assert_uint_eq(missing, unknown);
}

START_TEST(supervisor_state_is_carried_but_not_vouched_for)
{
    const uint64_t cet_user = 1 << 11;
    const uint8_t state[16] = {1, [9] = 0x70};

    specimen_init(&a, zen4, VFPU_FORM_COMPACTED, 0x2e7 | cet_user);
    specimen_init(&b, granite_rapids, VFPU_FORM_COMPACTED, cet_user);
    assert_ok(vfpu_image_validate(IMAGE(&a)));
    assert_ok(vfpu_image_set(IMAGE(&a), VFPU_REG_COMPONENT, 11, state, sizeof(state)));
    assert_error(vfpu_image_validate(IMAGE(&a)), VFPU_ESUPERVISOR);
    assert_ok(vfpu_image_convert(IMAGE(&b), IMAGE(&a), NULL));
    ck_assert_mem_eq(b.bytes + 576, state, sizeof(state));
}

START_TEST(overlapping_images_are_refused)
{
    specimen_init(&a, zen4, VFPU_FORM_STANDARD, VFPU_FEATURE_AVX);
    assert_error(vfpu_image_convert(IMAGE(&a), IMAGE(&a), NULL), VFPU_EINVAL);
    assert_error(vfpu_image_convert(&a.layout, a.bytes + 768, 832, IMAGE(&a), NULL), VFPU_EINVAL);
    assert_ok(vfpu_image_convert(&a.layout, a.bytes + 832, 832, IMAGE(&a), NULL));
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_amx_image_keeps_its_last_byte);
    tcase_add_test(tests, a_mask_register_moves_between_amd_and_intel);
    tcase_add_test(tests, only_features_in_use_block_a_conversion);
    tcase_add_test(tests, mxcsr_follows_each_forms_rule);
    tcase_add_test(tests, every_register_byte_counts_and_no_other);
    tcase_add_test(tests, an_unknown_component_is_carried_by_its_size);
    tcase_add_test(tests, supervisor_state_is_carried_but_not_vouched_for);
    tcase_add_test(tests, overlapping_images_are_refused);
}
