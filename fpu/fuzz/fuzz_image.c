/* SPDX-License-Identifier: MIT */
/* Any bytes as an image, in this processor's layout or a made-up one. */
#include <cpuid.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <vfpu/image.h>

#include "../core/count_of.h"

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

#define MXCSR_OFFSET  24
#define HEADER_OFFSET 512
#define HEADER_END    576
#define COMPACTED     (UINT64_C(1) << 63)
#define UNTOUCHED     0xcc
#define AREA_SIZE     16384
/* These need no permission, and cannot lock the fuzzer out of its own memory. */
#define LOADABLE (VFPU_FEATURES_LEGACY | VFPU_FEATURE_AVX | VFPU_FEATURES_AVX512)

struct __attribute__((packed)) layout_recipe {
    uint8_t form, is_host;
    uint64_t features;
    struct __attribute__((packed)) {
        uint8_t number, flags;
        uint16_t size, offset;
    } components[5];
};

/* The input is this, and then the image. */
struct __attribute__((packed)) recipe {
    struct layout_recipe from, to;
    uint8_t repair, reg, index;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool make_layout(struct vfpu_layout *layout, const struct layout_recipe *recipe)
{
    static struct vfpu_layout host;
    static bool have_host;
    struct vfpu_cpuid leaf[VFPU_COMPONENTS + 1] = {{.eax = VFPU_FEATURES_LEGACY}};
    enum vfpu_form form = recipe->form % (VFPU_FORM_COMPACTED + 1);

    if (!have_host)
        REQUIRE(vfpu_layout_host(&host) == 0);
    have_host = true;
    *layout = host;
    for (size_t i = 0; i < sizeof(recipe->components) / sizeof(recipe->components[0]); i++) {
        unsigned number = recipe->components[i].number % (VFPU_COMPONENTS + 1);
        unsigned flags = recipe->components[i].flags;
        uint32_t *low = flags & 1 ? &leaf[1].ecx : &leaf[0].eax;

        if (number < 2)
            continue;
        *(number < 32 ? low : &leaf[flags & 1].edx) |= 1U << number % 32;
        leaf[number] =
            (struct vfpu_cpuid){recipe->components[i].size, recipe->components[i].offset, flags, 0};
    }
    if (!(recipe->is_host & 1) && vfpu_layout_init(layout, leaf, VFPU_COMPONENTS + 1, 0))
        return false;

    uint64_t features = recipe->features & vfpu_layout_available(layout, form);

    REQUIRE(vfpu_layout_select(layout, form, features) == 0);
    return true;
}

/* Exactly `size` bytes, so that the sanitizer sees the first byte too many. */
static uint8_t *allocate(size_t size, int fill)
{
    void *buffer;

    REQUIRE(posix_memalign(&buffer, VFPU_IMAGE_ALIGN, size) == 0);
    return memset(buffer, fill, size);
}

/* Chance alone seldom makes a valid header. */
static void repair(const struct vfpu_layout *layout, uint8_t *image)
{
    uint64_t header[(HEADER_END - HEADER_OFFSET) / sizeof(uint64_t)] = {0};

    memset(image + MXCSR_OFFSET + 2, 0, 2);
    if (vfpu_layout_form(layout) == VFPU_FORM_FXSAVE)
        return;
    memcpy(header, image + HEADER_OFFSET, 2 * sizeof(uint64_t));
    header[0] &= vfpu_layout_features(layout);
    header[1] = (header[0] | (header[1] & vfpu_layout_features(layout))) | COMPACTED;
    if (vfpu_layout_form(layout) == VFPU_FORM_STANDARD)
        header[1] = 0;
    memcpy(image + HEADER_OFFSET, header, sizeof(header));
}

static bool can_compact(void)
{
    static unsigned eax, ebx, ecx, edx;
    static bool asked;

    if (!asked)
        __get_cpuid_count(0xd, 1, &eax, &ebx, &ecx, &edx);
    asked = true;
    return eax & bit_XSAVEC;
}

static void load_for_real(const struct vfpu_layout *layout, const uint8_t *image, size_t size)
{
    static _Alignas(VFPU_IMAGE_ALIGN) uint8_t own[AREA_SIZE], area[AREA_SIZE];

    /* Supervisor components in XCOMP_BV are for XRSTORS, and not every processor can compact. */
    if (vfpu_layout_features(layout) & ~vfpu_layout_available(layout, VFPU_FORM_STANDARD) ||
        (vfpu_layout_form(layout) == VFPU_FORM_COMPACTED && !can_compact()))
        return;
    memcpy(area, image, size < sizeof(area) ? size : sizeof(area));
    if (vfpu_layout_form(layout) == VFPU_FORM_FXSAVE)
        __asm__ volatile("fxsave64 %0; fxrstor64 %1; fxrstor64 %0" : "+m"(own) : "m"(area));
    else
        __asm__ volatile("xsave64 %0; xrstor64 %1; xrstor64 %0"
                         : "+m"(own)
                         : "m"(area), "a"((uint32_t)LOADABLE), "d"(0));
}

static void try_conversion(const struct vfpu_layout *to, const struct vfpu_layout *from,
                           const uint8_t *image, size_t size)
{
    size_t to_size = vfpu_layout_size(to);
    uint8_t *target = allocate(to_size, UNTOUCHED);
    uint64_t missing, different;
    int error = vfpu_image_convert(to, target, to_size, from, image, size, &missing);

    REQUIRE((error == VFPU_EFEATURE) == (missing != 0));
    if (error) {
        REQUIRE(target[0] == UNTOUCHED && memcmp(target, target + 1, to_size - 1) == 0);
    } else {
        error = vfpu_image_validate(to, target, to_size);
        REQUIRE(error == 0 || error == VFPU_ESUPERVISOR);
        REQUIRE(vfpu_image_compare(to, target, to_size, from, image, size, &different) == 0);
        REQUIRE(different == 0);
    }
    free(target);
}

static void try_register(const struct vfpu_layout *layout, uint8_t *image, size_t size,
                         enum vfpu_register reg, unsigned index)
{
    static const size_t widths[] = {1, 2, 4, 8, 10, 16, 32, 64, 256, 1024};

    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        uint8_t *value = allocate(widths[i], (int)index), *back = allocate(widths[i], UNTOUCHED);
        int error = vfpu_image_get(layout, image, size, reg, index, back, widths[i]);

