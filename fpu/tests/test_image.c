/* SPDX-License-Identifier: MIT */
/* Layouts, registers and validation, on other processors' layouts. */
#include "fpu/tests/images.h"

static const uint8_t zeros[AREA_SIZE];
static struct specimen a, b;

static size_t offset_of(const struct vfpu_layout *layout, unsigned component)
{
    size_t offset, size;

    assert_ok(vfpu_layout_component(layout, component, &offset, &size));
    return offset;
}

START_TEST(size_is_neither_a_sum_nor_a_multiple_of_64)
{
    specimen_init(&a, granite_rapids, VFPU_FORM_STANDARD, ICE_LAKE_FEATURES);
    ck_assert_uint_eq(vfpu_layout_size(&a.layout), 2696);
    specimen_init(&a, granite_rapids, VFPU_FORM_COMPACTED, ICE_LAKE_FEATURES);
    ck_assert_uint_eq(vfpu_layout_size(&a.layout), 2440);
    ck_assert_uint_eq(vfpu_layout_stride(&a.layout), 2496);
    ck_assert_uint_eq(a.bytes[2440], 0xcc);
    assert_error(vfpu_image_init(&a.layout, a.bytes + 2440, 2440), VFPU_EALIGN);
    assert_error(vfpu_image_validate(&a.layout, a.bytes + 2440, 2440), VFPU_EALIGN);
    assert_error(vfpu_image_convert(&a.layout, b.bytes + 16, 2440, IMAGE(&a), NULL), VFPU_EALIGN);
    assert_error(vfpu_image_init(&a.layout, a.bytes + 2496, 2439), VFPU_ESIZE);
    assert_ok(vfpu_image_init(&a.layout, a.bytes + 2496, 2440));

    specimen_init(&a, zen4, VFPU_FORM_FXSAVE, 0);
    ck_assert_uint_eq(vfpu_layout_size(&a.layout), 512);
    assert_ok(vfpu_image_init(&a.layout, a.bytes + 16, 512));
    assert_error(vfpu_image_init(&a.layout, a.bytes + 8, 512), VFPU_EALIGN);
}

START_TEST(compacted_offsets_follow_xcomp_bv_and_alignment)
{
    const uint64_t held = VFPU_FEATURES_LEGACY | VFPU_FEATURE_PKRU | VFPU_FEATURE_TILECFG;
    uint8_t config[64];

    specimen_init(&a, granite_rapids, VFPU_FORM_COMPACTED, GRANITE_RAPIDS_FEATURES);
    ck_assert_uint_eq(offset_of(&a.layout, 9), 2432);
    ck_assert_uint_eq(offset_of(&a.layout, 17), 2496);
    ck_assert_uint_eq(vfpu_layout_size(&a.layout), 10752);

    specimen_poke(&a, XCOMP_BV_OFFSET, 8, held | XCOMP_COMPACTED);
    specimen_poke(&a, XSTATE_BV_OFFSET, 8, held);
    specimen_poke(&a, 576, 4, 0x55555554);
    a.bytes[640] = 1;
    assert_ok(vfpu_image_validate(&a.layout, a.bytes, 704));
    assert_error(vfpu_image_validate(&a.layout, a.bytes, 703), VFPU_ESIZE);
    ck_assert_uint_eq(specimen_get(&a, VFPU_REG_PKRU, 0, 4), 0x55555554);
    assert_ok(vfpu_image_get(IMAGE(&a), VFPU_REG_TILECFG, 0, config, sizeof(config)));
    ck_assert_uint_eq(config[0], 1);
    ck_assert_uint_eq(specimen_get(&a, VFPU_REG_K, 1, 8), 0);
    assert_error(vfpu_image_set(IMAGE(&a), VFPU_REG_K, 1, config, 8), VFPU_EFEATURE);
}

START_TEST(a_layout_offers_only_what_the_form_can_hold)
{
    const uint64_t cet = 0x1800;
    size_t offset, size;

    specimen_init(&a, zen4, VFPU_FORM_STANDARD, VFPU_FEATURE_AVX);
    ck_assert_uint_eq(vfpu_layout_features(&a.layout), 7);
    assert_error(vfpu_layout_component(&a.layout, 9, &offset, &size), VFPU_EFEATURE);
    assert_error(vfpu_layout_component(&a.layout, 64, &offset, &size), VFPU_EFEATURE);
    assert_error(vfpu_layout_select(&a.layout, VFPU_FORM_FXSAVE, 7), VFPU_EFEATURE);
    assert_error(vfpu_layout_select(&a.layout, VFPU_FORM_STANDARD, cet), VFPU_EFEATURE);
    assert_error(vfpu_layout_select(&a.layout, VFPU_FORM_STANDARD, 0x60000), VFPU_EFEATURE);
    assert_error(vfpu_layout_select(&a.layout, (enum vfpu_form)3, 7), VFPU_EINVAL);
    ck_assert_uint_eq(vfpu_layout_size(&a.layout), 832);
    assert_ok(vfpu_layout_select(&a.layout, VFPU_FORM_COMPACTED, 0x2e7 | 1 << 11));
    ck_assert_uint_eq(vfpu_layout_size(&a.layout), 2456);

    assert_ok(vfpu_layout_init(&a.layout, NULL, 0, 0));
    ck_assert_int_eq(vfpu_layout_form(&a.layout), VFPU_FORM_FXSAVE);
}

