/* SPDX-License-Identifier: MIT */
/*
 * Layouts, images and snapshots: FPU state as bytes in memory.
 *
 * An image is what FXSAVE64, XSAVE64, XSAVEC64, XSAVES64 or KVM_GET_XSAVE2 writes. A layout says
 * where each state component lies in it, for one processor, one form and one set of features. A
 * feature mask has a bit for each component, as XCR0 does.
 *
 * Nothing here allocates, keeps a pointer or runs an FPU instruction. Threads may share whatever
 * none of them writes; copy an image out of a guest's reach before you validate it. A call that
 * fails has changed no image and no layout. A layout that is all zeros gives VFPU_EUNINIT.
 */
#ifndef VFPU_IMAGE_H
#define VFPU_IMAGE_H

#include <vfpu/error.h>

VFPU_BEGIN_DECLS

#define VFPU_FEATURE_X87       (1UL << 0)
#define VFPU_FEATURE_SSE       (1UL << 1)
#define VFPU_FEATURE_AVX       (1UL << 2)
#define VFPU_FEATURE_BNDREGS   (1UL << 3)
#define VFPU_FEATURE_BNDCSR    (1UL << 4)
#define VFPU_FEATURE_OPMASK    (1UL << 5)
#define VFPU_FEATURE_ZMM_HI256 (1UL << 6)
#define VFPU_FEATURE_HI16_ZMM  (1UL << 7)
#define VFPU_FEATURE_PKRU      (1UL << 9)
#define VFPU_FEATURE_TILECFG   (1UL << 17)
#define VFPU_FEATURE_TILEDATA  (1UL << 18)

#define VFPU_FEATURES_LEGACY (VFPU_FEATURE_X87 | VFPU_FEATURE_SSE)
#define VFPU_FEATURES_AVX512 (VFPU_FEATURE_OPMASK | VFPU_FEATURE_ZMM_HI256 | VFPU_FEATURE_HI16_ZMM)
#define VFPU_FEATURES_AMX    (VFPU_FEATURE_TILECFG | VFPU_FEATURE_TILEDATA)

#define VFPU_COMPONENTS  63 /* bit 63 of a mask is no component */
#define VFPU_IMAGE_ALIGN 64
#define VFPU_IMAGE_MAX   (1 << 20) /* no layout is larger */

#define VFPU_FCW_INITIAL   0x037f
#define VFPU_MXCSR_INITIAL 0x1f80

/* A static name, such as "avx", or "component-40" for one that we do not know. Never NULL. */
const char *vfpu_component_name(unsigned component);

enum vfpu_form {
    VFPU_FORM_FXSAVE,    /* 512 bytes: x87 and SSE only */
    VFPU_FORM_STANDARD,  /* XSAVE, XSAVEOPT, KVM, signal frames and core files */
    VFPU_FORM_COMPACTED, /* XSAVEC and XSAVES */
};

/* May be copied by assignment. */
struct vfpu_layout {
    uint64_t opaque[96];
};

struct vfpu_cpuid {
    uint32_t eax, ebx, ecx, edx;
};

/*
 * Any processor's standard layout, with all its user components. `leaf[i]` is CPUID leaf 0xD,
 * sub-leaf i; those from `count` on are taken as zeros, and all zeros give the FXSAVE form.
 * `mxcsr_mask` is the processor's MXCSR_MASK, or 0 for 0xffff, which every x86-64 allows.
 * Fails with VFPU_ELAYOUT.
 */
int vfpu_layout_init(struct vfpu_layout *layout, const struct vfpu_cpuid *leaf, size_t count,
                     uint32_t mxcsr_mask);

/* The same for this processor, with the components in XCR0. The FXSAVE form if XSAVE is off. */
int vfpu_layout_host(struct vfpu_layout *layout);

/* Of all that the layout was made with, what fits `form`. Supervisor state is only compacted. */
uint64_t vfpu_layout_available(const struct vfpu_layout *layout, enum vfpu_form form);

/* Chooses the form and features: VFPU_EFEATURE if one is not available. x87 and SSE are implied. */
int vfpu_layout_select(struct vfpu_layout *layout, enum vfpu_form form, uint64_t features);

enum vfpu_form vfpu_layout_form(const struct vfpu_layout *layout);
uint64_t vfpu_layout_features(const struct vfpu_layout *layout);
uint32_t vfpu_layout_mxcsr_mask(const struct vfpu_layout *layout);

/* An image's size, and that size rounded up so that each image of an array is aligned. */
size_t vfpu_layout_size(const struct vfpu_layout *layout);
size_t vfpu_layout_stride(const struct vfpu_layout *layout);

/*
 * Where a component lies, or VFPU_EFEATURE. For x87 and SSE, where their data registers lie. A
 * compacted image whose XCOMP_BV has fewer features than the layout has offsets of its own.
 */
int vfpu_layout_component(const struct vfpu_layout *layout, unsigned component, size_t *offset,
                          size_t *size);

/*
 * Below, `size` is the size of the buffer, and one that is too small is VFPU_ESIZE. An image that
 * is made or validated must be aligned as the processor needs (VFPU_EALIGN): to 64 bytes, or to 16
 * in the FXSAVE form. Others may lie anywhere.
 *
 * Writes the initial state, over whatever the buffer held. Do this to every new save area: no save
 * instruction clears the header, and zeroed memory unmasks every exception.
 */
int vfpu_image_init(const struct vfpu_layout *layout, void *image, size_t size);

/*
 * Succeeds if the layout's processor loads the image without a fault. Else fails with VFPU_EALIGN,
 * VFPU_ESIZE, VFPU_EFORM, VFPU_EXCOMP, VFPU_EXSTATE, VFPU_ERESERVED, VFPU_EMXCSR or
 * VFPU_ESUPERVISOR. Under Linux, loading AMX tile data also needs the process's permission.
 */
