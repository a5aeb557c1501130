/* SPDX-License-Identifier: MIT */
#ifndef FPU_CORE_HANDOFF_H
#define FPU_CORE_HANDOFF_H

#include "state.h"

static inline bool can_recall_from(const struct core_cpu *home)
{
    return MANY_CPUS && home->backend.kick;
}

/* Waits until `home`, another vCPU, has given the context's state up. `cpu` may be NULL. */
int vfpu__recall(struct core_cpu *cpu, struct core_context *context, struct core_cpu *home,
                 enum request request);

#endif
