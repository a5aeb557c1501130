/* SPDX-License-Identifier: MIT */
/*
 * Borrows form a chain from the innermost outwards. The registers hold the innermost full borrow's
 * values, or else the owner's or nobody's, with the light borrows inside that laid on top.
 */
#include "freestanding.h"

#include <vfpu/borrow.h>

#include "check.h"
#include "owner.h"

#define LIGHT_REGISTERS 0xffffU

struct __attribute__((may_alias)) borrow {
    struct stash beneath;
    struct stash own;   /* while it is lifted */
    unsigned registers; /* 0 in a full borrow */
    struct borrow *outer;
    void *area;
};

_Static_assert(sizeof(struct borrow) <= sizeof(struct vfpu_borrow), "the ABI fixes this size");

static struct borrow *innermost_full(struct borrow *borrow)
{
    while (borrow && borrow->registers)
        borrow = borrow->outer;
    return borrow;
}

void vfpu__borrow_lift(struct core_cpu *cpu)
{
    const struct vfpu__host *host = cpu->backend.host;

    for (struct borrow *light = cpu->borrow; light && light->registers; light = light->outer) {
        host->stash(cpu->arg, light->registers, &light->own);
        host->unstash(cpu->arg, light->registers, &light->beneath, true);
    }
}

/* What lies beneath may have changed since the lift, so it is stashed afresh, outermost first. */
void vfpu__borrow_lower(struct core_cpu *cpu)
{
    const struct vfpu__host *host = cpu->backend.host;

    for (struct borrow *done = innermost_full(cpu->borrow); done != cpu->borrow;) {
        struct borrow *light = cpu->borrow;

        while (light->outer != done)
            light = light->outer;
        host->stash(cpu->arg, light->registers, &light->beneath);
        host->unstash(cpu->arg, light->registers, &light->own, false);
        done = light;
    }
}

static bool can_suspend(struct core_cpu *cpu)
{
    struct borrow *full = innermost_full(cpu->borrow);

    return !full || full->area;
}

static void suspend(struct core_cpu *cpu)
{
    struct borrow *full = innermost_full(cpu->borrow);

    vfpu__borrow_lift(cpu);
    if (full)
        cpu->backend.host->spill(cpu->arg, full->area);
}

static void resume(struct core_cpu *cpu)
{
    struct borrow *full = innermost_full(cpu->borrow);

    if (full) {
        cpu->backend.host->reload(cpu->arg, full->area);
        cpu->residue = RESIDUE_BORROWED;
    }
    vfpu__borrow_lower(cpu);
}

static struct borrow **shelf_of(struct core_cpu *cpu, struct core_context *context)
{
    return context ? &context->borrow : &cpu->idle_borrow;
}

int vfpu__borrow_before_switch(struct core_cpu *cpu, struct core_context *next)
{
    int error = can_suspend(cpu) ? host_claim(cpu) : VFPU_EBUSY;

    if (!error && cpu->owner && innermost_full(*shelf_of(cpu, next)))
        error = evict(cpu);
    return error;
}

void vfpu__borrow_switch(struct core_cpu *cpu, struct core_context *next)
{
    suspend(cpu);
    *shelf_of(cpu, cpu->current) = cpu->borrow;
    if (cpu->current)
        cpu->current->borrowing = cpu->borrow != NULL;
    cpu->borrow = *shelf_of(cpu, next);
    *shelf_of(cpu, next) = NULL;
    if (next)
        next->borrowing = false;
    resume(cpu);
}

static void push(struct core_cpu *cpu, struct borrow *borrow, void *area, unsigned registers)
{
    borrow->outer = cpu->borrow;
    borrow->area = area;
    borrow->registers = registers;
    cpu->borrow = borrow;
    cpu->ready = false;
}

static void pop(struct core_cpu *cpu)
{
    struct borrow *borrow = cpu->borrow;

    cpu->borrow = borrow->outer;
    if (borrow->registers)
        cpu->backend.host->unstash(cpu->arg, borrow->registers, &borrow->beneath, true);
    else if (cpu->borrow)
        resume(cpu);
}

static int begin_full(struct core_cpu *cpu, struct borrow *borrow, void *area)
{
    int error = can_suspend(cpu) ? vacate(cpu) : VFPU_EBUSY;

    if (error)
        return error;
    if (cpu->borrow)
        suspend(cpu);
    cpu->backend.host->reset_controls(cpu->arg);
    cpu->residue = RESIDUE_BORROWED;
    push(cpu, borrow, area, 0);
    return 0;
}

static int begin_light(struct core_cpu *cpu, struct borrow *borrow, unsigned registers)
{
    int error = host_claim(cpu);

    if (error)
        return error;
    cpu->backend.host->stash(cpu->arg, registers, &borrow->beneath);
    push(cpu, borrow, NULL, registers);
    return 0;
}

static int end(struct core_cpu *cpu, const struct borrow *borrow)
{
    if (!borrow || cpu->borrow != borrow)
        return VFPU_ESTATE;
    pop(cpu);
    return 0;
}

static int unwind(struct core_cpu *cpu, const struct borrow *mark)
{
    for (struct borrow *borrow = cpu->borrow; borrow != mark; borrow = borrow->outer)
        if (!borrow)
            return VFPU_ESTATE;
    while (cpu->borrow != mark)
        pop(cpu);
    return 0;
}

int vfpu_borrow_begin(struct vfpu_cpu *vfpu, struct vfpu_borrow *borrow, void *area)
{
    struct core_cpu *cpu = cpu_of(vfpu);

    if (!cpu->backend.host)
        return check_set_up(cpu) ?: VFPU_EUNSUPPORTED;
    if ((uintptr_t)area % CACHE_LINE)
        return VFPU_EALIGN;
    return LOCKED(cpu, begin_full(cpu, (struct borrow *)borrow, area));
}

int vfpu_borrow_light(struct vfpu_cpu *vfpu, struct vfpu_borrow *borrow, unsigned registers)
{
    struct core_cpu *cpu = cpu_of(vfpu);
    unsigned but_first = registers & (registers - 1);

    if (!registers || registers > LIGHT_REGISTERS || (but_first & (but_first - 1)))
        return VFPU_EINVAL;
    if (!cpu->backend.host)
        return check_set_up(cpu) ?: VFPU_EUNSUPPORTED;
    return LOCKED(cpu, begin_light(cpu, (struct borrow *)borrow, registers));
}

int vfpu_borrow_end(struct vfpu_cpu *cpu, struct vfpu_borrow *borrow)
{
    return LOCKED(cpu_of(cpu), end(cpu_of(cpu), (struct borrow *)borrow));
}

struct vfpu_borrow *vfpu_borrow_mark(const struct vfpu_cpu *cpu)
{
    return (struct vfpu_borrow *)((const struct core_cpu *)cpu)->borrow;
}

int vfpu_borrow_unwind(struct vfpu_cpu *cpu, struct vfpu_borrow *mark)
{
    return LOCKED(cpu_of(cpu), unwind(cpu_of(cpu), (struct borrow *)mark));
}
