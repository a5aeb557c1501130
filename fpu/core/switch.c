/* SPDX-License-Identifier: MIT */
/* The run loop's calls. They are the same for every policy, and ask rules.h at each fork. */
#include "freestanding.h"

#include "check.h"
#include "handoff.h"
#include "owner.h"
#include "rules.h"
#include "shortcut.h"

/* Makes the current context the owner, wherever its state is. */
static int load(struct core_cpu *cpu, struct core_context *context)
{
    struct core_cpu *home = home_of(context);
    int error;

    if (UNLIKELY(home) && (error = vfpu__recall(cpu, context, home, REQUEST_SAVE)))
        return error;
    if (UNLIKELY((error = vacate(cpu)) || (error = restore_area(cpu, context))))
        return error;
    own(cpu, context);
    rule_after_restore(cpu, context);
    COUNT(cpu, context, restores);
    return 0;
}

/* Lets the current context run: on its own state, or behind a closed gate. */
static int admit(struct core_cpu *cpu, struct core_context *context)
{
    int error = host_leave(cpu, context);

    if (UNLIKELY(error || (error = set_gate(cpu, rule_closes_gate(cpu, context)))))
        return error;
    context->writable = false;
    cpu->ready = true;
    return 0;
}

static int prepare(struct core_cpu *cpu, struct core_context *context)
{
    if (cpu->owner != context && rule_preloads(cpu, context)) {
        int error = load(cpu, context);

        if (UNLIKELY(error))
            return error;
        COUNT(cpu, context, preloads);
        if (cpu->outcome == SLICE_UNUSED)
            cpu->outcome = SLICE_PRELOADED;
    }
    return admit(cpu, context);
}

static int enter(struct core_cpu *cpu)
{
    if (!cpu->current || cpu->borrow)
        return VFPU_ESTATE;
    cpu->current->writable = false;
    return cpu->ready ? 0 : prepare(cpu, cpu->current);
}

/* After a failure the slice goes on. */
static int end_slice(struct core_cpu *cpu, struct core_context *next)
{
    struct core_context *context = cpu->current;
    int error;

    cpu->ready = false;
    /* Before the save, so that the two overlap. A wrong guess costs only time. */
    if (host_prefetches(cpu) && next && next != cpu->owner && rule_expects_use(cpu, next))
        host_prefetch(cpu, next);
    if (context && cpu->owner == context && rule_saves_at_switch(cpu) && (error = evict(cpu)))
        return error;
    if (UNLIKELY(error = host_switch(cpu, next)))
        return error;
    if (LIKELY(context)) {
        rule_after_slice(cpu, context);
        context->writable = false;
    }
    cpu->current = NULL;
    return 0;
}

static int begin_slice(struct core_cpu *cpu, struct core_context *context)
{
    cpu->current = context;
    cpu->outcome = SLICE_UNUSED;
    COUNT(cpu, context, slices);
    if (cpu->owner == context) {
        cpu->outcome = SLICE_OWNER_HIT;
        COUNT(cpu, context, owner_hits);
    }
    return UNLIKELY(cpu->borrow) ? 0 : prepare(cpu, context);
}

static int switch_to(struct core_cpu *cpu, struct core_context *next)
{
    int error;

    if (shortcut_applies(cpu, next))
        return shortcut_switch(cpu, next);
    if (UNLIKELY(next == cpu->current))
        return next && !cpu->borrow ? enter(cpu) : 0;
    if (UNLIKELY(!next))
        return end_slice(cpu, NULL);
    if (UNLIKELY(next->checked_on != cpu) && (error = check_arrival(cpu, next)))
        return error;
    return UNLIKELY(error = end_slice(cpu, next)) ? error : begin_slice(cpu, next);
}

static int trap(struct core_cpu *cpu)
{
    struct core_context *context = cpu->current;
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
    if ((cpu->owner != context && (error = load(cpu, context))) || (error = admit(cpu, context)))
        return error;
    COUNT(cpu, context, traps);
    return 0;
}

/* Aligned, so that its speed does not depend on where the linker puts it. */
__attribute__((flatten, aligned(CACHE_LINE))) int vfpu_cpu_switch(struct vfpu_cpu *cpu,
                                                                  struct vfpu_context *next)
{
    return LOCKED(cpu_of(cpu), switch_to(cpu_of(cpu), context_of(next)));
}

int vfpu_cpu_enter(struct vfpu_cpu *vfpu)
{
    struct core_cpu *cpu = cpu_of(vfpu);

    if (UNLIKELY(!cpu->ready))
        return LOCKED(cpu, enter(cpu));
    cpu->current->writable = false;
    return 0;
}

int vfpu_cpu_exit(struct vfpu_cpu *vfpu)
{
    struct core_cpu *cpu = cpu_of(vfpu);

    return rule_saves_at_exit(cpu) ? LOCKED(cpu, cpu->owner ? evict(cpu) : 0) : 0;
}

int vfpu_cpu_trap(struct vfpu_cpu *cpu)
{
    return LOCKED(cpu_of(cpu), trap(cpu_of(cpu)));
}

int vfpu_cpu_flush(struct vfpu_cpu *cpu)
{
    return vfpu_cpu_switch(cpu, NULL) ?: LOCKED(cpu_of(cpu), vacate(cpu_of(cpu)));
}