int vfpu_image_validate(const struct vfpu_layout *layout, const void *image, size_t size);

/* The components that are not in their initial state. MXCSR counts as part of SSE. */
int vfpu_image_used(const struct vfpu_layout *layout, const void *image, size_t size,
                    uint64_t *features);

/* Puts the components in `features` back in their initial state, and wipes what they held. */
int vfpu_image_reset(const struct vfpu_layout *layout, void *image, size_t size, uint64_t features);

/*
 * Compares what two images would load, whatever their layouts, padding and XSTATE_BV. Sets
 * `*different` to the components that differ: 0 if the states are equal.
 */
int vfpu_image_compare(const struct vfpu_layout *a_layout, const void *a, size_t a_size,
                       const struct vfpu_layout *b_layout, const void *b, size_t b_size,
                       uint64_t *different);

/*
 * Checks `from` as vfpu_image_validate() does, but carries supervisor state, and writes the same
 * state as a whole new image. Padding is zero, and XSTATE_BV has only the components in use.
 *
 * Fails with VFPU_EFEATURE if the target cannot hold a component in use, VFPU_EMXCSR if it reserves
 * a bit in use, and VFPU_EINVAL if the images overlap. `*missing`, unless `missing` is NULL, gets
 * the components at fault, or 0.
 */
int vfpu_image_convert(const struct vfpu_layout *to_layout, void *to, size_t to_size,
                       const struct vfpu_layout *from_layout, const void *from, size_t from_size,
                       uint64_t *missing);

/* The comments give the width in bytes, and how many there are. Later releases add values. */
enum vfpu_register {
    VFPU_REG_FCW,       /* 2 */
    VFPU_REG_FSW,       /* 2 */
    VFPU_REG_FTW,       /* 1: abridged; bit i is set if physical register i is not empty */
    VFPU_REG_FTW_FULL,  /* 2: as FSTENV gives it; setting it keeps only which are empty */
    VFPU_REG_FOP,       /* 2 */
    VFPU_REG_FIP,       /* 8 */
    VFPU_REG_FDP,       /* 8 */
    VFPU_REG_MXCSR,     /* 4 */
    VFPU_REG_ST,        /* 10, 8 of them, from the top of the stack; setting one leaves its tag */
    VFPU_REG_XMM,       /* 16, 32 of them; setting one leaves the rest of its YMM and ZMM */
    VFPU_REG_YMM,       /* 32, 32 of them */
    VFPU_REG_ZMM,       /* 64, 32 of them */
    VFPU_REG_K,         /* 8, 8 of them */
    VFPU_REG_PKRU,      /* 4 */
    VFPU_REG_TILECFG,   /* 64 */
    VFPU_REG_TMM,       /* 1,024, 8 of them: 16 rows of 64 bytes */
    VFPU_REG_COMPONENT, /* all of component `index`, from 2 up; its width is the layout's */
};

/*
 * Read and write one register, least significant byte first, as a restore would load it: an unused
 * component reads as its initial state, and a write marks it as used.
 *
 * They fail with VFPU_EINVAL for a wrong `index` or `width`, VFPU_EFEATURE if the image has no room
 * for the register, and VFPU_EMXCSR for an attempt to set a reserved bit.
 */
int vfpu_image_get(const struct vfpu_layout *layout, const void *image, size_t size,
                   enum vfpu_register reg, unsigned index, void *value, size_t width);
int vfpu_image_set(const struct vfpu_layout *layout, void *image, size_t size,
                   enum vfpu_register reg, unsigned index, const void *value, size_t width);

/*
 * A snapshot is one image with its layout, a format number and a checksum. It needs no alignment,
 * and every later release will read it.
 */
#define VFPU_SNAPSHOT_MAGIC "VFPUSNAP" /* the first 8 bytes */

size_t vfpu_snapshot_size(const struct vfpu_layout *layout);

/* Writes vfpu_snapshot_size() bytes. Fails as vfpu_image_convert() does. */
int vfpu_snapshot_save(void *snapshot, size_t snapshot_size, const struct vfpu_layout *layout,
                       const void *image, size_t size);

/*
 * The layout that a snapshot was saved with. Fails with VFPU_EMAGIC, VFPU_EVERSION, VFPU_ESIZE (it
 * is cut short), VFPU_ECHECKSUM, VFPU_ESNAPSHOT or VFPU_ELAYOUT.
 */
int vfpu_snapshot_layout(struct vfpu_layout *layout, const void *snapshot, size_t snapshot_size);

/*
 * A vCPU's snapshot also has its XCR0; 0 stands for none. One that has it is in format 2, which
 * libvfpu 0.1 cannot read. These fail as vfpu_snapshot_layout() does. Setting also fails with
 * VFPU_EINVAL where XSETBV would, and with VFPU_EFEATURE outside the snapshot's layout.
 */
int vfpu_snapshot_xcr0(const void *snapshot, size_t snapshot_size, uint64_t *xcr0);
int vfpu_snapshot_set_xcr0(void *snapshot, size_t snapshot_size, uint64_t xcr0);

/*
 * Converts a snapshot into any layout. Fails as vfpu_snapshot_layout() or vfpu_image_convert(), for
 * which all that the snapshot's XCR0 enables counts as in use. In the standard form, SSE and PKRU
 * are marked even when unused, as KVM_SET_XSAVE needs.
 */
int vfpu_snapshot_load(const struct vfpu_layout *layout, void *image, size_t size,
                       const void *snapshot, size_t snapshot_size, uint64_t *missing);

VFPU_END_DECLS

#endif
