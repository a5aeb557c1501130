/* SPDX-License-Identifier: MIT */
/* Choosing a native back end by CPUID, and laying out its save areas. */
#include "../core/freestanding.h"

#include <vfpu/borrow.h>

#include "../core/count_of.h"
#include "native.h"

#define LEAF_AMD_FEATURES  0x80000008
#define LEAF7_ECX_OSPKE    (1U << 4)
#define AMD_XSAVEERPTR     (1U << 2)
#define FAMILY_ZEN_1_AND_2 0x17

#define KNOWN_FLAGS ((uint32_t)(VFPU_NATIVE_SCRUB | VFPU_NATIVE_PREFETCH))

static void describe_host(struct processor *processor)
{
    uint16_t cs;

    __asm__("mov %%cs, %0" : "=r"(cs));
    processor->cpuid = x86_cpuid;
    processor->xcr0 = x86_cpuid(LEAF_FEATURES, 0).ecx & LEAF1_ECX_OSXSAVE ? xgetbv(XCR_ENABLED) : 0;
    processor->ring0 = (cs & 3) == 0;
}

static bool is_amd(const struct processor *processor)
{
    uint32_t vendor = processor->cpuid(LEAF_VENDOR, 0).ebx;

    return vendor == VENDOR_AMD || vendor == VENDOR_HYGON;
}

