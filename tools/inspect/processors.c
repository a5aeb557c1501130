#include "tools/inspect/processors.h"

#include <string.h>

#include "tools/cli/cli.h"
#include "tools/inspect/feature_names.h"

#define FEATURE_APX  FEATURE(19)
#define FEATURES_MPX (VFPU_FEATURE_BNDREGS | VFPU_FEATURE_BNDCSR)
/* What every processor has in the same place. */
#define FEATURES_FIXED (VFPU_FEATURES_LEGACY | VFPU_FEATURE_AVX)

/* A sub-leaf's ECX. */
#define SUPERVISOR 1
#define ALIGNED    2

/* Components are sub-leaves: size, standard offset and flags. */
struct known_processor {
    const char *name;
    uint64_t features;
    uint32_t mxcsr_mask;
    struct vfpu_cpuid components[20];
};

static const struct known_processor processors[] = {
    {"intel",
     FEATURES_FIXED | VFPU_FEATURES_AVX512 | VFPU_FEATURE_PKRU | VFPU_FEATURES_AMX,
     0xffff,
     {
         [2] = {256, 576, 0, 0},
         [3] = {64, 960, 0, 0},
         [4] = {64, 1024, 0, 0},
         [5] = {64, 1088, 0, 0},
         [6] = {512, 1152, 0, 0},
         [7] = {1024, 1664, 0, 0},
         [8] = {128, 0, SUPERVISOR, 0},
         [9] = {8, 2688, 0, 0},
         [10] = {8, 0, SUPERVISOR, 0},
         [11] = {16, 0, SUPERVISOR, 0},
         [12] = {24, 0, SUPERVISOR, 0},
         [13] = {8, 0, SUPERVISOR, 0},
         [14] = {48, 0, SUPERVISOR, 0},
         [15] = {808, 0, SUPERVISOR, 0},
         [16] = {8, 0, SUPERVISOR, 0},
         [17] = {64, 2752, ALIGNED, 0},
         [18] = {8192, 2816, ALIGNED, 0},
         [19] = {128, 960, 0, 0},
     }},
    {"amd",
     FEATURES_FIXED | VFPU_FEATURES_AVX512 | VFPU_FEATURE_PKRU,
     0x2ffff,
     {
         [2] = {256, 576, 0, 0},
         [5] = {64, 832, 0, 0},
         [6] = {512, 896, 0, 0},
         [7] = {1024, 1408, 0, 0},
         [9] = {8, 2432, 0, 0},
         [11] = {16, 0, SUPERVISOR, 0},
         [12] = {24, 0, SUPERVISOR, 0},
     }},
    {"amd-zen2",
     FEATURES_FIXED | VFPU_FEATURE_PKRU,
     0x2ffff,
     {
         [2] = {256, 576, 0, 0},
         [9] = {64, 832, 0, 0},
     }},
};

const struct known_processor *processor_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(processors); i++)
        if (strcmp(processors[i].name, name) == 0)
            return &processors[i];
    return NULL;
}

uint64_t processor_features(const struct known_processor *processor)
{
    return processor->features;
}

static void make_layout(const struct known_processor *processor, uint64_t features,
                        uint32_t mxcsr_mask, struct vfpu_layout *layout)
{
    struct vfpu_cpuid leaf[COUNT_OF(processor->components)];

    /* These share a place, so no model has both. */
    if (features & FEATURE_APX)
        features &= ~FEATURES_MPX;
    memcpy(leaf, processor->components, sizeof(leaf));
    leaf[0].eax = VFPU_FEATURES_LEGACY;
    for (unsigned i = 2; i < COUNT_OF(leaf); i++) {
        if (leaf[i].ecx & SUPERVISOR)
            leaf[1].ecx |= 1U << i;
        else if (leaf[i].eax && features & FEATURE(i))
            leaf[0].eax |= 1U << i;
    }
    /* The tables above are possible layouts, so this succeeds. */
    vfpu_layout_init(layout, leaf, COUNT_OF(leaf), mxcsr_mask);
}

void processor_layout(const struct known_processor *processor, uint64_t features,
                      struct vfpu_layout *layout)
{
    make_layout(processor, features, processor->mxcsr_mask, layout);
}

/* Whether one of `features` ends at this offset, as the last of an image does. */
static bool ends_at(const struct known_processor *processor, uint64_t features, size_t size)
{
    for (unsigned i = 2; i < COUNT_OF(processor->components); i++) {
        const struct vfpu_cpuid *component = &processor->components[i];

        if (features & FEATURE(i) && component->ebx && component->ebx + component->eax == size)
            return true;
    }
    return false;
}

const char *processor_of_size(size_t size)
{
    const uint64_t last = VFPU_FEATURE_HI16_ZMM | VFPU_FEATURE_PKRU | VFPU_FEATURE_TILEDATA;

    for (size_t i = 0; i < COUNT_OF(processors); i++)
        if (ends_at(&processors[i], last, size))
            return processors[i].name;
    return NULL;
}

bool processor_guess(uint64_t xcr0, size_t size, uint32_t mxcsr_mask, struct vfpu_layout *layout)
{
    for (size_t i = 0; i < COUNT_OF(processors); i++) {
        make_layout(&processors[i], xcr0, mxcsr_mask, layout);
        /* A debugger may write the processor's whole size with an XCR0 of only what it knows. */
        if (vfpu_layout_features(layout) == xcr0 && vfpu_layout_size(layout) <= size &&
            (!(xcr0 & ~FEATURES_FIXED) || ends_at(&processors[i], UINT64_MAX, size)))
            return true;
    }
    return false;
}
