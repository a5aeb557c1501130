/* SPDX-License-Identifier: MIT */
/*
 * What is inside struct vfpu_cpu and struct vfpu_context. Read the core in this order:
 *
 *   rules.h    when state moves: the policies
 *   owner.h    how it moves: saves and restores
 *   switch.c   the run loop's calls, which put those two together
 *   context.c  calls on a context from outside its slice
 *   handoff.c  getting state from another vCPU
 *
 * host.h and borrow.c matter only to a native back end, whose registers the host itself runs on.
 */
#ifndef FPU_CORE_STATE_H
#define FPU_CORE_STATE_H

#include <vfpu/vfpu.h>

#include "cost.h"
#include "sync.h"

#define CACHE_LINE 64

#define LIKELY(condition)   __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Values of a vCPU's `residue` beyond the 32 bits of a domain. */
#define RESIDUE_UNKNOWN  (1UL << 32) /* a restore failed part-way */
#define RESIDUE_NONE     (2UL << 32) /* nobody's values */
#define RESIDUE_BORROWED (3UL << 32) /* the host's, which are wiped before a context runs */

/* What the context's holder asks of the vCPU where its state is live. */
enum request {
    REQUEST_NONE,
    REQUEST_SAVE,
    REQUEST_DROP,
    REQUEST_FAILED, /* the answer when the save failed */
};

/* The values of these two are unlikely to be in memory that was never set up. */
enum context_stage {
    CONTEXT_NEW = 0x76664301,
    CONTEXT_STARTED,
    CONTEXT_ENDED,
};

enum cpu_stage {
    CPU_FREE = 0x76665601,
    CPU_IN_CALL, /* an interrupt must keep out */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it is laid out by cache line */
struct __attribute__((may_alias)) core_context {
    void *area;
    struct core_cpu *home; /* shared: where the state is live; NULL when `area` has it */
    struct cost_history history;
    uint32_t domain;
    uint32_t xcr0;   /* 0 for the host's */
    uint8_t request; /* shared */
    uint8_t counter;
    bool pinned;
    bool ts;        /* the guest's own CR0.TS */
    bool borrowing; /* it was switched out in the middle of `borrow` */
    bool writable;  /* it has not run or been switched since `area` was brought up to date */
    /* A switch touches the line above and this one, and no other. */
    _Alignas(CACHE_LINE) struct core_cpu *checked_on; /* where it last passed check_arrival() */
    struct vfpu_stats stats;
    struct borrow *borrow;
    enum context_stage stage;
};

struct __attribute__((may_alias)) core_cpu {
    struct core_context *current;
    struct core_context *owner;
    struct borrow *borrow; /* the innermost. If any in the chain is full, there is no owner. */
    uint64_t residue;      /* the domain whose values are in the registers, saved or not */
    void *arg;
    enum cpu_stage stage;
    enum slice_outcome outcome; /* of the current slice, so far */
    uint32_t xcr0;              /* in force now; 0 for the host's */
    bool ready;                 /* vfpu_cpu_enter() has nothing to do */
    bool gate_closed;           /* all there is of the gate's state. Only set_gate() writes it. */
    struct borrow *idle_borrow; /* set aside until the vCPU is idle again */
    /* Fixed. Kept apart from the flags above: one wide load of both would stall on their stores. */
    bool shortcut;
    bool pkru, bulky; /* as backend.host says; it is bulky if it has `ungated` or prefetches */
    struct vfpu_policy policy;
    struct vfpu_backend backend;
    struct cost_model model;
    struct vfpu_stats stats;
};

_Static_assert(sizeof(struct core_context) <= sizeof(struct vfpu_context), "the ABI fixes this");
_Static_assert(sizeof(struct core_cpu) <= sizeof(struct vfpu_cpu), "the ABI fixes this");
_Static_assert(sizeof(struct cost_history) <= 32, "a context's history is at most 32 bytes");
_Static_assert(offsetof(struct core_context, checked_on) == CACHE_LINE, "the first line is full");

#define COUNT(cpu, context, what) ((cpu)->stats.what++, (context)->stats.what++)

static inline struct core_cpu *cpu_of(struct vfpu_cpu *cpu)
{
    return (struct core_cpu *)cpu;
}

static inline struct core_context *context_of(struct vfpu_context *context)
{
    return (struct core_context *)context;
}

/* Acquire: pairs with disown(), so that a context with no home has a whole save area. */
static inline struct core_cpu *home_of(struct core_context *context)
{
    return SHARED_LOAD(&context->home, ACQUIRE);
}

static inline bool holds_another_domain(const struct core_cpu *cpu, uint32_t domain)
{
    return UNLIKELY(cpu->residue != domain) && cpu->residue <= RESIDUE_UNKNOWN;
}

/* Locks interrupts' calls out. One that comes between the test and the store ends before it. */
static inline int lock(struct core_cpu *cpu)
{
    if (UNLIKELY(cpu->stage != CPU_FREE))
        return cpu->stage == CPU_IN_CALL ? VFPU_EBUSY : VFPU_EUNINIT;
    cpu->stage = CPU_IN_CALL;
    COMPILER_BARRIER();
    return 0;
}

static inline int unlock(struct core_cpu *cpu, int result)
{
    COMPILER_BARRIER();
    cpu->stage = CPU_FREE;
    return result;
}

/* The value of `step`, which is evaluated under the lock, or else the lock's error. */
#define LOCKED(cpu, step) (lock(cpu) ?: unlock(cpu, step))

#endif
