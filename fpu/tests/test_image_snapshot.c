/* SPDX-License-Identifier: MIT */
/* Snapshots, and the stored sample of format 1 that every later release must open. */
#include "fpu/tests/images.h"
#include "fpu/tests/process.h"

#define SAMPLE      "fpu/tests/samples/format1.snapshot"
#define SAMPLE_SIZE (576 + 11008 + 4)

static struct specimen a, b;
static uint8_t snapshot[AREA_SIZE];

/* Every register of the sample, but for MXCSR. */
static const struct {
    enum vfpu_register reg;
    unsigned count, width;
} contents[] = {
    {VFPU_REG_FCW, 1, 2}, {VFPU_REG_FSW, 1, 2},  {VFPU_REG_FTW, 1, 1},      {VFPU_REG_FOP, 1, 2},
    {VFPU_REG_FIP, 1, 8}, {VFPU_REG_FDP, 1, 8},  {VFPU_REG_ST, 8, 10},      {VFPU_REG_ZMM, 32, 64},
    {VFPU_REG_K, 8, 8},   {VFPU_REG_PKRU, 1, 4}, {VFPU_REG_TILECFG, 1, 64}, {VFPU_REG_TMM, 8, 1024},
};

/* The bytes of those registers, taken in order, count from 1 to 251 and start again. */
static void make_sample_state(struct specimen *specimen)
{
    uint8_t value[1024];
    unsigned next = 0;

    specimen_init(specimen, granite_rapids, VFPU_FORM_STANDARD, GRANITE_RAPIDS_FEATURES);
    specimen_set(specimen, VFPU_REG_MXCSR, 0, 4, 0x7fa0);
    for (size_t i = 0; i < COUNT_OF(contents); i++) {
        for (unsigned index = 0; index < contents[i].count; index++) {
            for (unsigned at = 0; at < contents[i].width; at++)
                value[at] = next++ % 251 + 1;
            assert_ok(
                vfpu_image_set(IMAGE(specimen), contents[i].reg, index, value, contents[i].width));
        }
    }
}

/* gzip ends its output with the CRC-32 of its input, and then the length. */
static void seal(size_t size)
{
    test_write_file(test_scratch("body"), snapshot, size - 4);

    struct outcome zipped = test_shell("gzip -c <%s", test_scratch("body"));

    assert_status(zipped, 0);
    memcpy(snapshot + size - 4, zipped.out + zipped.out_size - 8, 4);
}

START_TEST(the_stored_sample_opens_whole)
{
    size_t size;
    const char *sample = test_read_file(SAMPLE, &size);

    make_sample_state(&a);
    assert_ok(vfpu_snapshot_layout(&b.layout, sample, size));
    ck_assert_uint_eq(vfpu_layout_features(&b.layout), GRANITE_RAPIDS_FEATURES);
    assert_ok(vfpu_snapshot_load(IMAGE(&b), sample, size, NULL));
    ck_assert_mem_eq(b.bytes, a.bytes, 11008);

    /* The alignment flags came with it. */
    assert_ok(vfpu_layout_select(&b.layout, VFPU_FORM_COMPACTED, GRANITE_RAPIDS_FEATURES));
    ck_assert_uint_eq(vfpu_layout_size(&b.layout), 10752);

    ck_assert_uint_eq(size, SAMPLE_SIZE);
    assert_ok(vfpu_snapshot_save(snapshot, size, IMAGE(&a)));
    ck_assert(memcmp(snapshot, sample, size) == 0);
    seal(size);
    ck_assert(memcmp(snapshot, sample, size) == 0);
}

START_TEST(the_stored_sample_of_format_2_opens_whole)
{
    size_t size;
    const char *sample = test_read_file("fpu/tests/samples/format2.snapshot", &size);
    uint64_t xcr0;

    make_sample_state(&a);
    assert_ok(vfpu_image_reset(IMAGE(&a), ~(VFPU_FEATURES_LEGACY | VFPU_FEATURE_AVX)));
    assert_ok(vfpu_snapshot_layout(&b.layout, sample, size));
    assert_ok(vfpu_snapshot_load(IMAGE(&b), sample, size, NULL));
    assert_ok(vfpu_snapshot_xcr0(sample, size, &xcr0));
    ck_assert_uint_eq(specimen_differences(&a, &b), 0);
    ck_assert_uint_eq(xcr0, VFPU_FEATURES_LEGACY);
}

START_TEST(state_saved_on_amd_loads_on_intel)
{
    uint64_t seed = 6, missing;

    specimen_init(&a, zen4, _i, _i == VFPU_FORM_FXSAVE ? 0 : 0x2e7);
    specimen_init(&b, granite_rapids, VFPU_FORM_STANDARD, GRANITE_RAPIDS_FEATURES);

    size_t size = vfpu_snapshot_size(&a.layout);

    for (int round = 0; round < 100; round++) {
        specimen_scramble(&a, UINT64_MAX, &seed);
        assert_ok(vfpu_snapshot_save(snapshot + 1, size, IMAGE(&a)));
        assert_ok(vfpu_snapshot_load(IMAGE(&b), snapshot + 1, size, &missing));
        ck_assert_uint_eq(specimen_differences(&a, &b) | missing, 0);
    }
    ck_assert_uint_eq(snapshot[1 + size], 0);
    assert_error(vfpu_snapshot_save(snapshot, size - 1, IMAGE(&a)), VFPU_ESIZE);
    assert_error(vfpu_snapshot_save(a.bytes, size, IMAGE(&a)), VFPU_EINVAL);
}