static unsigned family_of(const struct processor *processor)
{
    uint32_t signature = processor->cpuid(LEAF_FEATURES, 0).eax;

    return (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
}

static bool keeps_x87_pointers(const struct processor *processor)
{
    return is_amd(processor) && (processor->cpuid(LEAF_EXTENDED, 0).eax < LEAF_AMD_FEATURES ||
                                 !(processor->cpuid(LEAF_AMD_FEATURES, 0).ebx & AMD_XSAVEERPTR));
}

/* CR4.PKE alone decides whether contexts can use PKRU: XCR0 has no say. */
static bool has_pkru(const struct processor *processor)
{
    return processor->cpuid(LEAF_VENDOR, 0).eax >= LEAF_MORE_FEATURES &&
           processor->cpuid(LEAF_MORE_FEATURES, 0).ecx & LEAF7_ECX_OSPKE;
}

static uint64_t features_of(const struct processor *processor)
{
    return processor->xcr0 | VFPU_FEATURES_LEGACY | (has_pkru(processor) ? VFPU_FEATURE_PKRU : 0);
}

static bool xsave_has(const struct processor *processor, uint32_t bits)
{
    /* With SSE left out of XCR0, programs can use it and XSAVE ignores it. */
    return processor->xcr0 & VFPU_FEATURE_SSE &&
           (processor->cpuid(LEAF_XSAVE, 1).eax & bits) == bits;
}

static bool has_method(const struct processor *processor, enum vfpu_native_method method)
{
    switch (method) {
    case VFPU_NATIVE_XSAVE:
        return xsave_has(processor, 0);
    case VFPU_NATIVE_XSAVEOPT:
        return xsave_has(processor, XSAVE_HAS_XSAVEOPT);
    case VFPU_NATIVE_XSAVEC:
        return xsave_has(processor, XSAVE_HAS_XSAVEC);
    case VFPU_NATIVE_XSAVES:
        /* AMD's erratum 1386: on Zen 1 and 2, XSAVES can fail to save the XMM registers. */
        return processor->ring0 && xsave_has(processor, XSAVE_HAS_XSAVES | XSAVE_HAS_XSAVEC) &&
               !(is_amd(processor) && family_of(processor) == FAMILY_ZEN_1_AND_2);
    default:
        return true;
    }
}

void vfpu__native_choose(const struct processor *processor, struct vfpu_native_config *config)
{
    static const enum vfpu_native_method best_first[] = {
        VFPU_NATIVE_XSAVES, VFPU_NATIVE_XSAVEOPT, VFPU_NATIVE_XSAVEC,
        VFPU_NATIVE_XSAVE,  VFPU_NATIVE_FXSAVE,
    };
    size_t i = 0;

    while (!has_method(processor, best_first[i]))
        i++;
    *config = (struct vfpu_native_config){
        .method = best_first[i],
        .flags = keeps_x87_pointers(processor) ? VFPU_NATIVE_SCRUB : 0,
        .features = features_of(processor),
    };
}

static int lay_out(struct native *native, const struct vfpu_layout *layout)
{
    enum vfpu_form form = native->method == VFPU_NATIVE_FXSAVE ? VFPU_FORM_FXSAVE
                          : is_compacted(native)               ? VFPU_FORM_COMPACTED
                                                               : VFPU_FORM_STANDARD;

    native->gated_layout = native->ungated_layout = *layout;
    if (vfpu_layout_select(&native->gated_layout, form, native->gated) ||
        vfpu_layout_select(&native->ungated_layout, VFPU_FORM_STANDARD, native->ungated))
        return VFPU_EUNSUPPORTED;
    native->size = native->gated_size = (uint32_t)vfpu_layout_stride(&native->gated_layout);
    if (native->ungated)
        native->size += (uint32_t)vfpu_layout_stride(&native->ungated_layout);
    return native->gated_size > VFPU_BORROW_AREA_SIZE ? VFPU_EUNSUPPORTED : 0;
}

int vfpu__native_plan(const struct processor *processor, const struct vfpu_layout *layout,
                      const struct vfpu_native_config *config, struct native *native)
{
    uint64_t features = config->features;
    bool pkru = features & VFPU_FEATURE_PKRU && has_pkru(processor);
    uint64_t by_xsave = features & ~(pkru ? VFPU_FEATURE_PKRU : 0);

    for (size_t i = 0; i < COUNT_OF(config->reserved); i++)
        if (config->reserved[i])
            return VFPU_EINVAL;
    if ((unsigned)config->method > VFPU_NATIVE_XSAVES || config->flags & ~KNOWN_FLAGS ||
        (features & VFPU_FEATURES_LEGACY) != VFPU_FEATURES_LEGACY)
        return VFPU_EINVAL;
    if (!has_method(processor, config->method) || features & ~features_of(processor) ||
        (config->method == VFPU_NATIVE_FXSAVE && by_xsave != VFPU_FEATURES_LEGACY))
        return VFPU_EUNSUPPORTED;

    *native = (struct native){
        .gated = features & FEATURES_GATED,
        .ungated = by_xsave & ~FEATURES_GATED,
        .xcr0 = processor->xcr0,
        .method = config->method,
        /* By XCR0, since a borrower's VEX instruction clears a register to its very top. */
        .vector_bytes = processor->xcr0 & VFPU_FEATURES_AVX512 ? 64
                        : processor->xcr0 & VFPU_FEATURE_AVX   ? 32
                                                               : 16,
        .host.pkru = pkru,
        .scrub = config->flags & VFPU_NATIVE_SCRUB,
        .has_xinuse = xsave_has(processor, XSAVE_HAS_XINUSE),
        .has_xfd = xsave_has(processor, XSAVE_HAS_XFD),
    };

    int error = lay_out(native, layout);

    native->host.xcr0_allowed = (uint32_t)(features & processor->xcr0);
    native->host.prefetch_bytes = config->flags & VFPU_NATIVE_PREFETCH ? native->gated_size : 0;
    native->magic = error ? 0 : NATIVE_MAGIC;
    return error;
}

void vfpu_native_probe(struct vfpu_native_config *config)
{
    struct processor processor;

    describe_host(&processor);
    vfpu__native_choose(&processor, config);
}

int vfpu_native_init(struct vfpu_native *native, const struct vfpu_native_config *config,
                     struct vfpu_backend *backend)
{
    struct processor processor;
    struct vfpu_layout layout;
    int error = vfpu_layout_host(&layout);

    describe_host(&processor);
    if (!error)
        error = vfpu__native_plan(&processor, &layout, config, (struct native *)native);
    if (!error)
        vfpu__native_bind((struct native *)native, processor.ring0, backend);
    return error;
}
