/* SPDX-License-Identifier: MIT */
/* Getting and setting all of a vCPU's state. The guest's own XSAVE is the judge. */
#include <stdio.h>
#include <stdlib.h>

#include "fpu/core/x86.h"
#include "fpu/tests/kvm_guest.h"
#include "fpu/tests/process.h"

#define ALL           UINT64_MAX
#define AVX           (VFPU_FEATURES_LEGACY | VFPU_FEATURE_AVX)
#define ASKEW(buffer) ((buffer) + 1) /* no buffer need be aligned */

static struct guest guest;
static struct specimen first, second, foreign;
static uint8_t stored[AREA_SIZE + 1], again[AREA_SIZE + 1];

/*
 * A software KVM, known by its ignoring CR0.TS, may run the guest with the host's XCR0. It may also
 * zero MXCSR on entry while XCR0 hides AVX state that is in use.
 */
static bool is_hardware(void)
{
    static int proof = 1;
    struct vfpu_backend backend;

    if (proof > 0)
        proof = vfpu_kvm_prove_gate(guest.kvm_fd, &backend);
    return proof == 0;
}

static uint64_t least_xcr0(void)
{
    return is_hardware() ? VFPU_FEATURES_LEGACY : AVX & guest.features;
}

static void assert_guest_has(const struct specimen *state, uint64_t xcr0)
{
    uint64_t seen;

    guest_look(&guest, &seen);
    if (is_hardware())
        ck_assert_uint_eq(seen, xcr0);
    assert_ok(vfpu_kvm_get_image(&guest.kvm, again, sizeof(again), &seen));
    ck_assert_uint_eq(seen, xcr0);
    guest_set_xcr0(&guest, guest.features);
    ck_assert_uint_eq(specimen_differences(guest_look(&guest, NULL), state), 0);
}

static void change_everything(uint64_t *seed)
{
    guest_random_state(&guest, &second, ALL, seed);
    guest_load(&guest, &second);
    ck_assert_uint_eq(specimen_differences(guest_look(&guest, NULL), &second), 0);
}

static uint64_t random_xcr0(uint64_t *seed)
{
    static const uint64_t choices[] = {0, AVX, AVX | VFPU_FEATURE_PKRU, ALL};

    return least_xcr0() | (choices[test_random(seed) % COUNT_OF(choices)] & guest.features);
}

START_TEST(what_is_set_is_what_the_guest_reads_however_it_changed_its_registers)
{
    uint64_t seed = 1;

    guest_create(&guest, ALL);
    for (int round = 0; round < 24; round++) {
        uint64_t xcr0 = random_xcr0(&seed), used = round < 2 ? ALL * round : test_random(&seed);

        guest_random_state(&guest, &first, used, &seed);
        /* The initial XMM registers with another MXCSR, which KVM is apt to drop. */
        if (round == 2) {
            guest_random_state(&guest, &first, 0, &seed);
            specimen_poke(&first, MXCSR_OFFSET, 4, 0x7f80);
        }
        memcpy(ASKEW(stored), first.bytes, AREA_SIZE);
        for (int time = 0; time < 2; time++) {
            assert_ok(vfpu_kvm_set_image(&guest.kvm, NULL, ASKEW(stored), AREA_SIZE, xcr0, NULL));
            assert_guest_has(&first, xcr0);
            change_everything(&seed);
        }
    }
}
END_TEST

enum route {
    BY_SNAPSHOT,
    BY_IMAGE,
    BY_IOCTL,          /* what we get is also fit for a monitor's own KVM_SET_XSAVE */
    BY_LOAD_AND_IOCTL, /* and so is a snapshot that vfpu_snapshot_load() has unpacked */
    ROUTES,
};

static int get_by(enum route route, size_t size, uint64_t *xcr0)
{
    if (route == BY_IMAGE || route == BY_IOCTL)
        return vfpu_kvm_get_image(&guest.kvm, ASKEW(stored), size, xcr0);
    return vfpu_kvm_get_snapshot(&guest.kvm, ASKEW(stored), size);
}