START_TEST(a_host_with_fewer_features_refuses_by_name)
{
    uint64_t missing;

    make_sample_state(&a);
    assert_ok(vfpu_snapshot_save(snapshot, SAMPLE_SIZE, IMAGE(&a)));
    specimen_init(&b, zen4, VFPU_FORM_STANDARD, 0x2e7);
    assert_error(vfpu_snapshot_load(IMAGE(&b), snapshot, SAMPLE_SIZE, &missing), VFPU_EFEATURE);
    ck_assert_uint_eq(missing, VFPU_FEATURES_AMX);
    ck_assert_uint_eq(specimen_used(&b), 0);
}

START_TEST(every_cut_and_flipped_bit_is_noticed)
{
    specimen_init(&a, zen4, VFPU_FORM_STANDARD, VFPU_FEATURE_AVX);

    size_t size = vfpu_snapshot_size(&a.layout);

    assert_ok(vfpu_snapshot_save(snapshot, size, IMAGE(&a)));
    for (size_t at = 0; at < size; at++) {
        int expected = at < 8 ? VFPU_EMAGIC : at < 12 ? VFPU_EVERSION : VFPU_ECHECKSUM;

        assert_error(vfpu_snapshot_layout(&b.layout, snapshot, at),
                     at < 8 ? VFPU_EMAGIC : VFPU_ESIZE);
        snapshot[at] ^= 1 << at % 8;
        if (at >= 12 && at < 16)
            ck_assert_int_lt(vfpu_snapshot_load(IMAGE(&a), snapshot, size, NULL), 0);
        else
            assert_error(vfpu_snapshot_load(IMAGE(&a), snapshot, size, NULL), expected);
        snapshot[at] ^= 1 << at % 8;
    }
}

static const struct {
    size_t offset;
    uint8_t value;
    int error;
} forgeries[] = {
    {16, 0xe7, VFPU_ELAYOUT}, /* features with no extents */
    {44, 3, VFPU_ESNAPSHOT},  /* no such form */
    {44, 0, VFPU_ELAYOUT},    /* AVX in the FXSAVE form */
    {48, 1, VFPU_ESNAPSHOT},  /* reserved */
    {8, 2, VFPU_ESNAPSHOT},   /* format 2 with no XCR0 */
    {8, 3, VFPU_EVERSION},
    {64 + 2 * 8 + 1, 9, VFPU_ESNAPSHOT}, /* AVX past the end */
    {64 + 2 * 8 + 1, 0, VFPU_ELAYOUT},   /* AVX in the legacy region */
    {64 + 5 * 8, 1, VFPU_ESNAPSHOT},     /* an extent for an absent component */
    {576 + MXCSR_OFFSET + 3, 1, VFPU_EMXCSR},
    {576 + XSTATE_BV_OFFSET, 0x20, VFPU_EXSTATE},
};

START_TEST(a_good_checksum_excuses_nothing)
{
    specimen_init(&a, zen4, VFPU_FORM_STANDARD, VFPU_FEATURE_AVX);

    size_t size = vfpu_snapshot_size(&a.layout);

    assert_ok(vfpu_snapshot_save(snapshot, size, IMAGE(&a)));
    snapshot[forgeries[_i].offset] = forgeries[_i].value;
    seal(size);
    assert_error(vfpu_snapshot_load(IMAGE(&a), snapshot, size, NULL), forgeries[_i].error);
}

START_TEST(a_snapshot_with_an_xcr0_loads_only_where_all_of_that_exists)
{
    static uint8_t plain[sizeof(snapshot)];
    uint64_t xcr0, missing;

    specimen_init(&a, granite_rapids, VFPU_FORM_STANDARD, ICE_LAKE_FEATURES);
    specimen_init(&b, zen4, VFPU_FORM_STANDARD, 0x207);

    size_t size = vfpu_snapshot_size(&a.layout);

    assert_ok(vfpu_snapshot_save(snapshot, size, IMAGE(&a)));
    memcpy(plain, snapshot, size);
    assert_error(vfpu_snapshot_set_xcr0(snapshot, size, 0x27), VFPU_EINVAL);
    assert_error(vfpu_snapshot_set_xcr0(snapshot, size, 0x1f), VFPU_EFEATURE);
    assert_ok(vfpu_snapshot_set_xcr0(snapshot, size, 0xe7));
    assert_ok(vfpu_snapshot_xcr0(snapshot, size, &xcr0));
    ck_assert(xcr0 == 0xe7 && snapshot[8] == 2 && snapshot[48] == 0xe7);
    assert_error(vfpu_snapshot_load(IMAGE(&b), snapshot, size, &missing), VFPU_EFEATURE);
    ck_assert_uint_eq(missing, VFPU_FEATURES_AVX512);

    snapshot[48] = 0x1f;
    seal(size);
    assert_error(vfpu_snapshot_xcr0(snapshot, size, &xcr0), VFPU_ESNAPSHOT);
    snapshot[48] = 7;
    seal(size);
    assert_ok(vfpu_snapshot_load(IMAGE(&b), snapshot, size, NULL));
    assert_ok(vfpu_snapshot_set_xcr0(snapshot, size, 0));
    ck_assert_mem_eq(snapshot, plain, size);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_snapshot_with_an_xcr0_loads_only_where_all_of_that_exists);
    tcase_add_test(tests, the_stored_sample_opens_whole);
    tcase_add_test(tests, the_stored_sample_of_format_2_opens_whole);
    tcase_add_loop_test(tests, state_saved_on_amd_loads_on_intel, 0, VFPU_FORM_COMPACTED + 1);
    tcase_add_test(tests, a_host_with_fewer_features_refuses_by_name);
    tcase_add_test(tests, every_cut_and_flipped_bit_is_noticed);
    tcase_add_loop_test(tests, a_good_checksum_excuses_nothing, 0, COUNT_OF(forgeries));
}
