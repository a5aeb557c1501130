/* SPDX-License-Identifier: MIT */
/*
 * What a back end adds when the registers are those that the host itself runs on: PKRU and other
 * ungated state, a guest's XCR0, borrows and prefetching. Each step does nothing for other back
 * ends.
 */
#ifndef FPU_CORE_HOST_H
#define FPU_CORE_HOST_H

#include "gate.h"
#include "pkru.h"
#include "state.h"

#define STASH_REGISTERS 2
#define VECTOR_BYTES    64

/* The registers of a light borrow. */
struct stash {
    _Alignas(uint64_t) uint8_t vectors[STASH_REGISTERS][VECTOR_BYTES];
    bool narrow; /* no register had anything above its low 128 bits */
};

struct vfpu__host {
    /* Whether `arg` has been set up and, unless `size` is 0, `area` is a save area of its kind. */
    int (*check)(const void *arg, const void *area, size_t size);
    /*
     * Optional. Saves the state that no gate guards to `out`, then loads it from `in`. Either may
     * be NULL. Calls host_claim() if it needs to, and changes nothing if that fails.
     */
    int (*ungated)(struct core_cpu *cpu, void *out, const void *in);

    /* The rest are called after host_claim(), and cannot fail. */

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

/* From borrow.c. Take light borrows off the registers, which shows the values beneath, and back. */
void vfpu__borrow_lift(struct core_cpu *cpu);
void vfpu__borrow_lower(struct core_cpu *cpu);

/* The two halves of a switch with borrows on either side. The first changes none of them. */
int vfpu__borrow_before_switch(struct core_cpu *cpu, struct core_context *next);
void vfpu__borrow_switch(struct core_cpu *cpu, struct core_context *next);

static inline void host_lift_borrows(struct core_cpu *cpu)
{
    if (UNLIKELY(cpu->borrow))
        vfpu__borrow_lift(cpu);
}

static inline void host_lower_borrows(struct core_cpu *cpu)
{
    if (UNLIKELY(cpu->borrow))
        vfpu__borrow_lower(cpu);
}

static inline void host_set_xcr0(struct core_cpu *cpu, uint32_t xcr0)
{
    if (UNLIKELY(cpu->xcr0 != xcr0)) {
        cpu->backend.host->set_xcr0(cpu->arg, xcr0);
        cpu->xcr0 = xcr0;
    }
}

/* Lets the host at its own registers: the gate would stop it, and a guest's XCR0 narrow a save. */
static inline int host_claim(struct core_cpu *cpu)
{
    if (!UNLIKELY(cpu->gate_closed | cpu->xcr0) || !cpu->backend.host)
        return 0;
    cpu->ready = false;
    host_set_xcr0(cpu, 0);
    return set_gate(cpu, false);
}

/* These two save state that no gate guards for `out`, and load that of `in`. Either may be NULL. */
static inline void host_move_pkru(const struct core_cpu *cpu, struct core_context *out,
                                  struct core_context *in)
{
    if (cpu->pkru)
        exchange_pkru(out ? pkru_in(out->area) : NULL, in ? pkru_in(in->area) : NULL);
}

static inline int host_move_ungated(struct core_cpu *cpu, struct core_context *out,
                                    struct core_context *in)
{
    if (UNLIKELY(cpu->bulky) && cpu->backend.host->ungated) {
        int error = cpu->backend.host->ungated(cpu, out ? out->area : NULL, in ? in->area : NULL);

        if (error)
            return error;
    }
    host_move_pkru(cpu, out, in);
    return 0;
}

static inline bool host_prefetches(const struct core_cpu *cpu)
{
    return UNLIKELY(cpu->bulky) && cpu->backend.host->prefetch_bytes;
}

static inline void host_prefetch(const struct core_cpu *cpu, const struct core_context *context)
{
    for (uint32_t at = 0; at < cpu->backend.host->prefetch_bytes; at += CACHE_LINE)
        __builtin_prefetch((char *)context->area + at);
}

/* Moves all that follows a context at every switch, whatever the policy. A failure moves none. */
static inline int host_switch(struct core_cpu *cpu, struct core_context *next)
{
    bool borrows = cpu->borrow || (next ? next->borrowing : cpu->idle_borrow != NULL);
    int error;

    if (UNLIKELY(borrows) && (error = vfpu__borrow_before_switch(cpu, next)))
        return error;
    if (UNLIKELY(error = host_move_ungated(cpu, cpu->current, next)))
        return error;
    if (UNLIKELY(borrows))
        vfpu__borrow_switch(cpu, next);
    return 0;
}

/* Before a context runs: wipes what a borrower left, and puts the context's XCR0 in force. */
static inline int host_leave(struct core_cpu *cpu, const struct core_context *context)
{
    if (UNLIKELY(cpu->residue == RESIDUE_BORROWED)) {
        int error = host_claim(cpu);

        if (error)
            return error;
        cpu->backend.host->wipe(cpu->arg);
        cpu->residue = RESIDUE_NONE;
    }
    host_set_xcr0(cpu, context->xcr0);
    return 0;
}

#endif
