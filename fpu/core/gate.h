/* SPDX-License-Identifier: MIT */
/* The gate. It starts open, and the back end hears only of changes. */
#ifndef FPU_CORE_GATE_H
#define FPU_CORE_GATE_H

#include "state.h"

static inline int set_gate(struct core_cpu *cpu, bool closed)
{
    if (cpu->gate_closed == closed)
        return 0;

    int error = UNLIKELY(!cpu->backend.gate) ? VFPU_ENOGATE : cpu->backend.gate(cpu->arg, closed);

    if (UNLIKELY(error))
        return error;
    cpu->gate_closed = closed;
    return 0;
}

#endif
