/* SPDX-License-Identifier: MIT */
/*
 * What switch.c comes to when one plain context follows another under an eager policy. It adds no
 * rule, and a test holds it to the general path. With it such a switch takes 1.07 times a bare save
 * and restore on Emerald Rapids, and without it 1.11.
 */
#ifndef FPU_CORE_SHORTCUT_H
#define FPU_CORE_SHORTCUT_H

#include "owner.h"
#include "rules.h"

static inline bool shortcut_suits(const struct core_cpu *cpu)
{
    return rule_saves_at_switch(cpu) && cpu->policy.restore == VFPU_RESTORE_EAGER && !cpu->bulky;
}

/* A vCPU that is ready has no borrow, and with an open gate its current context is the owner. */
static inline bool shortcut_applies(const struct core_cpu *cpu, struct core_context *next)
{
    return cpu->shortcut && LIKELY(next) && LIKELY(cpu->ready) && LIKELY(next->checked_on == cpu) &&
           !UNLIKELY(cpu->gate_closed | cpu->xcr0 | next->xcr0 | next->borrowing | next->ts) &&
           !UNLIKELY(home_of(next));
}

static inline int shortcut_switch(struct core_cpu *cpu, struct core_context *next)
{
    struct core_context *context = cpu->current;
    int error = cpu->backend.save(cpu->arg, context->area);

    if (UNLIKELY(error))
        return error;
    COUNT(cpu, context, saves);
    context->writable = next->writable = false;
    disown(cpu);
    host_move_pkru(cpu, context, next);
    cpu->current = next;
    cpu->outcome = SLICE_PRELOADED;
    COUNT(cpu, next, slices);
    if (UNLIKELY(error = restore_area(cpu, next)))
        return error;
    own(cpu, next);
    rule_after_restore(cpu, next);
    COUNT(cpu, next, restores);
    COUNT(cpu, next, preloads);
    cpu->ready = true;
    return 0;
}

#endif
