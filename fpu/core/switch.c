/* SPDX-License-Identifier: MIT */
/* Ownership of one vCPU's registers, and the rules of the policies. */
#include "freestanding.h"

#include "state.h"

#define OUT_OF_LINE __attribute__((__noinline__, flatten))

/* Loads the current context into registers that have no owner. */
static int restore(struct cpu *cpu, struct context *context)
{
    int error = cpu->backend.restore(cpu->arg, context->area);

    if (UNLIKELY(error)) {
        cpu->residue = RESIDUE_UNKNOWN;
        return error;
    }
    cpu->owner = context;
    cpu->residue = context->domain;
    /* Relaxed: the next holder learns of this through the embedder's scheduler. */
    SHARED_STORE(&context->home, cpu, RELAXED);
    if (UNLIKELY(++context->counter >= cpu->policy.period))
        context->counter = 0;
    COUNT(cpu, context, restores);
    return 0;
}

/* Makes the current context the owner, wherever its state is. */
static int load(struct cpu *cpu)
{
    struct context *context = cpu->current;
    struct cpu *home = home_of(context);
    int error;

    if (home && (error = vfpu__recall(cpu, context, home, REQUEST_SAVE)))
        return error;
    if ((error = cpu->owner ? evict(cpu) : claim(cpu)))
        return error;
    return restore(cpu, context);
}

static bool wants_preload(struct cpu *cpu, struct context *context)
{
    enum vfpu_restore rule = cpu->policy.restore;

    /* A closed gate does not stop speculation (CVE-2018-3665). admit() wipes what is borrowed. */
    if (UNLIKELY(cpu->residue != context->domain)) {
        if (cpu->residue != RESIDUE_NONE && cpu->residue != RESIDUE_BORROWED)
            return true;
    }
    if (UNLIKELY(context->pinned || rule == VFPU_RESTORE_EAGER))
        return true;
    if (UNLIKELY(rule == VFPU_RESTORE_COST))
        return vfpu__cost_preloads(&cpu->model, &context->history, cpu->owner != NULL);
    return UNLIKELY(context->counter > cpu->policy.threshold) && rule == VFPU_RESTORE_COUNTER;
}

/* Lets the current context run: on its own state, or behind a closed gate. */
static int admit(struct cpu *cpu)
{
    struct context *context = cpu->current;
    int error;

    if (UNLIKELY(cpu->residue == RESIDUE_BORROWED)) {
        if ((error = claim(cpu)))
            return error;
        cpu->backend.host->wipe(cpu->arg);
        cpu->residue = RESIDUE_NONE;
    }
    if ((error = set_gate(cpu, cpu->owner != context || context->ts)))
        return error;
    set_xcr0(cpu, context->xcr0);
    cpu->ready = true;
    return 0;
}

static OUT_OF_LINE int preload(struct cpu *cpu)
{
    int error = load(cpu);

    if (error)
        return error;
    COUNT(cpu, cpu->current, preloads);
    if (cpu->outcome == SLICE_UNUSED)
        cpu->outcome = SLICE_PRELOADED;
    return admit(cpu);
}

static int prepare(struct cpu *cpu)
{
    struct context *context = cpu->current;

    return cpu->owner != context && wants_preload(cpu, context) ? preload(cpu) : admit(cpu);
}

/* Asked before the outgoing save, so that the fetch overlaps it. A wrong guess costs only time. */
static void prefetch(struct cpu *cpu, struct context *next)
{
    if (next == cpu->owner || cpu->policy.restore == VFPU_RESTORE_TRAP ||
        (cpu->policy.restore != VFPU_RESTORE_EAGER && next->counter <= cpu->policy.threshold))
        return;
    for (uint32_t at = 0; at < cpu->backend.host->prefetch_bytes; at += CACHE_LINE)
        __builtin_prefetch((char *)next->area + at);
}

/* All that can fail in ending a slice. After a failure the slice goes on. */
static int vacate(struct cpu *cpu, struct context *next)
{
    struct context *context = cpu->current;
    bool borrows = cpu->borrow || (next ? next->borrowing : cpu->idle_borrow != NULL);
    int error;

    cpu->ready = false;
    if (cpu->backend.host && cpu->backend.host->prefetch_bytes && next)
        prefetch(cpu, next);
    if (context && cpu->owner == context && cpu->policy.save != VFPU_SAVE_DEMAND &&
        (error = evict(cpu)))
        return error;
    if (UNLIKELY(borrows) && (error = vfpu__borrow_before_switch(cpu, next)))
        return error;
    if ((error = move_ungated(cpu, context, next)))
        return error;
    if (UNLIKELY(borrows))
        vfpu__borrow_switch(cpu, next);
    return 0;
}

static void end_slice(struct cpu *cpu, struct context *context)
{
    if (cpu->outcome == SLICE_UNUSED)
        context->counter = 0;
    if (UNLIKELY(cpu->policy.restore == VFPU_RESTORE_COST))
        vfpu__cost_observe(&cpu->model, &context->history, cpu->outcome);
}

