/* SPDX-License-Identifier: MIT */
/*
 * Getting at a context's state from outside its slice, and from other vCPUs.
 *
 * Only a vCPU's own thread touches its registers and its `owner`, so the local path needs no lock.
 * Another thread leaves a request in the context and kicks. The request needs no ordering of its
 * own: it carries no data, and the kick delivers it.
 */
#include "freestanding.h"

#include "../image/bytes.h"
#include "state.h"

static void set_request(struct context *context, enum request request)
{
    SHARED_STORE(&context->request, (uint8_t)request, RELAXED);
}

static enum request request_of(struct context *context)
{
    return SHARED_LOAD(&context->request, RELAXED);
}

static int serve(struct cpu *cpu)
{
    enum request request = cpu->owner ? request_of(cpu->owner) : REQUEST_NONE;
    int error = 0;

    if (request == REQUEST_DROP)
        disown(cpu);
    else if (request == REQUEST_SAVE && (error = evict(cpu)))
        set_request(cpu->owner, REQUEST_FAILED);
    return error;
}

int vfpu_cpu_poll(struct vfpu_cpu *vfpu)
{
    struct cpu *cpu = cpu_of(vfpu);

    if (!MANY_CPUS)
        return 0;
    return lock(cpu) ? unlock(cpu, serve(cpu)) : VFPU_EBUSY;
}

int vfpu__recall(struct cpu *cpu, struct context *context, struct cpu *home, enum request request)
{
    int error = 0;

    if (!MANY_CPUS || !home->backend.kick)
        return VFPU_ESTATE;
    set_request(context, request);
    home->backend.kick(home->arg);
    while (!error && home_of(context)) {
        /* `home` may be waiting for our owner. If that save fails, its waiter gets the error. */
        if (cpu)
            (void)serve(cpu);
        if (request_of(context) == REQUEST_FAILED)
            error = VFPU_EBACKEND;
        else if (home->backend.relax)
            home->backend.relax(home->arg);
    }
    set_request(context, REQUEST_NONE);
    if (!error && request == REQUEST_SAVE) {
        context->counts.remote_flushes++;
        if (cpu)
            cpu->counts.remote_flushes++;
    }
    return error;
}

static int read_context(struct cpu *cpu, struct context *context)
{
    struct cpu *home = home_of(context);
    bool current = cpu && cpu->current == context;
    int error;

    if (current && (error = move_ungated(cpu, context, NULL)))
        return error;
    if (!home)
        return 0;
    if (home != cpu)
        return vfpu__recall(cpu, context, home, REQUEST_SAVE);
    if (!current)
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

static int write_context(struct cpu *cpu, struct context *context)
{
    struct cpu *home = home_of(context);
    bool current = cpu && cpu->current == context;
    int error;

    if (home && (home != cpu || !current))
        return VFPU_ESTATE;
    if (!current)
        return 0;
    if (!home)
        return move_ungated(cpu, NULL, context);
    if ((error = claim(cpu)) || (error = move_ungated(cpu, NULL, context)))
        return error;
    vfpu__borrow_lift(cpu);
    error = cpu->backend.restore(cpu->arg, context->area);
    vfpu__borrow_lower(cpu);
    if (error) {
        cpu->residue = RESIDUE_UNKNOWN;
        disown(cpu);
        return error;
    }
    COUNT(cpu, context, writes);
    return 0;
}

static int end_context(struct cpu *cpu, struct context *context)
{
    bool current = cpu && cpu->current == context;
    int error;

    if (current && cpu->borrow)
        return VFPU_ESTATE;
    /* The vCPU becomes idle, so the borrows that it began when it was last idle go on. */
    if (current && cpu->idle_borrow && (error = vfpu__borrow_before_switch(cpu, NULL)))
        return error;

    struct cpu *home = home_of(context);

    if (home && home == cpu)
        disown(cpu);
    else if (home && (error = vfpu__recall(cpu, context, home, REQUEST_DROP)))
        return error;
    if (current) {
        if (cpu->idle_borrow)
            vfpu__borrow_switch(cpu, NULL);
        cpu->current = NULL;
        cpu->ready = false;
    }
    return 0;
}

static int clone_context(struct cpu *cpu, struct context *child, struct context *parent,
                         size_t size)
{
    int error = child == parent || child->counts.slices ? VFPU_ESTATE : read_context(cpu, parent);

    if (error)
        return error;
    vfpu__bytes_copy(child->area, parent->area, size);
    child->pinned = parent->pinned;
    child->ts = parent->ts;
    child->xcr0 = parent->xcr0;
    vfpu__cost_inherit(&child->history, &parent->history);
    return 0;
}

static int reset_context(struct cpu *cpu, struct context *context, const void *initial, size_t size,
                         uint32_t domain)
{
    struct cpu *home = home_of(context);
    bool current = cpu && cpu->current == context;
    int error;

    if (context->borrowing || (current && cpu->borrow))
        return VFPU_ESTATE;
    if (home && home != cpu && (error = vfpu__recall(cpu, context, home, REQUEST_DROP)))
        return error;
    if (home && home == cpu && !current)
        disown(cpu);
    vfpu__bytes_copy(context->area, initial, size);
    context->history = (struct cost_history){0};
    context->domain = domain;
    context->xcr0 = context->counter = 0;
    context->pinned = context->ts = false;
    if (!current)
        return 0;
    cpu->ready = false;
    /* What the slice has shown so far is true of the old program alone. */
    cpu->outcome = home == cpu ? SLICE_OWNER_HIT : SLICE_UNUSED;
    if ((error = write_context(cpu, context)))
        return error;
    if (home == cpu)
        cpu->residue = domain;
    return 0;
}

static int with_lock(int (*step)(struct cpu *, struct context *), struct vfpu_cpu *vfpu,
                     struct vfpu_context *context)
{
    struct cpu *cpu = cpu_of(vfpu);

    if (!cpu)
        return step(NULL, context_of(context));
    return lock(cpu) ? unlock(cpu, step(cpu, context_of(context))) : VFPU_EBUSY;
}

int vfpu_context_read(struct vfpu_cpu *cpu, struct vfpu_context *context)
{
    return with_lock(read_context, cpu, context);
}

int vfpu_context_write(struct vfpu_cpu *cpu, struct vfpu_context *context)
{
    return with_lock(write_context, cpu, context);
}

int vfpu_context_end(struct vfpu_cpu *cpu, struct vfpu_context *context)
{
    return with_lock(end_context, cpu, context);
}

int vfpu_context_clone(struct vfpu_cpu *vfpu, struct vfpu_context *child,
                       struct vfpu_context *parent, size_t size)
{
    struct cpu *cpu = cpu_of(vfpu);

    if (cpu && !lock(cpu))
        return VFPU_EBUSY;

    int error = clone_context(cpu, context_of(child), context_of(parent), size);

    return cpu ? unlock(cpu, error) : error;
}

int vfpu_context_reset(struct vfpu_cpu *vfpu, struct vfpu_context *context, const void *initial,
                       size_t size, uint32_t domain)
{
    struct cpu *cpu = cpu_of(vfpu);

    if (cpu && !lock(cpu))
        return VFPU_EBUSY;

    int error = reset_context(cpu, context_of(context), initial, size, domain);

    return cpu ? unlock(cpu, error) : error;
}

struct vfpu_cpu *vfpu_context_home(const struct vfpu_context *context)
{
    /* Relaxed: a hint, which may be out of date by the time that it is used. */
    return (struct vfpu_cpu *)SHARED_LOAD(&((struct context *)context)->home, RELAXED);
}