        if (vfpu_image_set(layout, image, size, reg, index, value, widths[i]) == 0) {
            REQUIRE(!error && !vfpu_image_get(layout, image, size, reg, index, back, widths[i]));
            REQUIRE(reg == VFPU_REG_FTW_FULL || memcmp(value, back, widths[i]) == 0);
        }
        free(value);
        free(back);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct recipe recipe;
    struct vfpu_layout from, to;
    uint64_t used;

    if (size < sizeof(recipe))
        return 0;
    memcpy(&recipe, data, sizeof(recipe));
    if (!make_layout(&from, &recipe.from) || !make_layout(&to, &recipe.to))
        return 0;

    size_t given = size - sizeof(recipe);
    size_t image_size = recipe.repair & 1 ? vfpu_layout_size(&from) : given;
    uint8_t *image = allocate(image_size, recipe.repair & 2 ? 0 : recipe.repair | 3);

    memcpy(image, data + sizeof(recipe), given < image_size ? given : image_size);
    if (recipe.repair & 1)
        repair(&from, image);
    if (vfpu_image_validate(&from, image, image_size) == 0 && recipe.from.is_host & 1)
        load_for_real(&from, image, image_size);
    try_conversion(&to, &from, image, image_size);
    try_register(&from, image, image_size, (enum vfpu_register)recipe.reg, recipe.index);
    if (vfpu_image_reset(&from, image, image_size, recipe.to.features) == 0) {
        REQUIRE(vfpu_image_used(&from, image, image_size, &used) == 0);
        REQUIRE(!(used & recipe.to.features));
    }
    free(image);
    return 0;
}