static const struct {
    unsigned subleaf;
    struct vfpu_cpuid value;
} impossible[] = {
    {0, {0x2e5, 0, 0, 0}},          /* no SSE */
    {0, {0x2e7, 0, 0, 0x80000000}}, /* bit 63 */
    {0, {0x12e7, 0, 0, 0}},         /* user and supervisor at once */
    {0, {0x2ef, 0, 0, 0}},          /* no sub-leaf */
    {2, {255, 576, 0, 0}},          /* too small for its registers */
    {2, {256, 575, 0, 0}},          /* in the header */
    {2, {256, 577, 0, 0}},          /* on the next */
    {9, {8, 0xfffffffc, 0, 0}},     /* wraps round */
    {9, {0xffffffff, 2432, 0, 0}},  {11, {VFPU_IMAGE_MAX, 0, 1, 0}},
};

START_TEST(impossible_cpuid_values_are_refused)
{
    struct vfpu_cpuid leaf[VFPU_COMPONENTS];

    memcpy(leaf, zen4, sizeof(leaf));
    leaf[impossible[_i].subleaf] = impossible[_i].value;
    assert_error(vfpu_layout_init(&a.layout, leaf, COUNT_OF(leaf), 0), VFPU_ELAYOUT);
    ck_assert_mem_eq(&a.layout, zeros, sizeof(a.layout));
}

START_TEST(the_initial_state_is_not_zeros)
{
    specimen_init(&a, zen4, _i, _i == VFPU_FORM_FXSAVE ? 0 : 0x2e7);
    assert_ok(vfpu_image_validate(IMAGE(&a)));
    ck_assert_uint_eq(specimen_peek(&a, 0, 2), 0x037f);
    ck_assert_uint_eq(specimen_peek(&a, MXCSR_OFFSET, 4), 0x1f80);
    ck_assert_uint_eq(specimen_get(&a, VFPU_REG_FCW, 0, 2), 0x037f);
    ck_assert_uint_eq(specimen_get(&a, VFPU_REG_MXCSR, 0, 4), 0x1f80);
    ck_assert_uint_eq(specimen_get(&a, VFPU_REG_FTW, 0, 1), 0x00);
    ck_assert_uint_eq(specimen_get(&a, VFPU_REG_FTW_FULL, 0, 2), 0xffff);
    ck_assert_uint_eq(specimen_used(&a), 0);

    specimen_set(&a, VFPU_REG_MXCSR, 0, 4, 0x7f80);
    specimen_set(&a, VFPU_REG_FCW, 0, 2, 0x0f7f);
    ck_assert_uint_eq(specimen_used(&a), VFPU_FEATURES_LEGACY);
    assert_ok(vfpu_image_reset(IMAGE(&a), VFPU_FEATURE_SSE));
    ck_assert_uint_eq(specimen_get(&a, VFPU_REG_MXCSR, 0, 4), 0x1f80);
    ck_assert_uint_eq(specimen_used(&a), VFPU_FEATURE_X87);
    assert_ok(vfpu_image_reset(IMAGE(&a), UINT64_MAX));
    ck_assert_uint_eq(specimen_used(&a), 0);
}

