#include "tools/inspect/decode.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tools/cli/cli.h"
#include "tools/inspect/feature_names.h"

/* The components whose registers have names. Any other is shown whole, under its own name. */
#define FEATURES_DECODED                                                                  \
    (VFPU_FEATURES_LEGACY | VFPU_FEATURE_AVX | VFPU_FEATURES_AVX512 | VFPU_FEATURE_PKRU | \
     VFPU_FEATURES_AMX)

static const struct {
    const char *name;
    enum vfpu_register reg;
    unsigned count;
    size_t width;
} files[] = {
    {"st", VFPU_REG_ST, 8, 10},    {"xmm", VFPU_REG_XMM, 32, 16}, {"ymm", VFPU_REG_YMM, 32, 32},
    {"zmm", VFPU_REG_ZMM, 32, 64}, {"k", VFPU_REG_K, 8, 8},       {"tmm", VFPU_REG_TMM, 8, 1024},
};

json_t *decode_hex(const void *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    char *text = malloc(2 + 2 * size), *end = text;

    if (!text)
        return NULL;
    *end++ = '0';
    *end++ = 'x';
    while (size--) {
        uint8_t byte = ((const uint8_t *)bytes)[size];

        *end++ = digits[byte >> 4];
        *end++ = digits[byte & 0xf];
    }

    json_t *string = json_stringn_nocheck(text, (size_t)(end - text));

    free(text);
    return string;
}

/* Adds nothing for a register that the layout lacks. False for lack of memory. */
static bool add_register(json_t *registers, const char *name, const struct state *state,
                         enum vfpu_register reg, unsigned index, size_t width)
{
    void *value = malloc(width);
    bool done = value && (vfpu_image_get(STATE_IMAGE(state), reg, index, value, width) != 0 ||
                          json_object_set_new(registers, name, decode_hex(value, width)) == 0);

    free(value);
    return done;
}

static json_t *unless_failed(json_t *value, bool done)
{
    if (done)
        return value;
    json_decref(value);
    return NULL;
}

static json_t *decode_registers(const struct state *state)
{
    json_t *registers = json_object();
    uint64_t decoded = FEATURES_DECODED;
    bool done = true;

    /* Without the middle of the ZMM registers, their tops have no names. */
    if (!(vfpu_layout_features(&state->layout) & VFPU_FEATURE_AVX))
        decoded &= ~VFPU_FEATURE_ZMM_HI256;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        for (unsigned index = 0; done && index < files[i].count; index++) {
            char name[16];

            snprintf(name, sizeof(name), "%s%u", files[i].name, index);
            done = add_register(registers, name, state, files[i].reg, index, files[i].width);
        }
    }
    for (unsigned i = 0; done && i < VFPU_COMPONENTS; i++) {
        size_t offset, size;

        if (!(FEATURE(i) & decoded) &&
            vfpu_layout_component(&state->layout, i, &offset, &size) == 0)
            done =
                add_register(registers, vfpu_component_name(i), state, VFPU_REG_COMPONENT, i, size);
    }
    return unless_failed(registers, done);
}

static json_t *decode_mask(uint64_t mask)
{
    return json_sprintf("0x%" PRIx64, mask);
}

static json_t *decode_layout(const struct vfpu_layout *layout)
{
    json_t *components = json_array();
    bool done = true;

    for (unsigned i = 0; done && i < VFPU_COMPONENTS; i++) {
        size_t offset, size;

        if (vfpu_layout_component(layout, i, &offset, &size) == 0)
            done = json_array_append_new(components,
                                         json_pack("{s:i, s:s, s:i, s:i}", "number", (int)i, "name",
                                                   vfpu_component_name(i), "offset", (int)offset,
                                                   "size", (int)size)) == 0;
    }
    return json_pack("{s:s, s:i, s:o, s:o, s:o}", "form", form_names[vfpu_layout_form(layout)],
                     "size", (int)vfpu_layout_size(layout), "features",
                     decode_mask(vfpu_layout_features(layout)), "mxcsr_mask",
                     decode_mask(vfpu_layout_mxcsr_mask(layout)), "components",
                     unless_failed(components, done));
}

static json_t *decode_used(const struct state *state)
{
    json_t *names = json_array();
    uint64_t used = 0;
    bool done = vfpu_image_used(STATE_IMAGE(state), &used) == 0;

    for (unsigned i = 0; done && i < VFPU_COMPONENTS; i++)
        if (used & FEATURE(i))
            done = json_array_append_new(names, json_string(vfpu_component_name(i))) == 0;
    return unless_failed(names, done);
}

json_t *decode_state(const struct state *state)
{
    bool has_header = vfpu_layout_form(&state->layout) != VFPU_FORM_FXSAVE;

    return json_pack(
        "{s:o, s:o, s:o*, s:o, s:o, s:o, s:o}", "thread",
        state->thread == NO_THREAD ? json_null() : json_integer(state->thread), "layout",
        decode_layout(&state->layout), "xcr0", state->xcr0 ? decode_mask(state->xcr0) : NULL,
        "xstate_bv",
        has_header ? decode_mask(image_word(state->image, XSTATE_BV_OFFSET)) : json_null(), "used",
        decode_used(state), "control", decode_control(state), "registers", decode_registers(state));
}
