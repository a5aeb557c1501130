/* SPDX-License-Identifier: MIT */
/*
 * The policy core: decides when FPU state moves between contexts and a vCPU's registers.
 *
 * Memory. The caller owns every struct and save area. None may move while the library knows of it:
 * a context until vfpu_context_end(), a vCPU until vfpu_cpu_flush() and until no other vCPU is
 * still in a call that began before that.
 *
 * Concurrency. One thread at a time drives a vCPU. One thread at a time holds a context: the one
 * whose vCPU runs it, or else whichever the embedder's scheduler says. Passing a context on must
 * order memory, as a run queue's lock does. A call that needs state that is live on another vCPU
 * waits for that vCPU's vfpu_cpu_poll(), so hold no lock that its thread may be waiting for. The
 * calls that can wait are vfpu_cpu_switch() to a context, vfpu_cpu_enter(), vfpu_cpu_trap(), and
 * vfpu_context_read(), _end(), _clone() and _reset(). They fail with VFPU_ESTATE if they cannot.
 *
 * Interrupts. A call that interrupts another on the same vCPU fails with VFPU_EBUSY and does
 * nothing; repeat a vfpu_cpu_poll() that does. Keep interrupts that call the library off from
 * vfpu_cpu_enter() to the entry itself.
 *
 * Errors. A back end's error is passed on unchanged. No state is lost by it, and the call may be
 * repeated, but the guest must not run until vfpu_cpu_enter() has succeeded. A vCPU, back end or
 * context that was never set up gives VFPU_EUNINIT, and a context that has ended VFPU_EENDED.
 */
#ifndef VFPU_VFPU_H
#define VFPU_VFPU_H

#include <vfpu/error.h>
#include <vfpu/policy.h>

VFPU_BEGIN_DECLS

/* One FPU register file, and the policy that manages it. */
struct vfpu_cpu {
    uint64_t opaque[128];
} __attribute__((aligned(64)));

/* One guest thread's FPU history. Its registers, when not live, are in its save area. */
struct vfpu_context {
    uint64_t opaque[32];
} __attribute__((aligned(64)));

/*
 * The embedder's operations. Each gets the `arg` of the vCPU that it acts on, and returns 0 or a
 * negative error. Members that you do not set must be zero.
 */
struct vfpu_backend {
    /* Copies the registers to `area` and leaves them intact, with the gate closed or open. */
    int (*save)(void *arg, void *area);
    /* Loads the registers from `area`, whether the gate is closed or open. */
    int (*restore)(void *arg, const void *area);
    /* Optional. Called only to change the gate, which starts open. */
    int (*gate)(void *arg, bool closed);
    /*
     * Needed with more than one vCPU. Called from another thread, to make this vCPU's thread call
     * vfpu_cpu_poll() soon, even from idle, and see what the caller wrote before the kick.
     */
    void (*kick)(void *arg);
    /* Optional. Called in each turn of a wait for another vCPU: the place to yield. */
    void (*relax)(void *arg);
    const struct vfpu__host *host; /* set by vfpu_native_init() alone */
    void (*reserved[10])(void);
};

struct vfpu_stats {
    uint64_t slices;
    uint64_t traps;
    uint64_t saves;
    uint64_t restores;       /* by trap or preload */
    uint64_t preloads;       /* restores that no trap asked for */
    uint64_t owner_hits;     /* switch-ins that found the state in the registers */
    uint64_t remote_flushes; /* times that another vCPU was asked to give the state up */
    uint64_t reads;          /* back-end saves for vfpu_context_read(), which no policy avoids */
    uint64_t writes;         /* back-end restores for vfpu_context_write(), likewise */
    uint64_t reserved[7];
};

/*
 * Copies `policy` and `backend`. All vCPUs that share contexts must have the same policy. The
 * registers must hold no secret, unless the back end is native. Fails with VFPU_EINVAL or
 * VFPU_ENOGATE.
 */
int vfpu_cpu_init(struct vfpu_cpu *cpu, const struct vfpu_policy *policy,
                  const struct vfpu_backend *backend, void *arg);

/*
 * Ends the current slice, if any, and makes `next` ready to run; NULL leaves the vCPU idle. To
 * switch to the current context is no switch, and does what vfpu_cpu_enter() does. After an error
 * either context may be current: hold both until a switch has succeeded.
 *
 * A context's first switch is where a native back end first sees its save area, and refuses a bad
 * one with VFPU_EALIGN or VFPU_EUNINIT.
 */
int vfpu_cpu_switch(struct vfpu_cpu *cpu, struct vfpu_context *next);

