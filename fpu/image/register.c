/* SPDX-License-Identifier: MIT */
/* Reading and writing single registers. */
#include "../core/count_of.h"
#include "../core/freestanding.h"

#include "view.h"

#define XMM_WIDTH   16
#define YMM_WIDTH   32
#define ZMM_WIDTH   64
#define LOW_VECTORS 16 /* the ones that existed before AVX-512 */

#define FSW_TOP_SHIFT 11
#define EXPONENT_MASK 0x7fff
#define TAG_BITS      2

enum tag {
    TAG_VALID,
    TAG_ZERO,
    TAG_SPECIAL,
    TAG_EMPTY,
};

/* A register is up to three runs of bytes, least significant first, each in one component. */
struct location {
    unsigned count;
    struct run {
        unsigned component;
        size_t offset, size;
    } runs[3];
};

/* Vector registers span components, so their rows give only a width and a count. */
static const struct {
    uint8_t component, count;
    uint16_t width, offset, stride;
} registers[] = {
    [VFPU_REG_FCW] = {X87, 1, 2, AT_FCW, 0},
    [VFPU_REG_FSW] = {X87, 1, 2, AT_FSW, 0},
    [VFPU_REG_FTW] = {X87, 1, 1, AT_FTW, 0},
    [VFPU_REG_FTW_FULL] = {X87, 1, 2, AT_FTW, 0},
    [VFPU_REG_FOP] = {X87, 1, 2, AT_FOP, 0},
    [VFPU_REG_FIP] = {X87, 1, 8, AT_FIP, 0},
    [VFPU_REG_FDP] = {X87, 1, 8, AT_FDP, 0},
    [VFPU_REG_MXCSR] = {SSE, 1, 4, AT_MXCSR, 0},
    [VFPU_REG_ST] = {X87, ST_COUNT, ST_WIDTH, AT_ST, ST_STRIDE},
    [VFPU_REG_XMM] = {.count = 32, .width = XMM_WIDTH},
    [VFPU_REG_YMM] = {.count = 32, .width = YMM_WIDTH},
    [VFPU_REG_ZMM] = {.count = 32, .width = ZMM_WIDTH},
    [VFPU_REG_K] = {OPMASK, 8, 8, 0, 8},
    [VFPU_REG_PKRU] = {PKRU, 1, 4, 0, 0},
    [VFPU_REG_TILECFG] = {TILECFG, 1, 64, 0, 0},
    [VFPU_REG_TMM] = {TILEDATA, 8, 1024, 0, 1024},
};

static void add_run(struct location *place, unsigned component, size_t offset, size_t size)
{
    place->runs[place->count++] = (struct run){component, offset, size};
}

static void locate_vector(struct location *place, size_t index, size_t width)
{
    if (index >= LOW_VECTORS) {
        add_run(place, HI16_ZMM, (index - LOW_VECTORS) * ZMM_WIDTH, width);
        return;
    }
    add_run(place, SSE, AT_XMM + index * XMM_WIDTH, XMM_WIDTH);
    if (width > XMM_WIDTH)
        add_run(place, AVX, index * XMM_WIDTH, XMM_WIDTH);
    if (width > YMM_WIDTH)
        add_run(place, ZMM_HI256, index * YMM_WIDTH, YMM_WIDTH);
}

/* `room` has the components that the register may lie in. */
static int locate(struct location *place, const struct layout *layout, uint64_t room,
                  enum vfpu_register reg, unsigned index, size_t width)
{
    place->count = 0;
    if (reg == VFPU_REG_COMPONENT) {
        if (index < FIRST_EXTENDED || index >= VFPU_COMPONENTS ||
            (room & bit(index) && width != layout->extents[index].size))
            return VFPU_EINVAL;
        add_run(place, index, 0, width);
    } else if ((unsigned)reg >= COUNT_OF(registers) || index >= registers[reg].count ||
               width != registers[reg].width) {
        return VFPU_EINVAL;
    } else if (reg == VFPU_REG_XMM || reg == VFPU_REG_YMM || reg == VFPU_REG_ZMM) {
        locate_vector(place, index, width);
    } else {
        add_run(place, registers[reg].component,
                registers[reg].offset + (size_t)index * registers[reg].stride, width);
    }
    for (unsigned i = 0; i < place->count; i++)
        if (!(room & bit(place->runs[i].component)))
            return VFPU_EFEATURE;
    return 0;
}

/* The bytes of a run in the initial state, or NULL for zeros. */
static const uint8_t *initial_bytes(const struct run *run)
{
    return run->component == X87 && run->offset < AT_MXCSR ? initial_x87 + run->offset : NULL;
}

static enum tag classify(const uint8_t *st)
{
    uint64_t significand = load64(st);
    unsigned exponent = load16(st + sizeof(significand)) & EXPONENT_MASK;

