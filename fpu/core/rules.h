/* SPDX-License-Identifier: MIT */
/* The policies: every decision on when state moves. docs/policies.md gives the same in words. */
#ifndef FPU_CORE_RULES_H
#define FPU_CORE_RULES_H

#include "state.h"

/* The owner is saved at these moments, and otherwise only when its registers are needed. */
static inline bool rule_saves_at_exit(const struct core_cpu *cpu)
{
    return cpu->policy.save == VFPU_SAVE_EXIT;
}

static inline bool rule_saves_at_switch(const struct core_cpu *cpu)
{
    return cpu->policy.save != VFPU_SAVE_DEMAND;
}

/* Only the owner may use the registers. Any other context traps at its first FPU instruction. */
static inline bool rule_closes_gate(const struct core_cpu *cpu, const struct core_context *context)
{
    return cpu->owner != context || context->ts;
}

/* The counter: each restore adds 1, up to the period, and a slice with no use clears it. */
static inline void rule_after_restore(const struct core_cpu *cpu, struct core_context *context)
{
    if (UNLIKELY(++context->counter >= cpu->policy.period))
        context->counter = 0;
}

static inline void rule_after_slice(struct core_cpu *cpu, struct core_context *context)
{
    if (cpu->outcome == SLICE_UNUSED)
        context->counter = 0;
    if (UNLIKELY(cpu->policy.restore == VFPU_RESTORE_COST))
        vfpu__cost_observe(&cpu->model, &context->history, cpu->outcome);
}

static inline bool rule_expects_use(const struct core_cpu *cpu, const struct core_context *context)
{
    return cpu->policy.restore == VFPU_RESTORE_EAGER ||
           (cpu->policy.restore != VFPU_RESTORE_TRAP && context->counter > cpu->policy.threshold);
}

/* Whether to restore a context that is not the owner on its way in, and not wait for its trap. */
static inline bool rule_preloads(struct core_cpu *cpu, struct core_context *context)
{
    /* A closed gate does not stop speculation from reading the registers (CVE-2018-3665). */
    if (holds_another_domain(cpu, context->domain) || context->pinned)
        return true;
    if (UNLIKELY(cpu->policy.restore == VFPU_RESTORE_COST))
        return vfpu__cost_preloads(&cpu->model, &context->history);
    return rule_expects_use(cpu, context);
}

#endif
