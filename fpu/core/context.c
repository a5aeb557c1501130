/* SPDX-License-Identifier: MIT */
/* Calls on one context. The calling thread's `cpu` may be NULL, and the state live on another. */
#include "freestanding.h"

#include "../image/bytes.h"
#include "../image/layout.h"
#include "check.h"
#include "handoff.h"
#include "owner.h"

#define LOCKED_IF_ANY(cpu, step) ((cpu) ? LOCKED(cpu_of(cpu), step) : (step))

static bool is_current(const struct core_cpu *cpu, const struct core_context *context)
{
    return cpu && cpu->current == context;
}

static int bring_up_to_date(struct core_cpu *cpu, struct core_context *context)
{
    struct core_cpu *home = home_of(context);
    int error;

    if (is_current(cpu, context) && (error = host_move_ungated(cpu, context, NULL)))
        return error;
    if (!home)
        return 0;
    if (home != cpu)
        return vfpu__recall(cpu, context, home, REQUEST_SAVE);
    if (!is_current(cpu, context))
        return evict(cpu);
    if ((error = save_owner(cpu)))
        return error;
    COUNT(cpu, context, reads);
    /*
     * In mid-slice the context stays the owner, so that looking does not disturb the policy. Not so
     * with a native back end: an interrupt's borrow would save over the caller's changes, and
     * XSAVEOPT would not notice them.
     */
    if (cpu->backend.host)
        disown(cpu);
    return 0;
}

static int read_context(struct core_cpu *cpu, struct core_context *context)
{
    int error = check_alive(context) ?: bring_up_to_date(cpu, context);

    if (!error)
        context->writable = true;
    return error;
}

/* Loads whatever part of the current context's save area is live on this vCPU. */
static int reload_current(struct core_cpu *cpu, struct core_context *context)
{
    int error;

    if (cpu->owner != context)
        return host_move_ungated(cpu, NULL, context);
    if ((error = host_claim(cpu)) || (error = host_move_ungated(cpu, NULL, context)))
        return error;
    host_lift_borrows(cpu);
    error = restore_area(cpu, context);
    host_lower_borrows(cpu);
    if (error)
        disown(cpu);
    else
        COUNT(cpu, context, writes);
    return error;
}

static int write_context(struct core_cpu *cpu, struct core_context *context)
{
    struct core_cpu *home = home_of(context);
    int error = check_alive(context);

    if (error)
        return error;
    if (home && (home != cpu || !is_current(cpu, context)))
        return VFPU_ESTATE;
    if (!context->writable)
        return VFPU_ESTALE;
    return is_current(cpu, context) ? reload_current(cpu, context) : 0;
}

static int drop(struct core_cpu *cpu, struct core_context *context)
{
    struct core_cpu *home = home_of(context);

    if (home && home != cpu)
        return vfpu__recall(cpu, context, home, REQUEST_DROP);
    if (home)
        disown(cpu);
    return 0;
}

static int end_context(struct core_cpu *cpu, struct core_context *context)
{
    bool current_here = is_current(cpu, context);
    int error;

    if (current_here && cpu->borrow)
        return VFPU_ESTATE;
    /* The vCPU becomes idle, so the borrows that it began when it was last idle go on. */
    if (current_here && cpu->idle_borrow && (error = vfpu__borrow_before_switch(cpu, NULL)))
        return error;
    if ((error = drop(cpu, context)))
        return error;
    if (current_here) {
        if (cpu->idle_borrow)
            vfpu__borrow_switch(cpu, NULL);
        cpu->current = NULL;
        cpu->ready = false;
    }
    context->stage = CONTEXT_ENDED;
    context->checked_on = NULL;
    return 0;
}

static int clone_context(struct core_cpu *cpu, struct core_context *child,
                         struct core_context *parent, size_t size)
{
    int error = check_alive(child);

    if (!error && (child == parent || child->stage != CONTEXT_NEW))
        error = VFPU_ESTATE;
    if (error || (error = read_context(cpu, parent)) ||
        (error = check_area(cpu, parent->area, size)))
        return error;
    vfpu__bytes_copy(child->area, parent->area, size);
    child->pinned = parent->pinned;
    child->ts = parent->ts;
    child->xcr0 = parent->xcr0;
    vfpu__cost_inherit(&child->history, &parent->history);
    return check_area(cpu, child->area, size);
}