START_TEST(unmarked_bytes_are_never_seen)
{
    uint8_t value[64], one[16] = {1};

    specimen_init(&a, zen4, _i, 0x2e7);
    memset(a.bytes, 0xcc, XSTATE_BV_OFFSET);
    memset(a.bytes + HEADER_END, 0xcc, AREA_SIZE - HEADER_END);
    ck_assert_uint_eq(specimen_get(&a, VFPU_REG_FCW, 0, 2), 0x037f);
    ck_assert_uint_eq(specimen_get(&a, VFPU_REG_FTW_FULL, 0, 2), 0xffff);
    ck_assert_uint_eq(specimen_get(&a, VFPU_REG_K, 7, 8), 0);
    for (unsigned i = 0; i < 32; i++) {
        assert_ok(vfpu_image_get(IMAGE(&a), VFPU_REG_ZMM, i, value, 64));
        ck_assert_mem_eq(value, zeros, 64);
    }
    assert_ok(vfpu_image_set(IMAGE(&a), VFPU_REG_XMM, 0, one, 16));
    ck_assert_mem_eq(a.bytes + XMM_OFFSET, one, 16);
    ck_assert_mem_eq(a.bytes + XMM_OFFSET + 16, zeros, 15 * 16);
    ck_assert_uint_eq(specimen_peek(&a, XSTATE_BV_OFFSET, 8), VFPU_FEATURE_SSE);
    ck_assert_uint_eq(specimen_get(&a, VFPU_REG_MXCSR, 0, 4),
                      _i == VFPU_FORM_COMPACTED ? 0x1f80 : 0xcccccccc);
}

START_TEST(vector_registers_lie_where_the_manual_says)
{
    uint8_t value[64], back[64];
    uint64_t seed = 1;

    test_random_fill(&seed, value, sizeof(value));
    specimen_init(&a, granite_rapids, VFPU_FORM_STANDARD, GRANITE_RAPIDS_FEATURES);
    assert_ok(vfpu_image_set(IMAGE(&a), VFPU_REG_ZMM, 3, value, 64));
    ck_assert_mem_eq(a.bytes + 160 + 3 * 16, value, 16);
    ck_assert_mem_eq(a.bytes + 576 + 3 * 16, value + 16, 16);
    ck_assert_mem_eq(a.bytes + 1152 + 3 * 32, value + 32, 32);
    assert_ok(vfpu_image_set(IMAGE(&a), VFPU_REG_ZMM, 31, value, 64));
    ck_assert_mem_eq(a.bytes + 1664 + 15 * 64, value, 64);

    memset(value, 0, 16);
    for (unsigned i = 3; i < 32; i += 28) {
        assert_ok(vfpu_image_set(IMAGE(&a), VFPU_REG_XMM, i, zeros, 16));
        assert_ok(vfpu_image_get(IMAGE(&a), VFPU_REG_ZMM, i, back, 64));
        ck_assert_mem_eq(back, value, 64);
    }
}

START_TEST(a_write_marks_only_what_it_changes)
{
    const uint8_t low_only[64] = {1};

    specimen_init(&a, zen4, VFPU_FORM_STANDARD, 0x2e7);
    specimen_set(&a, VFPU_REG_FCW, 0, 2, 0x037f);
    specimen_set(&a, VFPU_REG_FTW_FULL, 0, 2, 0xffff);
    specimen_set(&a, VFPU_REG_MXCSR, 0, 4, 0x1f80);
    ck_assert_uint_eq(specimen_peek(&a, XSTATE_BV_OFFSET, 8), 0);
    assert_ok(vfpu_image_set(IMAGE(&a), VFPU_REG_ZMM, 1, low_only, 64));
    ck_assert_uint_eq(specimen_peek(&a, XSTATE_BV_OFFSET, 8), VFPU_FEATURE_SSE);
    specimen_set(&a, VFPU_REG_FCW, 0, 2, 0);
    ck_assert_uint_eq(specimen_get(&a, VFPU_REG_FCW, 0, 2), 0);
    specimen_set(&a, VFPU_REG_FTW_FULL, 0, 2, 0x3ff6);
    ck_assert_uint_eq(specimen_get(&a, VFPU_REG_FTW, 0, 1), 0x83);
}

START_TEST(a_refused_write_changes_nothing)
{
    uint8_t ones[64];

    memset(ones, 0xff, sizeof(ones));
    specimen_init(&a, zen4, VFPU_FORM_STANDARD, VFPU_FEATURE_AVX);
    b = a;
    assert_error(vfpu_image_set(IMAGE(&a), VFPU_REG_MXCSR, 0, ones, 4), VFPU_EMXCSR);
    assert_error(vfpu_image_set(IMAGE(&a), VFPU_REG_ZMM, 0, ones, 64), VFPU_EFEATURE);
    assert_error(vfpu_image_set(IMAGE(&a), VFPU_REG_XMM, 16, ones, 16), VFPU_EFEATURE);
    assert_error(vfpu_image_set(IMAGE(&a), VFPU_REG_XMM, 32, ones, 16), VFPU_EINVAL);
    assert_error(vfpu_image_set(IMAGE(&a), VFPU_REG_FCW, 0, ones, 4), VFPU_EINVAL);
    assert_error(vfpu_image_set(IMAGE(&a), VFPU_REG_COMPONENT, 1, ones, 64), VFPU_EINVAL);
    assert_error(vfpu_image_set(IMAGE(&a), VFPU_REG_COMPONENT, 2, ones, 64), VFPU_EINVAL);
    assert_error(vfpu_image_set(IMAGE(&a), VFPU_REG_COMPONENT, 5, ones, 64), VFPU_EFEATURE);
    assert_error(vfpu_image_set(IMAGE(&a), (enum vfpu_register)99, 0, ones, 4), VFPU_EINVAL);
    assert_error(vfpu_image_set(&a.layout, a.bytes, 831, VFPU_REG_XMM, 0, ones, 16), VFPU_ESIZE);
    ck_assert_mem_eq(a.bytes, b.bytes, AREA_SIZE);
}

