/* SPDX-License-Identifier: MIT */
/* Ownership of one vCPU's registers. Only that vCPU's thread takes these steps. */
#ifndef FPU_CORE_OWNER_H
#define FPU_CORE_OWNER_H

#include "host.h"
#include "state.h"

/* Loads a context's save area over whatever the registers hold. */
static inline int restore_area(struct core_cpu *cpu, struct core_context *context)
{
    int error = cpu->backend.restore(cpu->arg, context->area);

    cpu->residue = UNLIKELY(error) ? RESIDUE_UNKNOWN : context->domain;
    return error;
}

static inline void own(struct core_cpu *cpu, struct core_context *context)
{
    cpu->owner = context;
    /* Relaxed: the next holder learns of this through the embedder's scheduler. */
    SHARED_STORE(&context->home, cpu, RELAXED);
}

/* Makes the registers ownerless. What was not saved is lost. */
static inline void disown(struct core_cpu *cpu)
{
    struct core_context *owner = cpu->owner;

    cpu->owner = NULL;
    if (owner == cpu->current)
        cpu->ready = false;
    /* Release: whoever sees NULL sees the saved area, and may free the context at once. */
    SHARED_STORE(&owner->home, NULL, RELEASE);
}

static inline int save_owner(struct core_cpu *cpu)
{
    int error = host_claim(cpu);

    if (UNLIKELY(error))
        return error;
    host_lift_borrows(cpu);
    error = cpu->backend.save(cpu->arg, cpu->owner->area);
    host_lower_borrows(cpu);
    return error;
}

/* Saves the owner, and makes the registers ownerless. On failure it is still the owner. */
static inline int evict(struct core_cpu *cpu)
{
    int error = save_owner(cpu);

    if (UNLIKELY(error))
        return error;
    COUNT(cpu, cpu->owner, saves);
    disown(cpu);
    return 0;
}

/* Leaves the registers with no owner, and within the back end's reach. */
static inline int vacate(struct core_cpu *cpu)
{
    return cpu->owner ? evict(cpu) : host_claim(cpu);
}

#endif