static int reset_context(struct core_cpu *cpu, struct core_context *context, const void *initial,
                         size_t size, uint32_t domain)
{
    bool current_here = is_current(cpu, context);
    bool stays_owner = current_here && cpu->owner == context;
    int error = check_alive(context) ?: check_area(cpu, initial, size);

    if (!error && (context->borrowing || (current_here && cpu->borrow)))
        error = VFPU_ESTATE;
    if (error || (!stays_owner && (error = drop(cpu, context))))
        return error;
    vfpu__bytes_copy(context->area, initial, size);
    context->history = (struct cost_history){0};
    context->domain = domain;
    context->xcr0 = context->counter = 0;
    context->pinned = context->ts = false;
    if (!current_here)
        return 0;
    cpu->ready = false;
    /* What the slice has shown so far is true of the old program alone. */
    cpu->outcome = stays_owner ? SLICE_OWNER_HIT : SLICE_UNUSED;
    return reload_current(cpu, context);
}

void vfpu_context_init(struct vfpu_context *context, void *area, uint32_t domain)
{
    *context_of(context) = (struct core_context){
        .area = area, .domain = domain, .writable = true, .stage = CONTEXT_NEW};
}

int vfpu_context_read(struct vfpu_cpu *cpu, struct vfpu_context *context)
{
    return LOCKED_IF_ANY(cpu, read_context(cpu_of(cpu), context_of(context)));
}

int vfpu_context_write(struct vfpu_cpu *cpu, struct vfpu_context *context)
{
    return LOCKED_IF_ANY(cpu, write_context(cpu_of(cpu), context_of(context)));
}

int vfpu_context_end(struct vfpu_cpu *cpu, struct vfpu_context *context)
{
    return LOCKED_IF_ANY(cpu, end_context(cpu_of(cpu), context_of(context)));
}

int vfpu_context_clone(struct vfpu_cpu *cpu, struct vfpu_context *child,
                       struct vfpu_context *parent, size_t size)
{
    return LOCKED_IF_ANY(cpu,
                         clone_context(cpu_of(cpu), context_of(child), context_of(parent), size));
}

int vfpu_context_reset(struct vfpu_cpu *cpu, struct vfpu_context *context, const void *initial,
                       size_t size, uint32_t domain)
{
    return LOCKED_IF_ANY(cpu,
                         reset_context(cpu_of(cpu), context_of(context), initial, size, domain));
}

/* Has the next vfpu_cpu_enter() look at the context again. */
static void reconsider(struct core_cpu *cpu, const struct core_context *context)
{
    COMPILER_BARRIER();
    if (is_current(cpu, context))
        cpu->ready = false;
}

void vfpu_context_pin(struct vfpu_cpu *cpu, struct vfpu_context *context)
{
    context_of(context)->pinned = true;
    reconsider(cpu_of(cpu), context_of(context));
}

int vfpu_context_set_ts(struct vfpu_cpu *cpu, struct vfpu_context *context, bool ts)
{
    int error = check_set_up(cpu_of(cpu)) ?: check_alive(context_of(context));

    if (error)
        return error;
    if (ts && !cpu_of(cpu)->backend.gate)
        return VFPU_ENOGATE;
    context_of(context)->ts = ts;
    reconsider(cpu_of(cpu), context_of(context));
    return 0;
}

int vfpu_context_set_xcr0(struct vfpu_cpu *cpu, struct vfpu_context *context, uint64_t xcr0)
{
    const struct vfpu__host *host = cpu_of(cpu)->backend.host;
    int error = check_set_up(cpu_of(cpu)) ?: check_alive(context_of(context));

    if (error)
        return error;
    if (!host || !host->set_xcr0)
        return VFPU_EUNSUPPORTED;
    if (!vfpu__xcr0_is_valid(xcr0) || xcr0 & ~(uint64_t)host->xcr0_allowed)
        return VFPU_EINVAL;
    context_of(context)->xcr0 = (uint32_t)xcr0;
    reconsider(cpu_of(cpu), context_of(context));
    return 0;
}

struct vfpu_cpu *vfpu_context_home(const struct vfpu_context *context)
{
    /* Relaxed: a hint, which may be out of date by the time that it is used. */
    return (struct vfpu_cpu *)SHARED_LOAD(&((struct core_context *)context)->home, RELAXED);
}

void vfpu_context_stats(const struct vfpu_context *context, struct vfpu_stats *stats)
{
    *stats = ((const struct core_context *)context)->stats;
}