static int set_by(enum route route, size_t size, uint64_t xcr0)
{
    if (route == BY_SNAPSHOT)
        return vfpu_kvm_set_snapshot(&guest.kvm, ASKEW(stored), size, NULL);
    if (route == BY_IMAGE)
        return vfpu_kvm_set_image(&guest.kvm, NULL, ASKEW(stored), size, xcr0, NULL);
    if (route == BY_IOCTL)
        return ioctl(guest.vm.vcpu_fd, KVM_SET_XSAVE, ASKEW(stored));
    assert_ok(vfpu_snapshot_load(IMAGE(&second), ASKEW(stored), size, NULL));
    return ioctl(guest.vm.vcpu_fd, KVM_SET_XSAVE, second.bytes);
}

START_TEST(what_is_got_brings_the_guest_back)
{
    uint64_t seed = 2, xcr0 = 0;

    guest_create(&guest, ALL);

    size_t size = _i == BY_IMAGE || _i == BY_IOCTL ? vfpu_kvm_area_size(&guest.kvm)
                                                   : vfpu_kvm_snapshot_size(&guest.kvm);

    for (int round = 0; round < 12; round++) {
        uint64_t wanted = _i >= BY_IOCTL ? guest.features : random_xcr0(&seed);

        guest_random_state(&guest, &first, round ? test_random(&seed) : 0, &seed);
        guest_load(&guest, &first);
        guest_set_xcr0(&guest, wanted);
        memset(stored, 0xcc, sizeof(stored));
        assert_ok(get_by(_i, size, &xcr0));
        ck_assert_uint_eq(ASKEW(stored)[size], 0xcc);
        guest_set_xcr0(&guest, guest.features);
        change_everything(&seed);
        assert_ok(set_by(_i, size, xcr0));
        assert_guest_has(&first, wanted);
    }
    assert_error(vfpu_kvm_get_image(&guest.kvm, stored, 512, NULL), VFPU_ESIZE);
    assert_error(vfpu_kvm_get_snapshot(&guest.kvm, stored, vfpu_kvm_snapshot_size(&guest.kvm) - 1),
                 VFPU_ESIZE);
}
END_TEST

START_TEST(unused_xmm_registers_do_not_bring_an_old_mxcsr_back)
{
    struct vfpu_backend backend;
    uint64_t seed = 6;

    guest_create(&guest, ALL);
    change_everything(&seed);
    guest_random_state(&guest, &first, VFPU_FEATURE_AVX, &seed);
    guest_load(&guest, &first);
    assert_ok(vfpu_kvm_get_image(&guest.kvm, second.bytes, AREA_SIZE, NULL));
    ck_assert_uint_eq(specimen_differences(&second, &first), 0);
    vfpu_kvm_backend(&backend);
    assert_ok(backend.save(&guest.kvm, second.bytes));
    ck_assert_uint_eq(specimen_get(&second, VFPU_REG_MXCSR, 0, 4), VFPU_MXCSR_INITIAL);
}
END_TEST

/* From docs/images.md. */
int save_fpu(struct vfpu_kvm *kvm, void **snapshot, size_t *size);
int restore_fpu(struct vfpu_kvm *kvm, const void *snapshot, size_t size);

