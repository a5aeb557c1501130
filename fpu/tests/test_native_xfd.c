/* SPDX-License-Identifier: MIT */
/*
 * XFD, which only ring 0 of a processor with AMX has. Here the upper half of YMM0 stands in for the
 * tiles, and a variable for the MSR. While that disables it, a save finds only zeros there.
 */
#include "fpu/native/native.h"
#include "fpu/tests/rig.h"

#define OTHER_BIT (1UL << 40) /* of the MSR, and none of the library's business */

static uint64_t xfd, hidden, writes;

static uint64_t get_tile(void)
{
    uint64_t value;

    __asm__ volatile("vextractf128 $1, %%ymm0, %%xmm1; vmovq %%xmm1, %0" : "=r"(value));
    return value;
}

static void set_tile(uint64_t value)
{
    __asm__ volatile("vmovq %0, %%xmm1; vinsertf128 $1, %%xmm1, %%ymm0, %%ymm0" : : "r"(value));
}

static uint64_t read_xfd(void)
{
    return xfd;
}

static void write_xfd(uint64_t value)
{
    if (value & ~xfd & VFPU_FEATURE_AVX) {
        hidden = get_tile();
        set_tile(0);
    } else if (xfd & ~value & VFPU_FEATURE_AVX) {
        set_tile(hidden);
    }
    xfd = value;
    writes++;
}

START_TEST(state_that_xfd_disables_still_moves)
{
    static struct rig rig;
    static struct vfpu_context contexts[2];
    static _Alignas(64) uint8_t areas[2][RIG_AREA_SIZE];
    struct native *native = (struct native *)&rig.native;
    struct vfpu_policy policy = rig_policy("lazy");
    struct vfpu_native_config config;
    struct vfpu_backend backend;

    rig_real(&rig, &policy, VFPU_NATIVE_XSAVE, 0);
    vfpu_native_probe(&config);
    if (!(config.features & VFPU_FEATURE_AVX))
        test_skip("this processor has no AVX");
    config.features = VFPU_FEATURES_LEGACY | VFPU_FEATURE_AVX;
    REQUIRE_OK(vfpu_native_init(&rig.native, &config, &backend));
    native->gated = VFPU_FEATURE_X87;
    native->ungated = VFPU_FEATURE_AVX;
    native->ungated_layout = native->gated_layout;
    native->size = 2 * native->gated_size;
    vfpu__native_bind(native, false, &backend);
    native->xfd = (struct xfd_ops){read_xfd, write_xfd};
    backend.gate = rig_real_gate;
    REQUIRE_OK(vfpu_cpu_init(&rig.cpu, &policy, &backend, &rig));
    for (int i = 0; i < 2; i++)
        rig.ops->create(&rig, &contexts[i], areas[i], 0);

    for (uint64_t round = 0; round < 12; round++) {
        uint64_t wanted = OTHER_BIT | (round % 3 ? VFPU_FEATURE_AVX : 0);

        write_xfd(wanted);
        writes = 0;
        REQUIRE_OK(vfpu_cpu_switch(&rig.cpu, &contexts[round % 2]));
        REQUIRE_RESULT(xfd, wanted);
        REQUIRE_RESULT(writes, round % 3 ? 2 : 0);
        write_xfd(OTHER_BIT);
        REQUIRE_RESULT(get_tile(), round < 2 ? 0 : round - 1);
        set_tile(round + 1);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, state_that_xfd_disables_still_moves);
}