/* Returns whether it is an owner hit. */
static bool begin_slice(struct cpu *cpu, struct context *context)
{
    bool hit = cpu->owner == context;

    cpu->outcome = hit ? SLICE_OWNER_HIT : SLICE_UNUSED;
    COUNT(cpu, context, slices);
    if (hit)
        COUNT(cpu, context, owner_hits);
    return hit;
}

static OUT_OF_LINE int switch_to(struct cpu *cpu, struct context *next)
{
    if (next != cpu->current) {
        int error = vacate(cpu, next);

        if (error)
            return error;
        if (cpu->current)
            end_slice(cpu, cpu->current);
        cpu->current = next;
        if (next)
            begin_slice(cpu, next);
    }
    return !next || cpu->ready || cpu->borrow ? 0 : prepare(cpu);
}

/*
 * Two shortcuts, which are what switch_to() comes to when one plain context follows another. The
 * first saves on demand: an owner hit must cost next to nothing.
 */
static int switch_lazily(struct cpu *cpu, struct context *context, struct context *next)
{
    move_pkru(cpu, context, next);
    end_slice(cpu, context);
    cpu->current = next;

    int error;

    if (LIKELY(begin_slice(cpu, next)))
        error = set_gate(cpu, false);
    else
        error = UNLIKELY(wants_preload(cpu, next)) ? preload(cpu) : set_gate(cpu, true);
    if (UNLIKELY(error))
        cpu->ready = false;
    return error;
}

/* The gate is open, so `context` is the owner. */
static int switch_eagerly(struct cpu *cpu, struct context *context, struct context *next)
{
    int error = cpu->backend.save(cpu->arg, context->area);

    if (UNLIKELY(error))
        return error;
    COUNT(cpu, context, saves);
    disown(cpu);
    move_pkru(cpu, context, next);
    cpu->current = next;
    cpu->outcome = SLICE_PRELOADED;
    COUNT(cpu, next, slices);
    if (UNLIKELY(error = restore(cpu, next)))
        return error;
    COUNT(cpu, next, preloads);
    cpu->ready = true;
    return 0;
}

/* Aligned, so that its speed does not depend on where the linker puts it. */
__attribute__((flatten, aligned(CACHE_LINE))) int vfpu_cpu_switch(struct vfpu_cpu *vfpu,
                                                                  struct vfpu_context *vnext)
{
    struct cpu *cpu = cpu_of(vfpu);
    struct context *next = context_of(vnext);

    if (!lock(cpu))
        return VFPU_EBUSY;

    struct context *context = cpu->current;

    if (UNLIKELY(!next) || UNLIKELY(!cpu->ready) || UNLIKELY(next == context) ||
        UNLIKELY(cpu->xcr0 | next->xcr0 | next->borrowing | next->ts))
        return unlock(cpu, switch_to(cpu, next));
    if (LIKELY(cpu->shortcut == SHORTCUT_LAZY))
        return unlock(cpu, switch_lazily(cpu, context, next));
    if (UNLIKELY(cpu->shortcut != SHORTCUT_EAGER || cpu->gate_closed || home_of(next)))
        return unlock(cpu, switch_to(cpu, next));
    return unlock(cpu, switch_eagerly(cpu, context, next));
}

int vfpu_cpu_enter(struct vfpu_cpu *vfpu)
{
    struct cpu *cpu = cpu_of(vfpu);

    if (cpu->ready)
        return 0;
    if (!lock(cpu))
        return VFPU_EBUSY;
    return unlock(cpu, cpu->current && !cpu->borrow ? prepare(cpu) : VFPU_ESTATE);
}

int vfpu_cpu_exit(struct vfpu_cpu *vfpu)
{
    struct cpu *cpu = cpu_of(vfpu);

    if (cpu->policy.save != VFPU_SAVE_EXIT)
        return 0;
    return lock(cpu) ? unlock(cpu, cpu->owner ? evict(cpu) : 0) : VFPU_EBUSY;
}

static int trap(struct cpu *cpu)
{
    struct context *context = cpu->current;
    int error;

    if (!context || cpu->borrow)
        return VFPU_ESTATE;
    if (context->ts)
        return VFPU_TRAP_INJECT;
    /* The host may have opened the gate since it trapped, in an interrupt. Then it is not ready. */
    if (!cpu->gate_closed && (cpu->ready || !cpu->backend.host))
        return VFPU_ESTATE;
    cpu->ready = false;
    cpu->outcome = SLICE_TRAPPED;
    if ((cpu->owner != context && (error = load(cpu))) || (error = admit(cpu)))
        return error;
    COUNT(cpu, context, traps);
    return 0;
}

int vfpu_cpu_trap(struct vfpu_cpu *vfpu)
{
    struct cpu *cpu = cpu_of(vfpu);

    return lock(cpu) ? unlock(cpu, trap(cpu)) : VFPU_EBUSY;
}

int vfpu_cpu_flush(struct vfpu_cpu *vfpu)
{
    struct cpu *cpu = cpu_of(vfpu);
    int error = vfpu_cpu_switch(vfpu, NULL);

    if (error)
        return error;
    return lock(cpu) ? unlock(cpu, cpu->owner ? evict(cpu) : claim(cpu)) : VFPU_EBUSY;
}
