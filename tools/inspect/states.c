#include "tools/inspect/states.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/cli.h"
#include "tools/inspect/feature_names.h"

#define MXCSR_OFFSET      24
#define MXCSR_MASK_COMMON 0xffffU
#define MXCSR_MM          (1U << 17)

const char *const form_names[] = {
    [VFPU_FORM_FXSAVE] = "fxsave",
    [VFPU_FORM_STANDARD] = "standard",
    [VFPU_FORM_COMPACTED] = "compacted",
};

uint64_t image_word(const uint8_t *image, size_t offset)
{
    uint64_t word;

    memcpy(&word, image + offset, sizeof(word));
    return word;
}

uint32_t image_mxcsr_mask(const uint8_t *image)
{
    uint32_t mask = (uint32_t)(image_word(image, MXCSR_OFFSET) >> 32);

    /* gdb leaves the field zero, and we cannot then rule AMD's extra bit out. */
    if (mask == 0)
        mask = MXCSR_MASK_COMMON | ((uint32_t)image_word(image, MXCSR_OFFSET) & MXCSR_MM);
    return mask == (MXCSR_MASK_COMMON | MXCSR_MM) ? mask : MXCSR_MASK_COMMON;
}

/* Makes room for a state whose image is all zeros. */
static struct state *append(struct states *states, int64_t thread, const struct vfpu_layout *layout)
{
    if (states->count == states->capacity) {
        size_t capacity = 2 * states->capacity + 1;
        struct state *items = reallocarray(states->items, capacity, sizeof(*items));

        if (!items) {
            cli_error("out of memory");
            return NULL;
        }
        states->items = items;
        states->capacity = capacity;
    }

    uint8_t *image = aligned_alloc(VFPU_IMAGE_ALIGN, vfpu_layout_stride(layout));

    if (!image) {
        cli_error("out of memory");
        return NULL;
    }
    memset(image, 0, vfpu_layout_stride(layout));
    states->items[states->count] = (struct state){thread, image, *layout, 0};
    return &states->items[states->count++];
}

static void report_invalid(const struct states *states, const struct state *state, size_t size,
                           int error)
{
    const struct vfpu_layout *layout = &state->layout;
    char thread[40] = "", detail[sizeof(struct feature_list) + 80] = "";
    uint64_t features = vfpu_layout_features(layout);

    if (state->thread != NO_THREAD)
        snprintf(thread, sizeof(thread), ", thread %" PRId64, state->thread);
    if (error == VFPU_ESIZE) {
        cli_error("%s%s is cut short: it has %zu bytes, and a %s image of %s has %zu", states->name,
                  thread, size, form_names[vfpu_layout_form(layout)], features_list(features).text,
                  vfpu_layout_size(layout));
        return;
    }
    if (error == VFPU_EMXCSR)
        snprintf(detail, sizeof(detail), " (it is %#x, and the layout allows %#x)",
                 (uint32_t)image_word(state->image, MXCSR_OFFSET), vfpu_layout_mxcsr_mask(layout));
    if (error == VFPU_EXSTATE || error == VFPU_EXCOMP) {
        uint64_t xstate_bv = image_word(state->image, XSTATE_BV_OFFSET);
        uint64_t xcomp_bv = image_word(state->image, XCOMP_BV_OFFSET);
        uint64_t stray = error == VFPU_EXCOMP ? xcomp_bv & ~features
                                              : xstate_bv & ~(xcomp_bv ? xcomp_bv : features);

        if (stray & ~XCOMP_BV_COMPACTED)
            snprintf(detail, sizeof(detail), " (%s)", features_list(stray).text);
    }
    cli_error("%s%s: %s%s", states->name, thread, vfpu_strerror(error), detail);
}

bool states_add(struct states *states, int64_t thread, const struct vfpu_layout *layout,
                const uint8_t *image, size_t size)
{
    struct state *state = append(states, thread, layout);

    if (!state)
        return false;
    if (size > vfpu_layout_size(layout))
        size = vfpu_layout_size(layout);
    memcpy(state->image, image, size);

    int error = vfpu_image_validate(layout, state->image, size);

    /* Supervisor state is a danger only to one who loads it. */
    if (error == 0 || error == VFPU_ESUPERVISOR)
        return true;
    report_invalid(states, state, size, error);
    return false;
}

bool states_add_snapshot(struct states *states, const struct contents *file)
{
    struct vfpu_layout layout;
    int error = vfpu_snapshot_layout(&layout, file->bytes, file->size);

    if (!error && file->size > vfpu_snapshot_size(&layout)) {
        cli_error("%s has %zu more bytes after the snapshot's end", file->name,
                  file->size - vfpu_snapshot_size(&layout));
        return false;
    }
    if (!error) {
        struct state *state = append(states, NO_THREAD, &layout);

        if (!state)
            return false;
        error = vfpu_snapshot_load(STATE_IMAGE(state), file->bytes, file->size, NULL);
        if (!error)
            error = vfpu_snapshot_xcr0(file->bytes, file->size, &state->xcr0);

        uint64_t used = 0;

        /* Loading marks some unused components, for KVM's sake. The file does not. */
        if (!error && !(error = vfpu_image_used(STATE_IMAGE(state), &used)))
            error = vfpu_image_reset(STATE_IMAGE(state), ~used);
    }
    if (error)
        cli_error("%s: %s", file->name,
                  error == VFPU_ESIZE ? "the snapshot is cut short" : vfpu_strerror(error));
    return !error;
}

bool states_keep_thread(struct states *states, uint64_t thread)
{
    size_t found = 0;

    if (states->kind != STATES_CORE) {
        cli_error("%s is not a core file: leave out --thread", states->name);
        return false;
    }
    while (found < states->count && (uint64_t)states->items[found].thread != thread)
        found++;
    if (found == states->count) {
        cli_error("%s has no thread %" PRIu64 "; its first is %" PRId64 ", and 'fpuvm inspect' "
                  "shows them all",
                  states->name, thread, states->items[0].thread);
        return false;
    }
    for (size_t i = 0; i < states->count; i++)
        if (i != found)
            free(states->items[i].image);
    states->items[0] = states->items[found];
    states->count = 1;
    return true;
}

void states_free(struct states *states)
{
    for (size_t i = 0; i < states->count; i++)
        free(states->items[i].image);
    free(states->items);
    *states = (struct states){0};
}