START_TEST(the_manuals_recipe_restores_a_vcpu_that_has_run)
{
    uint64_t seed = 5;
    void *snapshot;
    size_t size;

    guest_create(&guest, ALL);
    guest_random_state(&guest, &first, _i ? ALL : 0, &seed);
    guest_load(&guest, &first);
    assert_ok(save_fpu(&guest.kvm, &snapshot, &size));
    change_everything(&seed);
    guest_set_xcr0(&guest, least_xcr0());
    assert_ok(restore_fpu(&guest.kvm, snapshot, size));
    assert_guest_has(&first, guest.features);
    free(snapshot);

    /* This guest has seen AMX in its CPUID, though it has not enabled it. */
    specimen_init(&foreign, granite_rapids, VFPU_FORM_STANDARD, GRANITE_RAPIDS_FEATURES);
    assert_ok(vfpu_snapshot_save(stored, sizeof(stored), IMAGE(&foreign)));
    assert_ok(vfpu_snapshot_set_xcr0(stored, sizeof(stored), VFPU_FEATURES_LEGACY));
    ck_assert_ptr_nonnull(freopen(test_scratch("errors"), "w", stderr));
    assert_error(restore_fpu(&guest.kvm, stored, sizeof(stored)), VFPU_EFEATURE);
    fflush(stderr);
    assert_contains(test_read_file(test_scratch("errors"), NULL), "amx-tiledata");
}
END_TEST

START_TEST(a_format_1_snapshot_from_any_processor_loads_and_leaves_xcr0_alone)
{
    uint64_t seed = 3;

    guest_create(&guest, ALL);
    guest_random_state(&guest, &first, ALL, &seed);
    specimen_init(&foreign, _i ? zen4 : granite_rapids, VFPU_FORM_STANDARD,
                  _i ? ICE_LAKE_FEATURES : GRANITE_RAPIDS_FEATURES);
    assert_ok(vfpu_image_convert(IMAGE(&foreign), IMAGE(&first), NULL));
    assert_ok(vfpu_snapshot_save(stored, sizeof(stored), IMAGE(&foreign)));
    ck_assert_uint_eq(stored[8], 1);
    change_everything(&seed);
    guest_set_xcr0(&guest, least_xcr0());
    assert_ok(vfpu_kvm_set_snapshot(&guest.kvm, stored, sizeof(stored), NULL));
    assert_guest_has(&first, least_xcr0());
    change_everything(&seed);
    assert_ok(vfpu_kvm_set_image(&guest.kvm, IMAGE(&foreign), 0, NULL));
    assert_guest_has(&first, guest.features);
}
END_TEST

START_TEST(state_outside_the_template_is_refused_by_name_and_changes_nothing)
{
    const uint8_t ymm[32] = {[31] = 1};
    uint64_t seed = 4, missing;
    struct vfpu_layout from_table;

    guest_create(&guest, VFPU_FEATURES_LEGACY);
    assert_ok(vfpu_kvm_cpuid_layout(&from_table, &guest.cpuid.list));
    ck_assert_uint_eq(vfpu_layout_features(&from_table), VFPU_FEATURES_LEGACY);
    if (!is_hardware() && vfpu_layout_features(&guest.layout) != VFPU_FEATURES_LEGACY)
        test_skip("this host's KVM puts its own features in a guest's CPUID");
    ck_assert_uint_eq(vfpu_layout_features(&guest.layout), VFPU_FEATURES_LEGACY);
    assert_error(vfpu_layout_select(&guest.layout, VFPU_FORM_STANDARD, AVX), VFPU_EFEATURE);
    change_everything(&seed);

#define REFUSED(call, error, components) \
    assert_error(call, error);           \
    ck_assert_uint_eq(missing, components)

    /* By XCR0 alone. */
    specimen_init(&foreign, zen4, VFPU_FORM_STANDARD, ICE_LAKE_FEATURES);
    assert_ok(vfpu_snapshot_save(stored, sizeof(stored), IMAGE(&foreign)));
    assert_ok(vfpu_snapshot_set_xcr0(stored, sizeof(stored), AVX));
    REFUSED(vfpu_kvm_set_snapshot(&guest.kvm, stored, sizeof(stored), &missing), VFPU_EFEATURE,
            VFPU_FEATURE_AVX);
    REFUSED(vfpu_kvm_set_image(&guest.kvm, IMAGE(&foreign), AVX, &missing), VFPU_EFEATURE,
            VFPU_FEATURE_AVX);
    REFUSED(vfpu_kvm_set_image(&guest.kvm, IMAGE(&foreign), 2, &missing), VFPU_EINVAL, 0);

    /* By state. */
    assert_ok(vfpu_image_set(IMAGE(&foreign), VFPU_REG_YMM, 0, ymm, sizeof(ymm)));
    assert_ok(vfpu_snapshot_save(stored, sizeof(stored), IMAGE(&foreign)));
    REFUSED(vfpu_kvm_set_snapshot(&guest.kvm, stored, sizeof(stored), &missing), VFPU_EFEATURE,
            VFPU_FEATURE_AVX);
    REFUSED(vfpu_kvm_set_image(&guest.kvm, NULL, foreign.bytes, 4096, 1, &missing), VFPU_EFEATURE,
            VFPU_FEATURE_AVX);
    stored[600] ^= 1;
    REFUSED(vfpu_kvm_set_snapshot(&guest.kvm, stored, sizeof(stored), &missing), VFPU_ECHECKSUM, 0);
    assert_guest_has(&second, VFPU_FEATURES_LEGACY);
}
END_TEST