    if (exponent == 0)
        return significand ? TAG_SPECIAL : TAG_ZERO;
    /* Without its integer bit, a number is an unnormal. */
    return exponent == EXPONENT_MASK || !(significand >> 63) ? TAG_SPECIAL : TAG_VALID;
}

/* Tags go by physical register, while the image holds the registers in stack order. */
static uint16_t full_tags(const struct view *view)
{
    bool marked = view->marked & bit(X87);
    unsigned abridged = marked ? view->bytes[AT_FTW] : 0;
    unsigned top = marked ? (unsigned)load16(view->bytes + AT_FSW) >> FSW_TOP_SHIFT : 0;
    unsigned tags = 0;

    for (unsigned physical = 0; physical < ST_COUNT; physical++) {
        const uint8_t *st = view->bytes + AT_ST + (size_t)((physical - top) % ST_COUNT) * ST_STRIDE;
        unsigned tag = abridged >> physical & 1 ? classify(st) : TAG_EMPTY;

        tags |= tag << physical * TAG_BITS;
    }
    return (uint16_t)tags;
}

static uint8_t abridge(unsigned tags)
{
    unsigned abridged = 0;

    for (unsigned physical = 0; physical < ST_COUNT; physical++, tags >>= TAG_BITS)
        if ((tags & TAG_EMPTY) != TAG_EMPTY)
            abridged |= 1U << physical;
    return (uint8_t)abridged;
}

int vfpu_image_get(const struct vfpu_layout *layout, const void *image, size_t size,
                   enum vfpu_register reg, unsigned index, void *value, size_t width)
{
    struct view view;
    struct location place;
    uint8_t *out = value;
    int error = vfpu__view_open(&view, layout_of(layout), image, size);

    /* What XCOMP_BV leaves out is loaded as its initial state, so it can be read. */
    if (!error)
        error = locate(&place, view.layout, view.layout->features, reg, index, width);
    if (error)
        return error;
    if (reg == VFPU_REG_MXCSR) {
        store32(value, view.mxcsr);
        return 0;
    }
    if (reg == VFPU_REG_FTW_FULL) {
        store16(value, full_tags(&view));
        return 0;
    }
    for (const struct run *run = place.runs; run < place.runs + place.count; out += run++->size) {
        const uint8_t *from = initial_bytes(run);

        if (view.marked & bit(run->component))
            from = view.bytes + vfpu__view_offset(&view, run->component) + run->offset;
        vfpu__bytes_copy(out, from, run->size);
    }
    return 0;
}

/* Makes a component's bytes count. Until now they were ignored, so they may be anything. */
static void mark(struct view *view, uint8_t *image, unsigned component)
{
    if (view->marked & bit(component))
        return;
    vfpu__image_wipe(view, image, component);
    if (component == SSE)
        store32(image + AT_MXCSR, view->mxcsr);
    view->marked |= bit(component);
    store64(image + AT_XSTATE_BV, view->marked);
}

static void write_run(struct view *view, uint8_t *image, const struct run *run, const uint8_t *from)
{
    bool known = run->component < FIRST_EXTENDED || vfpu__known_size(run->component);

    /* A component that is marked for nothing slows down the program that it is loaded for. */
    if (!(view->marked & bit(run->component)) && known &&
        vfpu__bytes_equal(from, initial_bytes(run), run->size))
        return;
    mark(view, image, run->component);
    vfpu__bytes_copy(image + vfpu__view_offset(view, run->component) + run->offset, from,
                     run->size);
}

static int write_mxcsr(struct view *view, uint8_t *image, uint32_t mxcsr)
{
    if (mxcsr & ~view->layout->mxcsr_mask)
        return VFPU_EMXCSR;
    /* Standard XRSTOR would load it anyway, but compacted XRSTOR and KVM go by the SSE bit. */
    if (mxcsr != VFPU_MXCSR_INITIAL)
        mark(view, image, SSE);
    store32(image + AT_MXCSR, mxcsr);
    return 0;
}

int vfpu_image_set(const struct vfpu_layout *layout, void *image, size_t size,
                   enum vfpu_register reg, unsigned index, const void *value, size_t width)
{
    struct view view;
    struct location place;
    const uint8_t *in = value;
    int error = vfpu__view_open(&view, layout_of(layout), image, size);

    if (!error)
        error = locate(&place, view.layout, view.held, reg, index, width);
    if (error)
        return error;
    if (reg == VFPU_REG_MXCSR)
        return write_mxcsr(&view, image, load32(value));
    if (reg == VFPU_REG_FTW_FULL) {
        uint8_t abridged = abridge(load16(value));

        write_run(&view, image, &(struct run){X87, AT_FTW, sizeof(abridged)}, &abridged);
        return 0;
    }
    for (const struct run *run = place.runs; run < place.runs + place.count; in += run++->size)
        write_run(&view, image, run, in);
    return 0;
}
