/* SPDX-License-Identifier: MIT */
/*
 * Memory copies that pick a kernel by size, alignment, distance and processor.
 *
 * Nothing needs setting up, and any thread or interrupt handler may copy at any time.
 * A copy of exactly 2, 4 or 8 bytes is one load and one store, so an aligned value is never torn.
 * Every copy is ordered before the caller's later stores, even one that bypasses the cache.
 */
#ifndef VFPU_COPY_H
#define VFPU_COPY_H

#include <vfpu/error.h>

VFPU_BEGIN_DECLS

#define VFPU_PAGE_SIZE 4096

/* These four use vector registers as any C function may: no guest's state may be live in them. */
void *vfpu_memcpy(void *dst, const void *src, size_t size);
void *vfpu_memmove(void *dst, const void *src, size_t size);
/* `count` pages, aligned to VFPU_PAGE_SIZE. The two ranges must not overlap. */
void vfpu_copy_pages(void *dst, const void *src, size_t count);
void vfpu_zero_pages(void *dst, size_t count);

struct vfpu_cpu;

struct vfpu_copy {
    void *dst;
    const void *src;
    size_t size;
};

/*
 * The next three are for hosts where a guest's state may be live: see <vfpu/borrow.h>. They use
 * integer registers when a borrow would not pay or is refused, or when `cpu` is NULL, so the copy
 * is always made. They return 1 if they borrowed, else 0, or the error from ending the borrow.
 *
 * Makes the copies in order, each as memmove() would, under one borrow at most. `area` is that of
 * vfpu_borrow_begin(), and may be NULL.
 */
int vfpu_cpu_copy(struct vfpu_cpu *cpu, const struct vfpu_copy *list, size_t count, void *area);
/* These take a light borrow, from half of `borrow_from`, so the owner keeps its registers. */
int vfpu_cpu_copy_pages(struct vfpu_cpu *cpu, void *dst, const void *src, size_t count);
int vfpu_cpu_zero_pages(struct vfpu_cpu *cpu, void *dst, size_t count);

/*
 * Kernels are numbered from 0 with no gaps, and below this bound in every release. A name keeps its
 * meaning between releases; a number need not.
 */
#define VFPU_COPY_KERNELS_MAX 32

typedef void *vfpu_copy_fn(void *dst, const void *src, size_t size);

/* A static string such as "avx2-nt", or NULL after the last kernel. */
const char *vfpu_copy_kernel_name(unsigned kernel);

/* The kernel itself, which behaves as memmove() does, or NULL if this processor lacks it. */
vfpu_copy_fn *vfpu_copy_kernel(unsigned kernel);

/* The kernel that vfpu_memcpy() and vfpu_memmove() take for these arguments. Reads no data. */
unsigned vfpu_copy_choice(const void *dst, const void *src, size_t size);

/* The kernel that vfpu_copy_pages() and vfpu_zero_pages() take for `count` pages. */
unsigned vfpu_copy_pages_choice(size_t count);

/*
 * Sizes in bytes. Every value is safe: 0 means the default, which comes from CPUID, and SIZE_MAX
 * means never. Of the first three, a later one wins. None of them applies to ranges that overlap,
 * or to a copy of up to 512 bytes.
 */
struct vfpu_copy_thresholds {
    size_t split_from;  /* the two halves are copied side by side */
    size_t rep_from;    /* `rep movs` is used, at distances that suit it */
    size_t nt_from;     /* stores bypass the cache */
    size_t borrow_from; /* so many bytes for vector kernels in a list are worth a borrow */
    size_t reserved[12];
};

void vfpu_copy_get_thresholds(struct vfpu_copy_thresholds *thresholds);

/*
 * Applies to all threads, which may go on copying; do not call it from two at once. NULL brings
 * back every default. Fails with VFPU_EINVAL.
 */
int vfpu_copy_set_thresholds(const struct vfpu_copy_thresholds *thresholds);

#define VFPU_COPY_SCRATCH_MIN (1UL << 20)

/*
 * Times the kernels in `scratch`, and fills `thresholds` for you to set. It uses vector registers
 * as vfpu_memcpy() does. To find `nt_from`, the scratch must be larger than the last cache.
 * `borrow_cycles` is what a borrow costs you in time-stamp cycles, with the save before it and the
 * trap and restore after; 0 leaves `borrow_from` at its default. Fails with VFPU_ESIZE.
 */
int vfpu_copy_calibrate(void *scratch, size_t size, uint64_t borrow_cycles,
                        struct vfpu_copy_thresholds *thresholds);

VFPU_END_DECLS

#endif
