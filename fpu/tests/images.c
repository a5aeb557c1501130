/* SPDX-License-Identifier: MIT */
#include "fpu/tests/images.h"

const struct vfpu_cpuid granite_rapids[VFPU_COMPONENTS] = {
    [0] = {GRANITE_RAPIDS_FEATURES, 0, 11008, 0},
    [1] = {0x1f, 0, 0x1800, 0},
    [2] = {256, 576, 0, 0},
    [5] = {64, 1088, 0, 0},
    [6] = {512, 1152, 0, 0},
    [7] = {1024, 1664, 0, 0},
    [9] = {8, 2688, 0, 0},
    [11] = {16, 0, 1, 0},
    [12] = {24, 0, 1, 0},
    [17] = {64, 2752, 2, 0},
    [18] = {8192, 2816, 6, 0},
};

const struct vfpu_cpuid zen4[VFPU_COMPONENTS] = {
    [0] = {0x2e7, 0, 2440, 0}, [1] = {0xf, 0, 0x1800, 0}, [2] = {256, 576, 0, 0},
    [5] = {64, 832, 0, 0},     [6] = {512, 896, 0, 0},    [7] = {1024, 1408, 0, 0},
    [9] = {8, 2432, 0, 0},     [11] = {16, 0, 1, 0},      [12] = {24, 0, 1, 0},
};

void specimen_init(struct specimen *specimen, const struct vfpu_cpuid *leaf, enum vfpu_form form,
                   uint64_t features)
{
    if (leaf)
        assert_ok(vfpu_layout_init(&specimen->layout, leaf, VFPU_COMPONENTS, 0));
    else
        assert_ok(vfpu_layout_host(&specimen->layout));
    assert_ok(vfpu_layout_select(&specimen->layout, form, features));
    memset(specimen->bytes, 0xcc, sizeof(specimen->bytes));
    assert_ok(vfpu_image_init(IMAGE(specimen)));
}

void specimen_scramble(struct specimen *specimen, uint64_t allowed, uint64_t *seed)
{
    const struct vfpu_layout *layout = &specimen->layout;
    uint64_t features = vfpu_layout_features(layout);

    test_random_fill(seed, specimen->bytes, vfpu_layout_size(layout));
    specimen_poke(specimen, MXCSR_OFFSET, 4, test_random(seed) & vfpu_layout_mxcsr_mask(layout));
    if (vfpu_layout_form(layout) == VFPU_FORM_FXSAVE)
        return;
    memset(specimen->bytes + XSTATE_BV_OFFSET, 0, HEADER_END - XSTATE_BV_OFFSET);
    specimen_poke(specimen, XSTATE_BV_OFFSET, 8, test_random(seed) & features & allowed);
    if (vfpu_layout_form(layout) == VFPU_FORM_COMPACTED)
        specimen_poke(specimen, XCOMP_BV_OFFSET, 8, features | XCOMP_COMPACTED);
}

void specimen_randomize(struct specimen *state, uint64_t used, uint64_t *seed)
{
    used &= vfpu_layout_features(&state->layout);
    specimen_scramble(state, 0, seed);
    specimen_poke(state, XSTATE_BV_OFFSET, 8, used);
    /* KVM cannot see MXCSR on some hosts while the XMM registers are unused. */
    specimen_set(state, VFPU_REG_MXCSR, 0, 4,
                 used & VFPU_FEATURE_SSE ? test_random(seed) & 0xffff : VFPU_MXCSR_INITIAL);
    if (used & VFPU_FEATURE_X87) {
        /* No exception is pending, so AMD's processors keep no pointers. */
        specimen_set(state, VFPU_REG_FCW, 0, 2, 0x7f | (test_random(seed) & 0xf00));
        specimen_set(state, VFPU_REG_FSW, 0, 2, test_random(seed) & 0x7f3f);
        specimen_set(state, VFPU_REG_FOP, 0, 2, 0);
        specimen_set(state, VFPU_REG_FIP, 0, 8, 0);
        specimen_set(state, VFPU_REG_FDP, 0, 8, 0);
    }
    /* Its loader's memory has key 0. */
    if (used & VFPU_FEATURE_PKRU)
        specimen_set(state, VFPU_REG_PKRU, 0, 4, test_random(seed) & 0xfffffffc);
}

uint64_t specimen_get(const struct specimen *specimen, enum vfpu_register reg, unsigned index,
                      size_t width)
{
    uint64_t value = 0;

    assert_ok(vfpu_image_get(IMAGE(specimen), reg, index, &value, width));
    return value;
}

void specimen_set(struct specimen *specimen, enum vfpu_register reg, unsigned index, size_t width,
                  uint64_t value)
{
    assert_ok(vfpu_image_set(IMAGE(specimen), reg, index, &value, width));
}

uint64_t specimen_peek(const struct specimen *specimen, size_t offset, size_t width)
{
    uint64_t value = 0;

    memcpy(&value, specimen->bytes + offset, width);
    return value;
}

void specimen_poke(struct specimen *specimen, size_t offset, size_t width, uint64_t value)
{
    memcpy(specimen->bytes + offset, &value, width);
}

uint64_t specimen_used(const struct specimen *specimen)
{
    uint64_t used;

    assert_ok(vfpu_image_used(IMAGE(specimen), &used));
    return used;
}

uint64_t specimen_differences(const struct specimen *a, const struct specimen *b)
{
    uint64_t different;

    assert_ok(vfpu_image_compare(IMAGE(a), IMAGE(b), &different));
    return different;
}
