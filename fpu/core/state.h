/* SPDX-License-Identifier: MIT */
/* What is inside struct vfpu_cpu and struct vfpu_context, and the steps that all calls share. */
#ifndef FPU_CORE_STATE_H
#define FPU_CORE_STATE_H

#include <vfpu/vfpu.h>

#include "../native/pkru.h"
#include "cost.h"
#include "host.h"
#include "sync.h"

#define CACHE_LINE 64

#define LIKELY(condition)   __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Values of cpu.residue beyond the 32 bits of a domain. */
#define RESIDUE_NONE     ((uint64_t)1 << 32) /* nobody's values */
#define RESIDUE_UNKNOWN  ((uint64_t)2 << 32) /* a restore failed part-way */
#define RESIDUE_BORROWED ((uint64_t)3 << 32) /* the host's, which may have come from any domain */

/* What the context's holder asks of the vCPU where its state is live. */
enum request {
    REQUEST_NONE,
    REQUEST_SAVE,
    REQUEST_DROP,
    REQUEST_FAILED, /* the answer when the save failed */
};

/* What vfpu_cpu_switch() may do in place of the general case. */
enum shortcut {
    SHORTCUT_NONE,
    SHORTCUT_LAZY,
    SHORTCUT_EAGER,
};

struct counts {
    uint64_t slices, traps, saves, restores, preloads, owner_hits, remote_flushes, reads, writes;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it is laid out by cache line */
struct __attribute__((may_alias)) context {
    void *area;
    struct cpu *home; /* shared: where the state is live; NULL when `area` has it */
    struct cost_history history;
    uint32_t domain;
    uint32_t xcr0;   /* 0 for the host's */
    uint8_t request; /* shared */
    uint8_t counter;
    bool pinned;
    bool ts;        /* the guest's own CR0.TS */
    bool borrowing; /* it was switched out in the middle of `borrow` */
    /* A switch decides by the fields above alone. */
    _Alignas(CACHE_LINE) struct counts counts;
    struct borrow *borrow;
};

struct __attribute__((may_alias)) cpu {
    struct context *current;
    struct context *owner;
    struct borrow *borrow; /* the innermost. If any in the chain is full, there is no owner. */
    uint64_t residue;      /* the domain whose values are in the registers, saved or not */
    void *arg;
    uint32_t xcr0;              /* in force now; 0 for the host's */
    enum slice_outcome outcome; /* of the current slice, so far */
    bool ready;                 /* `current` may run as things stand */
    bool gate_closed;
    bool locked;                /* a call is under way, so an interrupt must keep out */
    struct borrow *idle_borrow; /* set aside until the vCPU is idle again */
    /* Fixed. Kept apart from the flags above: one wide load of both would stall on their stores. */
    enum shortcut shortcut;
    bool pkru; /* as in backend.host */
    struct vfpu_policy policy;
    struct vfpu_backend backend;
    struct cost_model model;
    struct counts counts;
};

_Static_assert(sizeof(struct context) <= sizeof(struct vfpu_context), "the ABI fixes this size");
_Static_assert(sizeof(struct cpu) <= sizeof(struct vfpu_cpu), "the ABI fixes this size");
_Static_assert(sizeof(struct cost_history) <= 32, "a context's history is at most 32 bytes");
_Static_assert(offsetof(struct context, counts) == CACHE_LINE, "the hot fields share one line");

#define COUNT(cpu, context, what) ((cpu)->counts.what++, (context)->counts.what++)

/* Waits until `home`, another vCPU, has given the context's state up. `cpu` may be NULL. */
int vfpu__recall(struct cpu *cpu, struct context *context, struct cpu *home, enum request request);

/* Take light borrows off the registers, which shows the values beneath, and put them back on. */
void vfpu__borrow_lift(struct cpu *cpu);
void vfpu__borrow_lower(struct cpu *cpu);

/* The two halves of a switch with borrows on either side. The first changes none of them. */
int vfpu__borrow_before_switch(struct cpu *cpu, struct context *next);
void vfpu__borrow_switch(struct cpu *cpu, struct context *next);

static inline struct cpu *cpu_of(struct vfpu_cpu *cpu)
{
    return (struct cpu *)cpu;
}

static inline struct context *context_of(struct vfpu_context *context)
{
    return (struct context *)context;
}

/* The lock-out. An interrupt that comes between the test and the store ends before the store. */
static inline bool lock(struct cpu *cpu)
{
    if (UNLIKELY(cpu->locked))
        return false;
    cpu->locked = true;
    COMPILER_BARRIER();
    return true;
}

static inline int unlock(struct cpu *cpu, int result)
{
    COMPILER_BARRIER();
    cpu->locked = false;
    return result;
}

static inline int set_gate(struct cpu *cpu, bool closed)
{
    if (UNLIKELY(cpu->gate_closed == closed))
        return 0;

    int error = UNLIKELY(!cpu->backend.gate) ? VFPU_ENOGATE : cpu->backend.gate(cpu->arg, closed);

    if (UNLIKELY(error))
        return error;
    cpu->gate_closed = closed;
    return 0;
}

static inline void set_xcr0(struct cpu *cpu, uint32_t xcr0)
{
    if (UNLIKELY(cpu->xcr0 != xcr0)) {
        cpu->backend.host->set_xcr0(cpu->arg, xcr0);
        cpu->xcr0 = xcr0;
    }
}

/* Lets the host at its own registers: the gate would stop it, and a guest's XCR0 narrow a save. */
static inline int claim(struct cpu *cpu)
{
    if (!UNLIKELY(cpu->gate_closed | cpu->xcr0) || !cpu->backend.host)
        return 0;
    cpu->ready = false;
    set_xcr0(cpu, 0);
    return set_gate(cpu, false);
}

/* These two save from `out` and load from `in`. Either may be NULL. */
static inline void move_pkru(struct cpu *cpu, struct context *out, struct context *in)
{
    if (LIKELY(cpu->pkru))
        exchange_pkru(out ? pkru_in(out->area) : NULL, in ? pkru_in(in->area) : NULL);
}

static inline int move_ungated(struct cpu *cpu, struct context *out, struct context *in)
{
    const struct vfpu__host *host = cpu->backend.host;
    int error = 0;

    if (host && host->ungated)
        error = host->ungated(cpu, out ? out->area : NULL, in ? in->area : NULL);
    if (!error)
        move_pkru(cpu, out, in);
    return error;
}

/* Acquire: pairs with disown(), so that a context with no home has a whole save area. */
static inline struct cpu *home_of(struct context *context)
{
    return SHARED_LOAD(&context->home, ACQUIRE);
}

/* Makes the registers ownerless. What was not saved is lost. */
static inline void disown(struct cpu *cpu)
{
    struct context *owner = cpu->owner;

    cpu->owner = NULL;
    if (owner == cpu->current)
        cpu->ready = false;
    /* Release: whoever sees NULL sees the saved area, and may free the context at once. */
    SHARED_STORE(&owner->home, NULL, RELEASE);
}

static inline int save_owner(struct cpu *cpu)
{
    int error = claim(cpu);

    if (error)
        return error;
    if (UNLIKELY(cpu->borrow))
        vfpu__borrow_lift(cpu);
    error = cpu->backend.save(cpu->arg, cpu->owner->area);
    if (UNLIKELY(cpu->borrow))
        vfpu__borrow_lower(cpu);
    return error;
}

/* Saves the owner, and makes the registers ownerless. On failure it is still the owner. */
static inline int evict(struct cpu *cpu)
{
    int error = save_owner(cpu);

    if (error)
        return error;
    COUNT(cpu, cpu->owner, saves);
    disown(cpu);
    return 0;
}

#endif
