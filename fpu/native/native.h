/* SPDX-License-Identifier: MIT */
/*
 * What is inside struct vfpu_native.
 *
 * A save area has two parts with a header each, because two vCPUs may write them at once: one that
 * still owns the gated registers, and one that runs the context behind a closed gate.
 *
 *     0           an image of the gated components, in the method's form
 *     AREA_PKRU   PKRU, in bytes of that image that the processor leaves to software
 *     gated_size  a standard image of the other ungated components, if there are any
 */
#ifndef FPU_NATIVE_NATIVE_H
#define FPU_NATIVE_NATIVE_H

#include <vfpu/native.h>

#include "../core/host.h"
#include "../core/x86.h"
#include "../image/view.h"

#define NATIVE_MAGIC 0x76664e01U

/* Access to IA32_XFD. Tests bring their own. */
struct xfd_ops {
    uint64_t (*read)(void);
    void (*write)(uint64_t value);
};

struct __attribute__((may_alias)) native {
    struct vfpu__host host;
    uint32_t magic;
    uint64_t gated;   /* the mask of each save and restore, whatever a context's XCR0 */
    uint64_t ungated; /* what else XSAVE moves at a switch */
    uint64_t xcr0;    /* the host's */
    uint32_t gated_size;
    uint32_t size;
    enum vfpu_native_method method;
    uint8_t vector_bytes;
    bool scrub;
    bool has_xinuse;
    bool has_xfd;
    struct xfd_ops xfd; /* zeros unless we are in ring 0, where XFD is ours to handle */
    struct vfpu_layout gated_layout, ungated_layout;
};

_Static_assert(sizeof(struct native) <= sizeof(struct vfpu_native), "the ABI fixes this size");

/* A processor as the choice of back end sees it. Tests describe other processors with one. */
struct processor {
    struct vfpu_cpuid (*cpuid)(uint32_t leaf, uint32_t subleaf);
    uint64_t xcr0; /* 0 if XSAVE is absent or off */
    bool ring0;
};

void vfpu__native_choose(const struct processor *processor, struct vfpu_native_config *config);
int vfpu__native_plan(const struct processor *processor, const struct vfpu_layout *layout,
                      const struct vfpu_native_config *config, struct native *native);

/* Fills in the operations for a planned back end. */
void vfpu__native_bind(struct native *native, bool ring0, struct vfpu_backend *backend);

/* Hidden, so that taking their addresses needs no global offset table. */
#pragma GCC visibility push(hidden)
int vfpu__native_check(const void *arg, const void *area, size_t size);
void vfpu__native_stash(void *arg, unsigned registers, struct stash *stash);
void vfpu__native_unstash(void *arg, unsigned registers, const struct stash *stash, bool undo);
#pragma GCC visibility pop

static inline bool is_compacted(const struct native *native)
{
    return native->method == VFPU_NATIVE_XSAVEC || native->method == VFPU_NATIVE_XSAVES;
}

#endif
