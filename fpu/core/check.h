/* SPDX-License-Identifier: MIT */
/* The checks that turn an embedder's slip into an error. None runs in an ordinary switch. */
#ifndef FPU_CORE_CHECK_H
#define FPU_CORE_CHECK_H

#include "handoff.h"
#include "host.h"

static inline int check_set_up(const struct core_cpu *cpu)
{
    return cpu->stage == CPU_FREE || cpu->stage == CPU_IN_CALL ? 0 : VFPU_EUNINIT;
}

static inline int check_alive(const struct core_context *context)
{
    if (context->stage == CONTEXT_NEW || context->stage == CONTEXT_STARTED)
        return 0;
    return context->stage == CONTEXT_ENDED ? VFPU_EENDED : VFPU_EUNINIT;
}

/* Only a native back end can tell, and only it would crash on a bad area. `cpu` may be NULL. */
static inline int check_area(const struct core_cpu *cpu, const void *area, size_t size)
{
    if (!size)
        return VFPU_ESIZE;
    return cpu && cpu->backend.host ? cpu->backend.host->check(cpu->arg, area, size) : 0;
}

/* For a switch to a context that is new, has ended, or last ran on another vCPU. */
static inline int check_arrival(struct core_cpu *cpu, struct core_context *context)
{
    int error = check_alive(context);

    if (error || (context->stage == CONTEXT_NEW && (error = check_area(cpu, context->area, ~0UL))))
        return error;

    struct core_cpu *home = home_of(context);

    if (home && home != cpu && !can_recall_from(home))
        return VFPU_ESTATE;
    context->stage = CONTEXT_STARTED;
    context->checked_on = cpu;
    return 0;
}

#endif
