/* The FPU states in a file: one for a snapshot or a raw image, one a thread for a core file. */
#ifndef TOOLS_INSPECT_STATES_H
#define TOOLS_INSPECT_STATES_H

#include <vfpu/image.h>

#include "tools/inspect/contents.h"

/* The parts of an image that we must read before we have its layout. */
#define FXSAVE_SIZE        512
#define XSTATE_BV_OFFSET   512
#define XCOMP_BV_OFFSET    520
#define XSAVE_HEADER_END   576
#define XCOMP_BV_COMPACTED (UINT64_C(1) << 63)

#define NO_THREAD (-1)

/* The three arguments that name a state's image to libvfpu. */
#define STATE_IMAGE(state) &(state)->layout, (state)->image, vfpu_layout_size(&(state)->layout)

/* Its image is valid. */
struct state {
    int64_t thread; /* Linux's thread id, or NO_THREAD */
    uint8_t *image;
    struct vfpu_layout layout;
    uint64_t xcr0; /* from a vCPU's snapshot; else 0 */
};

enum states_kind {
    STATES_IMAGE,
    STATES_SNAPSHOT,
    STATES_CORE,
};

struct states {
    const char *name; /* the file's */
    enum states_kind kind;
    struct state *items;
    size_t count, capacity;
};

/* The names of enum vfpu_form's values. */
extern const char *const form_names[VFPU_FORM_COMPACTED + 1];

/*
 * These report their failures, after which `states` must still be freed. Success leaves at least
 * one state. `layout` is the value of --layout, or NULL.
 */
bool states_read(struct states *states, const char *path, const char *layout);
bool states_parse(struct states *states, const struct contents *file, const char *layout);

/* Keeps the one state that `thread` names. */
bool states_keep_thread(struct states *states, uint64_t thread);

void states_free(struct states *states);

/* For the readers of each kind of file. The first takes the image's layout, the second finds it. */
bool states_add(struct states *states, int64_t thread, const struct vfpu_layout *layout,
                const uint8_t *image, size_t size);
bool states_add_raw(struct states *states, int64_t thread, const char *layout, const uint8_t *image,
                    size_t size);
bool states_add_snapshot(struct states *states, const struct contents *file);
bool states_add_core(struct states *states, const struct contents *file, const char *layout);

/* The MXCSR bits that the processor which saved `image` allows, as far as the image shows. */
uint32_t image_mxcsr_mask(const uint8_t *image);

uint64_t image_word(const uint8_t *image, size_t offset);

#endif
