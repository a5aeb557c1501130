/* SPDX-License-Identifier: MIT */
/* The choice of back end, and save areas, on processors that are described and not present. */
#include "fpu/native/native.h"
#include "fpu/tests/images.h"

#define INTEL 0x756e6547
#define AMD   0x68747541
#define HYGON 0x6f677948

enum {
    OPT = 1,
    C = 2,
    S = 8,
};

static const struct model {
    const char *name;
    uint32_t vendor, signature, xsave, xcr0;
    bool xsaveerptr;
    enum vfpu_native_method in_ring3, in_ring0;
    bool scrub;
} models[] = {
    {"K8", AMD, 0x00000f48, 0, 0, false, VFPU_NATIVE_FXSAVE, VFPU_NATIVE_FXSAVE, true},
    {"Bulldozer", AMD, 0x00600f12, 0, 7, false, VFPU_NATIVE_XSAVE, VFPU_NATIVE_XSAVE, true},
    {"Jaguar", AMD, 0x00700f01, OPT, 7, false, VFPU_NATIVE_XSAVEOPT, VFPU_NATIVE_XSAVEOPT, true},
    {"Zen 2", AMD, 0x00830f10, OPT | C | S, 7, true, VFPU_NATIVE_XSAVEOPT, VFPU_NATIVE_XSAVEOPT,
     false},
    {"Zen 4", AMD, 0x00a10f11, OPT | C | S, 0x2e7, true, VFPU_NATIVE_XSAVEOPT, VFPU_NATIVE_XSAVES,
     false},
    {"Hygon, bit hidden", HYGON, 0x00900f01, C, 7, false, VFPU_NATIVE_XSAVEC, VFPU_NATIVE_XSAVEC,
     true},
    {"Core 2", INTEL, 0x000006f6, 0, 0, false, VFPU_NATIVE_FXSAVE, VFPU_NATIVE_FXSAVE, false},
    {"Granite Rapids", INTEL, 0x000a06d1, OPT | C | S, GRANITE_RAPIDS_FEATURES, false,
     VFPU_NATIVE_XSAVEOPT, VFPU_NATIVE_XSAVES, false},
};

static const struct model *model = &models[COUNT_OF(models) - 1];

static struct vfpu_cpuid model_cpuid(uint32_t leaf, uint32_t subleaf)
{
    switch (leaf) {
    case 0:
        return (struct vfpu_cpuid){.eax = 0xd, .ebx = model->vendor};
    case 1:
        return (struct vfpu_cpuid){.eax = model->signature};
    case 7:
        return (struct vfpu_cpuid){.ecx = model->xcr0 & VFPU_FEATURE_PKRU ? 1 << 4 : 0};
    case 0xd:
        return (struct vfpu_cpuid){.eax = subleaf == 1 ? model->xsave : 0};
    case 0x80000000:
        return (struct vfpu_cpuid){.eax = 0x80000008};
    default:
        return (struct vfpu_cpuid){.ebx = model->xsaveerptr ? 1 << 2 : 0};
    }
}

START_TEST(method_and_scrub_are_chosen_by_cpuid)
{
    for (model = models; model < models + COUNT_OF(models); model++) {
        for (int ring0 = 0; ring0 < 2; ring0++) {
            struct processor processor = {model_cpuid, model->xcr0, ring0};
            struct vfpu_native_config config;

            vfpu__native_choose(&processor, &config);
            ck_assert_msg(config.method == (ring0 ? model->in_ring0 : model->in_ring3) &&
                              config.flags == (model->scrub ? VFPU_NATIVE_SCRUB : 0) &&
                              config.features == (model->xcr0 | VFPU_FEATURES_LEGACY),
                          "%s: method %d, flags %u", model->name, config.method, config.flags);
        }
    }
}
END_TEST

static struct vfpu_native native;
static _Alignas(64) uint8_t area[AREA_SIZE], before[AREA_SIZE];
static struct specimen in, out;

/* On Granite Rapids, in ring 3. */
static int plan(struct vfpu_native_config config)
{
    struct processor processor = {model_cpuid, model->xcr0, false};
    struct vfpu_layout layout;

    assert_ok(vfpu_layout_init(&layout, granite_rapids, VFPU_COMPONENTS, 0));
    return vfpu__native_plan(&processor, &layout, &config, (struct native *)&native);
}

#define PLAN(...) plan((struct vfpu_native_config){__VA_ARGS__})

START_TEST(impossible_configurations_are_refused)
{
    assert_error(PLAN(VFPU_NATIVE_XSAVES, .features = 7), VFPU_EUNSUPPORTED);
    assert_error(PLAN(VFPU_NATIVE_FXSAVE, .features = 7), VFPU_EUNSUPPORTED);
    assert_error(PLAN(VFPU_NATIVE_XSAVE, .features = 0x1f), VFPU_EUNSUPPORTED);
    assert_error(PLAN(VFPU_NATIVE_XSAVE, .features = 1), VFPU_EINVAL);
    assert_error(PLAN(VFPU_NATIVE_XSAVES + 1, .features = 3), VFPU_EINVAL);
    assert_error(PLAN(VFPU_NATIVE_XSAVE, .flags = 4, .features = 3), VFPU_EINVAL);
    assert_error(PLAN(VFPU_NATIVE_XSAVE, .features = 3, .reserved[5] = 1), VFPU_EINVAL);
    assert_ok(PLAN(VFPU_NATIVE_XSAVE, .features = ICE_LAKE_FEATURES));
    ck_assert_uint_eq(vfpu_native_area_size(&native), 2688);
    assert_error(vfpu_native_area_init(&native, area + 32, 4096), VFPU_EALIGN);
    assert_error(vfpu_native_area_init(&native, area, 2687), VFPU_ESIZE);
}
END_TEST

