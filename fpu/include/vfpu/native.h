/* SPDX-License-Identifier: MIT */
/*
 * Back ends for code that owns the processor's registers: kernels, hypervisors, green threads.
 *
 *     struct vfpu_native_config config;
 *     struct vfpu_backend backend;
 *
 *     vfpu_native_probe(&config);
 *     vfpu_native_init(&native, &config, &backend);
 *     vfpu_cpu_init(&cpu, &policy, &backend, &native);
 *
 * No gate guards PKRU or the AMX tiles, so they move at every switch, whatever the policy. They
 * stay as the last context left them while a vCPU is idle. Supervisor components are yours to move.
 *
 * In ring 0, IA32_XFD is yours too: the library lifts it while it moves tiles, and puts it back. An
 * #NM that sets IA32_XFD_ERR is not the gate's. Under Linux, ask for AMX before you import tiles.
 *
 * A context's control words stay live while the host runs, so the host may use the FPU only inside
 * a borrow: see <vfpu/borrow.h>.
 */
#ifndef VFPU_NATIVE_H
#define VFPU_NATIVE_H

#include <vfpu/image.h>
#include <vfpu/vfpu.h>

VFPU_BEGIN_DECLS

enum vfpu_native_method {
    VFPU_NATIVE_FXSAVE, /* x87 and SSE only */
    VFPU_NATIVE_XSAVE,
    VFPU_NATIVE_XSAVEOPT,
    VFPU_NATIVE_XSAVEC,
    VFPU_NATIVE_XSAVES, /* ring 0 only */
};

enum vfpu_native_flag {
    /* Overwrite the x87 pointers before a restore: some AMD processors leave the last owner's. */
    VFPU_NATIVE_SCRUB = 1,
    /* Start to fetch the incoming save area early, when a preload is likely. */
    VFPU_NATIVE_PREFETCH = 2,
};

/* Start from vfpu_native_probe(). vCPUs that share contexts need the same method and features. */
struct vfpu_native_config {
    enum vfpu_native_method method;
    uint32_t flags;
    uint64_t features;    /* as in XCR0. Leave out only what no context can use. */
    uint64_t reserved[6]; /* zero */
};

/* One for each vCPU. It must not move. Embed it in your own struct to find that from `arg`. */
struct vfpu_native {
    uint64_t opaque[256];
} __attribute__((aligned(64)));

/* The best that this processor offers in this ring. A kernel sets CR4 and XCR0 first. */
void vfpu_native_probe(struct vfpu_native_config *config);

/*
 * Fills all of `backend`, whose `arg` must be `native`. Add `kick` and `relax` if you have several
 * vCPUs. In ring 0 the gate is CR0.TS, and this opens it; in ring 3 there is none. You may put in
 * your own, such as one in a VMCS. The library opens it whenever the host needs the registers.
 *
 * Fails with VFPU_EUNSUPPORTED if this processor or ring lacks the method or a feature, or the
 * method cannot hold the features, and with VFPU_EINVAL.
 */
int vfpu_native_init(struct vfpu_native *native, const struct vfpu_native_config *config,
                     struct vfpu_backend *backend);

/*
 * The size of a context's save area: a multiple of 64, or 0 before vfpu_native_init(). Its format
 * is the library's own.
 */
size_t vfpu_native_area_size(const struct vfpu_native *native);

/* A new context's PKRU, as in Linux: every protection key but 0 is closed. */
#define VFPU_NATIVE_PKRU_INITIAL 0x55555554

/*
 * Puts the state of a new thread in a save area. Fails with VFPU_EALIGN or VFPU_ESIZE, and with
 * VFPU_EUNINIT before vfpu_native_init().
 */
int vfpu_native_area_init(const struct vfpu_native *native, void *area, size_t size);

/*
 * Convert a save area to and from an image in any layout, as vfpu_image_convert() does and with its
 * errors. Call vfpu_context_read() before either, and vfpu_context_write() after an import. A
 * layout without PKRU stands for VFPU_NATIVE_PKRU_INITIAL.
 */
int vfpu_native_export(const struct vfpu_native *native, const void *area,
                       const struct vfpu_layout *layout, void *image, size_t size,
                       uint64_t *missing);
int vfpu_native_import(const struct vfpu_native *native, void *area,
                       const struct vfpu_layout *layout, const void *image, size_t size,
                       uint64_t *missing);

VFPU_END_DECLS

#endif
