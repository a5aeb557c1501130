/* SPDX-License-Identifier: MIT */
/* What a back end adds when the registers are those that the host itself runs on. */
#ifndef FPU_CORE_HOST_H
#define FPU_CORE_HOST_H

#include <vfpu/image.h>
#include <vfpu/vfpu.h>

#define FEATURES_MPX (VFPU_FEATURE_BNDREGS | VFPU_FEATURE_BNDCSR)

#define STASH_REGISTERS 2
#define VECTOR_BYTES    64

struct cpu;

/* The registers of a light borrow. */
struct stash {
    _Alignas(uint64_t) uint8_t vectors[STASH_REGISTERS][VECTOR_BYTES];
    bool narrow; /* no register had anything above its low 128 bits */
};

/* All but `ungated` are called after claim(), and cannot fail. */
struct vfpu__host {
    /*
     * Optional. Saves the state that no gate guards to `out`, then loads it from `in`. Either may
     * be NULL. Calls claim() if it needs to, and changes nothing if that fails.
     */
    int (*ungated)(struct cpu *cpu, void *out, const void *in);
    /* A save that assumes nothing of what `area` holds, and the restore that goes with it. */
    void (*spill)(void *arg, void *area);
    void (*reload)(void *arg, const void *area);
    void (*reset_controls)(void *arg);
    void (*wipe)(void *arg);
    void (*stash)(void *arg, unsigned registers, struct stash *stash);
    /* `undo` says that no other register has changed since this stash was made. */
    void (*unstash)(void *arg, unsigned registers, const struct stash *stash, bool undo);
    /* Optional. 0 stands for the host's own. */
    void (*set_xcr0)(void *arg, uint32_t xcr0);
    uint32_t xcr0_allowed;
    uint32_t prefetch_bytes;
    bool pkru; /* it moves by exchange_pkru(), and not with `ungated` */
};

#endif