/* Call before each entry to the guest. When there is nothing to do, it costs a test and a store. */
int vfpu_cpu_enter(struct vfpu_cpu *cpu);

/* Call after each exit, unless it was the gate's trap or it ended the context. */
int vfpu_cpu_exit(struct vfpu_cpu *cpu);

#define VFPU_TRAP_INJECT 1

/*
 * Call when the gate has trapped, then retry the instruction. Returns VFPU_TRAP_INJECT instead if
 * the context's own CR0.TS is set: that #NM is the guest's. VFPU_ESTATE if the gate is open.
 */
int vfpu_cpu_trap(struct vfpu_cpu *cpu);

/* Call after a kick: gives up the owner's state if another thread waits for it. */
int vfpu_cpu_poll(struct vfpu_cpu *cpu);

/* Ends the current slice and saves the owner, so that the vCPU can be taken away. */
int vfpu_cpu_flush(struct vfpu_cpu *cpu);

/* The sums over all that this vCPU did. Call from its thread. */
void vfpu_cpu_stats(const struct vfpu_cpu *cpu, struct vfpu_stats *stats);

/*
 * `area` holds the context's first state, in the back end's format. A context never runs while the
 * registers hold values from another trust `domain`. Those outlive their context, so do not give a
 * domain's number to a stranger.
 */
void vfpu_context_init(struct vfpu_context *context, void *area, uint32_t domain);

/*
 * For a guest that is an operating system, and has a CR0.TS and an XCR0 of its own. They take
 * effect at the next vfpu_cpu_enter(). `cpu` is any vCPU that the calling thread drives.
 *
 * While TS is set the gate stays closed. Fails with VFPU_ENOGATE.
 */
int vfpu_context_set_ts(struct vfpu_cpu *cpu, struct vfpu_context *context, bool ts);

/*
 * Components that `xcr0` leaves out keep their values, as in hardware. Fails with VFPU_EINVAL where
 * XSETBV would raise #GP, and with VFPU_EUNSUPPORTED unless the back end is native, in ring 0.
 */
int vfpu_context_set_xcr0(struct vfpu_cpu *cpu, struct vfpu_context *context, uint64_t xcr0);

/* Restores the context eagerly from the next vfpu_cpu_enter() on: for code that evades the gate. */
void vfpu_context_pin(struct vfpu_cpu *cpu, struct vfpu_context *context);

/*
 * Brings the save area up to date. It stays so until the context next runs. Here, in the next two
 * and in vfpu_context_pin(), `cpu` is the calling thread's vCPU, or NULL if it drives none.
 */
int vfpu_context_read(struct vfpu_cpu *cpu, struct vfpu_context *context);

/*
 * Says that you changed the save area. Unless the context is new, vfpu_context_read() must come
 * first, with no switch or entry between: else this fails with VFPU_ESTALE or VFPU_ESTATE.
 */
int vfpu_context_write(struct vfpu_cpu *cpu, struct vfpu_context *context);

/*
 * Drops the state unsaved, wherever it is, and any borrows set aside with it. After that the struct
 * and its area may be freed, or passed to vfpu_context_init(). Fails with VFPU_ESTATE for the
 * current context during a borrow.
 */
int vfpu_context_end(struct vfpu_cpu *cpu, struct vfpu_context *context);

/*
 * For fork: gives `child`, which is fresh from vfpu_context_init(), the parent's registers, pin, TS
 * and XCR0, and what the policy has learnt of it. `size` is that of a save area, and the child's
 * need hold nothing yet. Reads the parent as vfpu_context_read() does. Fails with VFPU_ESTATE if
 * the child has run.
 */
int vfpu_context_clone(struct vfpu_cpu *cpu, struct vfpu_context *child,
                       struct vfpu_context *parent, size_t size);

/*
 * For exec: drops the state, wherever it is, and starts again in `domain` from a copy of `initial`,
 * another save area of `size` bytes. Only the statistics stay. The slice goes on, from the next
 * vfpu_cpu_enter(). Fails with VFPU_ESTATE during one of the context's borrows.
 */
int vfpu_context_reset(struct vfpu_cpu *cpu, struct vfpu_context *context, const void *initial,
                       size_t size, uint32_t domain);

/* Where the state is live, or NULL. Any thread may ask; a scheduler uses it as a hint. */
struct vfpu_cpu *vfpu_context_home(const struct vfpu_context *context);

/* With several vCPUs, call only after vfpu_context_read() or vfpu_context_end(). */
void vfpu_context_stats(const struct vfpu_context *context, struct vfpu_stats *stats);

VFPU_END_DECLS

#endif
