/* SPDX-License-Identifier: MIT */
/* CPU templates of processors that are described and not present. */
#include "fpu/core/x86.h"
#include "fpu/tests/kvm_guest.h"

#define AVX   (VFPU_FEATURES_LEGACY | VFPU_FEATURE_AVX)
#define MILAN (AVX | VFPU_FEATURE_PKRU)

static union cpuid_table table;

/* As a template does, this masks sub-leaf 0 and leaves the others. */
static struct vfpu_layout layout_for(const struct vfpu_cpuid *leaf, uint64_t features)
{
    struct vfpu_layout layout;

    table.list.nent = VFPU_COMPONENTS + 1;
    for (uint32_t i = 0; i < VFPU_COMPONENTS; i++)
        table.list.entries[i] = (struct kvm_cpuid_entry2){LEAF_XSAVE,
                                                          i,
                                                          KVM_CPUID_FLAG_SIGNIFCANT_INDEX,
                                                          i ? leaf[i].eax : features,
                                                          leaf[i].ebx,
                                                          leaf[i].ecx,
                                                          .edx = leaf[i].edx};
    /* AMD's misaligned SSE mode adds a bit to MXCSR. */
    table.list.entries[VFPU_COMPONENTS] =
        (struct kvm_cpuid_entry2){LEAF_EXTENDED_FEATURES, .ecx = leaf == zen4 ? 1 << 7 : 0};
    assert_ok(vfpu_kvm_cpuid_layout(&layout, &table.list));
    return layout;
}

START_TEST(a_table_gives_its_own_layout)
{
    struct vfpu_layout layout = layout_for(granite_rapids, GRANITE_RAPIDS_FEATURES);

    ck_assert_uint_eq(vfpu_layout_size(&layout), 11008);
    layout = layout_for(granite_rapids, ICE_LAKE_FEATURES);
    ck_assert_uint_eq(vfpu_layout_size(&layout), 2696);
    layout = layout_for(zen4, ICE_LAKE_FEATURES);
    ck_assert_uint_eq(vfpu_layout_size(&layout), 2440);
    ck_assert_uint_eq(vfpu_layout_mxcsr_mask(&layout), 0x2ffff);

    table.list.nent = 3; /* the rest of the sub-leaves are missing */
    assert_error(vfpu_kvm_cpuid_layout(&layout, &table.list), VFPU_ELAYOUT);
    table.list.nent = 0;
    assert_ok(vfpu_kvm_cpuid_layout(&layout, &table.list));
    ck_assert(vfpu_layout_form(&layout) == VFPU_FORM_STANDARD && vfpu_layout_size(&layout) == 576);
}
END_TEST

static const struct {
    const struct vfpu_cpuid *from, *to;
    uint64_t features, xcr0, offered, missing;
    int error;
} moves[] = {
    {granite_rapids, zen4, ICE_LAKE_FEATURES, AVX, MILAN, VFPU_FEATURES_AVX512, VFPU_EFEATURE},
    {granite_rapids, zen4, AVX, 0xe7, MILAN, VFPU_FEATURES_AVX512, VFPU_EFEATURE},
    {granite_rapids, zen4, AVX, AVX, MILAN, 0, 0},
    {granite_rapids, zen4, MILAN, MILAN, MILAN, VFPU_FEATURE_PKRU, VFPU_EOFFSET},
    {granite_rapids, granite_rapids, ICE_LAKE_FEATURES, AVX, GRANITE_RAPIDS_FEATURES, 0, 0},
    {granite_rapids, granite_rapids, GRANITE_RAPIDS_FEATURES, 1, ICE_LAKE_FEATURES,
     VFPU_FEATURES_AMX, VFPU_EFEATURE},
    {zen4, granite_rapids, AVX, AVX, GRANITE_RAPIDS_FEATURES, 0, VFPU_EMXCSR},
};

START_TEST(a_guest_moves_by_what_it_may_use)
{
    struct vfpu_layout from = layout_for(moves[_i].from, moves[_i].features);
    struct vfpu_layout to = layout_for(moves[_i].to, moves[_i].offered);
    uint64_t missing = 1;

    assert_error(vfpu_kvm_can_move(&from, moves[_i].xcr0, &to, &missing), moves[_i].error);
    ck_assert_uint_eq(missing, moves[_i].missing);
}
END_TEST

START_TEST(an_image_anywhere_is_validated_against_a_template)
{
    static struct specimen state;
    static uint32_t words[AREA_SIZE / 4 + 1];
    struct vfpu_layout layout = layout_for(granite_rapids, MILAN);
    uint64_t missing;

    specimen_init(&state, granite_rapids, VFPU_FORM_STANDARD, ICE_LAKE_FEATURES);
    memcpy(words + 1, state.bytes, 4096);
    assert_ok(vfpu_kvm_validate(&layout, words + 1, 4096, MILAN, NULL));
    assert_error(vfpu_kvm_validate(&layout, words + 1, 1024, 0, NULL), VFPU_ESIZE);
    assert_error(vfpu_kvm_validate(&layout, words + 1, 4096, 5, NULL), VFPU_EINVAL);
    assert_error(vfpu_kvm_validate(&layout, words + 1, 4096, 1 | 1UL << 63, NULL), VFPU_EINVAL);
    specimen_set(&state, VFPU_REG_K, 1, 8, 1);
    assert_error(vfpu_kvm_validate(&layout, state.bytes, 4096, AVX | VFPU_FEATURES_AMX, &missing),
                 VFPU_EFEATURE);
    ck_assert_uint_eq(missing, VFPU_FEATURE_OPMASK | VFPU_FEATURES_AMX);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_table_gives_its_own_layout);
    tcase_add_loop_test(tests, a_guest_moves_by_what_it_may_use, 0, COUNT_OF(moves));
    tcase_add_test(tests, an_image_anywhere_is_validated_against_a_template);
}