static const struct {
    size_t offset;
    uint64_t value;
    enum vfpu_form form;
    int error;
} damages[] = {
    {MXCSR_OFFSET, 0xffffffff, VFPU_FORM_FXSAVE, VFPU_EMXCSR},
    {MXCSR_OFFSET, 0xffffffff, VFPU_FORM_STANDARD, VFPU_EMXCSR},
    {MXCSR_OFFSET, 0x21f80, VFPU_FORM_COMPACTED, VFPU_EMXCSR},
    {XSTATE_BV_OFFSET, VFPU_FEATURE_PKRU, VFPU_FORM_STANDARD, VFPU_EXSTATE},
    {XSTATE_BV_OFFSET, XCOMP_COMPACTED, VFPU_FORM_COMPACTED, VFPU_EXSTATE},
    {XCOMP_BV_OFFSET, XCOMP_COMPACTED | 1, VFPU_FORM_COMPACTED, VFPU_EXSTATE},
    {XCOMP_BV_OFFSET, XCOMP_COMPACTED | 0x207, VFPU_FORM_COMPACTED, VFPU_EXCOMP},
    {XCOMP_BV_OFFSET, 3, VFPU_FORM_COMPACTED, VFPU_EFORM},
    {XCOMP_BV_OFFSET, 3, VFPU_FORM_STANDARD, VFPU_EFORM},
    {XCOMP_BV_OFFSET, XCOMP_COMPACTED | 3, VFPU_FORM_STANDARD, VFPU_EFORM},
    {528, 1, VFPU_FORM_COMPACTED, VFPU_ERESERVED},
    {568, XCOMP_COMPACTED, VFPU_FORM_STANDARD, VFPU_ERESERVED},
};

START_TEST(each_damage_has_its_own_error)
{
    specimen_init(&a, zen4, damages[_i].form, 0);
    specimen_init(&b, zen4, VFPU_FORM_STANDARD, 0x2e7);
    if (damages[_i].form == VFPU_FORM_COMPACTED)
        specimen_poke(&a, XSTATE_BV_OFFSET, 8, VFPU_FEATURE_SSE);
    specimen_poke(&a, damages[_i].offset, 8, damages[_i].value);
    assert_error(vfpu_image_validate(IMAGE(&a)), damages[_i].error);
    assert_error(vfpu_image_convert(IMAGE(&b), IMAGE(&a), NULL), damages[_i].error);
    assert_error(vfpu_snapshot_save(b.bytes, AREA_SIZE, IMAGE(&a)), damages[_i].error);
}

START_TEST(each_error_has_its_own_message)
{
    for (int i = VFPU_EINVAL; i >= VFPU_EPROOF - 1; i--)
        for (int j = 0; j > i; j--)
            ck_assert_str_ne(vfpu_strerror(i), vfpu_strerror(j));
    ck_assert_str_eq(vfpu_strerror(1), "success");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, size_is_neither_a_sum_nor_a_multiple_of_64);
    tcase_add_test(tests, compacted_offsets_follow_xcomp_bv_and_alignment);
    tcase_add_test(tests, a_layout_offers_only_what_the_form_can_hold);
    tcase_add_loop_test(tests, impossible_cpuid_values_are_refused, 0, COUNT_OF(impossible));
    tcase_add_loop_test(tests, the_initial_state_is_not_zeros, 0, VFPU_FORM_COMPACTED + 1);
    tcase_add_loop_test(tests, unmarked_bytes_are_never_seen, VFPU_FORM_STANDARD,
                        VFPU_FORM_COMPACTED + 1);
    tcase_add_test(tests, vector_registers_lie_where_the_manual_says);
    tcase_add_test(tests, a_write_marks_only_what_it_changes);
    tcase_add_test(tests, a_refused_write_changes_nothing);
    tcase_add_loop_test(tests, each_damage_has_its_own_error, 0, COUNT_OF(damages));
    tcase_add_test(tests, each_error_has_its_own_message);
}
