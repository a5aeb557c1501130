/* SPDX-License-Identifier: MIT */
/* What we know of each state component, whatever the processor. */
#include "../core/freestanding.h"

#include "../core/count_of.h"
#include "layout.h"

static const char *const names[VFPU_COMPONENTS] = {
    "x87",
    "sse",
    "avx",
    "mpx-bndregs",
    "mpx-bndcsr",
    "avx512-opmask",
    "avx512-zmm-hi256",
    "avx512-hi16-zmm",
    "pt",
    "pkru",
    "pasid",
    "cet-user",
    "cet-supervisor",
    "hdc",
    "uintr",
    "lbr",
    "hwp",
    "amx-tilecfg",
    "amx-tiledata",
    "apx",
    "component-20",
    "component-21",
    "component-22",
    "component-23",
    "component-24",
    "component-25",
    "component-26",
    "component-27",
    "component-28",
    "component-29",
    "component-30",
    "component-31",
    "component-32",
    "component-33",
    "component-34",
    "component-35",
    "component-36",
    "component-37",
    "component-38",
    "component-39",
    "component-40",
    "component-41",
    "component-42",
    "component-43",
    "component-44",
    "component-45",
    "component-46",
    "component-47",
    "component-48",
    "component-49",
    "component-50",
    "component-51",
    "component-52",
    "component-53",
    "component-54",
    "component-55",
    "component-56",
    "component-57",
    "component-58",
    "component-59",
    "component-60",
    "component-61",
    "lwp",
};

/*
 * CPUID may give more than this, and the rest is padding that a save need not write. PKRU has 8
 * bytes on most processors, and 64 on Zen 2.
 */
static const uint16_t known_sizes[VFPU_COMPONENTS] = {
    [AVX] = 16 * 16,       [BNDREGS] = 4 * 16,   [BNDCSR] = 2 * 8, [OPMASK] = 8 * 8,
    [ZMM_HI256] = 16 * 32, [HI16_ZMM] = 16 * 64, [PKRU] = 4,       [TILECFG] = 64,
    [TILEDATA] = 8 * 1024, [APX] = 16 * 8,
};

const char *vfpu_component_name(unsigned component)
{
    return component < VFPU_COMPONENTS ? names[component] : "no-component";
}

size_t vfpu__known_size(unsigned component)
{
    return known_sizes[component];
}

bool vfpu__xcr0_is_valid(uint64_t xcr0)
{
    static const struct {
        uint64_t any, needs;
    } rules[] = {
        {VFPU_FEATURE_AVX, VFPU_FEATURE_SSE},
        {FEATURES_MPX, FEATURES_MPX},
        {VFPU_FEATURES_AVX512, VFPU_FEATURES_AVX512 | VFPU_FEATURE_AVX},
        {VFPU_FEATURES_AMX, VFPU_FEATURES_AMX},
    };

    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if ((xcr0 & rules[i].any) && (xcr0 & rules[i].needs) != rules[i].needs)
            return false;
    return xcr0 & VFPU_FEATURE_X87 && !(xcr0 & COMPACTED);
}