START_TEST(states_with_tiles_pass_through_a_save_area)
{
    uint64_t seed = _i;

    assert_ok(PLAN(_i, .features = GRANITE_RAPIDS_FEATURES));

    size_t size = vfpu_native_area_size(&native);

    ck_assert(size % 64 == 0 && size < sizeof(area));
    memset(area, 0xcc, sizeof(area));
    assert_ok(vfpu_native_area_init(&native, area, size));
    specimen_init(&in, granite_rapids, VFPU_FORM_STANDARD, GRANITE_RAPIDS_FEATURES);
    specimen_set(&in, VFPU_REG_PKRU, 0, 4, 0x55555554);
    specimen_init(&out, granite_rapids, VFPU_FORM_COMPACTED, GRANITE_RAPIDS_FEATURES);
    for (int round = 0; round < 200; round++) {
        assert_ok(vfpu_native_export(&native, area, IMAGE(&out), NULL));
        ck_assert_uint_eq(specimen_differences(&in, &out), 0);
        specimen_scramble(&in, GRANITE_RAPIDS_FEATURES, &seed);
        assert_ok(vfpu_native_import(&native, area, IMAGE(&in), NULL));
    }
    ck_assert_uint_eq(area[size], 0xcc);
}
END_TEST

START_TEST(what_does_not_fit_is_refused_by_name)
{
    static const uint8_t tile[1024] = {1};
    uint64_t missing;

    specimen_init(&in, granite_rapids, VFPU_FORM_STANDARD, GRANITE_RAPIDS_FEATURES);
    specimen_set(&in, VFPU_REG_PKRU, 0, 4, 12);
    assert_ok(vfpu_image_set(IMAGE(&in), VFPU_REG_TMM, 7, tile, sizeof(tile)));

    assert_ok(PLAN(VFPU_NATIVE_XSAVEC, .features = GRANITE_RAPIDS_FEATURES));
    assert_ok(vfpu_native_import(&native, area, IMAGE(&in), NULL));
    specimen_init(&out, zen4, VFPU_FORM_STANDARD, 7);
    memcpy(before, out.bytes, sizeof(before));
    assert_error(vfpu_native_export(&native, area, IMAGE(&out), &missing), VFPU_EFEATURE);
    ck_assert_uint_eq(missing, VFPU_FEATURE_PKRU | VFPU_FEATURE_TILEDATA);
    ck_assert_mem_eq(out.bytes, before, sizeof(before));

    assert_ok(PLAN(VFPU_NATIVE_XSAVEC, .features = ICE_LAKE_FEATURES));
    memcpy(before, area, sizeof(before));
    assert_error(vfpu_native_import(&native, area, IMAGE(&in), &missing), VFPU_EFEATURE);
    ck_assert_uint_eq(missing, VFPU_FEATURE_TILEDATA);
    specimen_poke(&in, MXCSR_OFFSET, 4, 0xffffffff);
    assert_error(vfpu_native_import(&native, area, IMAGE(&in), NULL), VFPU_EMXCSR);
    ck_assert_mem_eq(area, before, sizeof(before));
}
END_TEST

START_TEST(protection_keys_are_closed_unless_an_image_says_otherwise)
{
    assert_ok(PLAN(VFPU_NATIVE_XSAVEC, .features = ICE_LAKE_FEATURES));
    assert_ok(vfpu_native_area_init(&native, area, sizeof(area)));
    specimen_init(&in, zen4, VFPU_FORM_STANDARD, 7);
    specimen_init(&out, zen4, VFPU_FORM_STANDARD, ICE_LAKE_FEATURES);
    for (int round = 0; round < 2; round++) {
        assert_ok(vfpu_native_export(&native, area, IMAGE(&out), NULL));
        ck_assert_uint_eq(specimen_get(&out, VFPU_REG_PKRU, 0, 4), 0x55555554);
        assert_ok(vfpu_native_export(&native, area, IMAGE(&in), NULL));
        assert_ok(vfpu_native_import(&native, area, IMAGE(&in), NULL));
    }
    specimen_set(&out, VFPU_REG_PKRU, 0, 4, 0);
    assert_ok(vfpu_native_import(&native, area, IMAGE(&out), NULL));
    assert_ok(vfpu_native_export(&native, area, IMAGE(&out), NULL));
    ck_assert_uint_eq(specimen_get(&out, VFPU_REG_PKRU, 0, 4), 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, protection_keys_are_closed_unless_an_image_says_otherwise);
    tcase_add_test(tests, method_and_scrub_are_chosen_by_cpuid);
    tcase_add_test(tests, impossible_configurations_are_refused);
    tcase_add_loop_test(tests, states_with_tiles_pass_through_a_save_area, VFPU_NATIVE_XSAVE,
                        VFPU_NATIVE_XSAVES);
    tcase_add_test(tests, what_does_not_fit_is_refused_by_name);
}