START_TEST(amx_is_asked_for_before_the_first_vcpu)
{
    bool has_amx = xgetbv(XCR_ENABLED) & VFPU_FEATURE_TILEDATA;

    if (_i)
        guest_create(&guest, ALL);
    assert_error(vfpu_kvm_request_amx(), !has_amx ? VFPU_EUNSUPPORTED : _i ? VFPU_ESTATE : 0);
}
END_TEST

/* Permission for AMX does not mean that KVM offers it. */
START_TEST(tiles_are_refused_by_name_where_the_host_has_them_and_the_guest_does_not)
{
    const uint8_t tile[1024] = {[1023] = 1};
    uint64_t seed = 7, missing;

    if (vfpu_kvm_request_amx())
        test_skip("this processor has no AMX");
    guest_create(&guest, ALL);
    change_everything(&seed);
    guest_random_state(&guest, &first, ALL, &seed);
    specimen_init(&foreign, NULL, VFPU_FORM_STANDARD, guest.features | VFPU_FEATURES_AMX);
    assert_ok(vfpu_image_convert(IMAGE(&foreign), IMAGE(&first), NULL));
    assert_ok(vfpu_kvm_set_image(&guest.kvm, IMAGE(&foreign), 0, NULL));
    assert_ok(vfpu_image_set(IMAGE(&foreign), VFPU_REG_TMM, 7, tile, sizeof(tile)));
    REFUSED(vfpu_kvm_set_image(&guest.kvm, IMAGE(&foreign), 0, &missing), VFPU_EFEATURE,
            VFPU_FEATURE_TILEDATA);
    REFUSED(vfpu_kvm_set_image(&guest.kvm, NULL, foreign.bytes, AREA_SIZE, 0, &missing),
            VFPU_EFEATURE, VFPU_FEATURE_TILEDATA);
    assert_guest_has(&first, guest.features);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, what_is_set_is_what_the_guest_reads_however_it_changed_its_registers);
    tcase_add_loop_test(tests, what_is_got_brings_the_guest_back, 0, ROUTES);
    tcase_add_test(tests, unused_xmm_registers_do_not_bring_an_old_mxcsr_back);
    tcase_add_loop_test(tests, the_manuals_recipe_restores_a_vcpu_that_has_run, 0, 2);
    tcase_add_loop_test(tests, a_format_1_snapshot_from_any_processor_loads_and_leaves_xcr0_alone,
                        0, 2);
    tcase_add_test(tests, state_outside_the_template_is_refused_by_name_and_changes_nothing);
    tcase_add_loop_test(tests, amx_is_asked_for_before_the_first_vcpu, 0, 2);
    tcase_add_test(tests, tiles_are_refused_by_name_where_the_host_has_them_and_the_guest_does_not);
}
