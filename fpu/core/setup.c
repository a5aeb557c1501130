/* SPDX-License-Identifier: MIT */
/* Setting up vCPUs and contexts, and reading their counts. */
#include "freestanding.h"

#include "count_of.h"
#include "state.h"

static bool policy_is_valid(const struct vfpu_policy *policy)
{
    for (size_t i = 0; i < COUNT_OF(policy->reserved); i++)
        if (policy->reserved[i])
            return false;
    return (unsigned)policy->save <= VFPU_SAVE_DEMAND &&
           (unsigned)policy->restore <= VFPU_RESTORE_COST && policy->threshold <= UINT8_MAX &&
           policy->period >= 1 && policy->period <= UINT8_MAX + 1 &&
           policy->trap_cost <= VFPU_COST_MAX && policy->save_cost <= VFPU_COST_MAX &&
           policy->restore_cost <= VFPU_COST_MAX;
}

static bool backend_is_valid(const struct vfpu_backend *backend)
{
    for (size_t i = 0; i < COUNT_OF(backend->reserved); i++)
        if (backend->reserved[i])
            return false;
    return backend->save && backend->restore;
}

static enum shortcut shortcut_for(const struct vfpu_policy *policy, const struct vfpu__host *host)
{
    if (host && (host->ungated || host->prefetch_bytes))
        return SHORTCUT_NONE;
    if (policy->save == VFPU_SAVE_DEMAND)
        return SHORTCUT_LAZY;
    return policy->restore == VFPU_RESTORE_EAGER ? SHORTCUT_EAGER : SHORTCUT_NONE;
}

int vfpu_cpu_init(struct vfpu_cpu *vfpu, const struct vfpu_policy *policy,
                  const struct vfpu_backend *backend, void *arg)
{
    struct cpu *cpu = cpu_of(vfpu);

    if (!policy_is_valid(policy) || !backend_is_valid(backend))
        return VFPU_EINVAL;
    if (vfpu_policy_traps(policy) && !backend->gate)
        return VFPU_ENOGATE;
    *cpu =
        (struct cpu){.residue = RESIDUE_NONE, .arg = arg, .policy = *policy, .backend = *backend};
    if (backend->host)
        cpu->residue = RESIDUE_BORROWED; /* whatever the host last did with its registers */
    cpu->pkru = backend->host && backend->host->pkru;
    cpu->shortcut = shortcut_for(policy, backend->host);
    vfpu__cost_init(&cpu->model, policy);
    return 0;
}

void vfpu_context_init(struct vfpu_context *context, void *area, uint32_t domain)
{
    *context_of(context) = (struct context){.area = area, .domain = domain};
}

/* Has the next vfpu_cpu_enter() look at the context again. */
static void reconsider(struct cpu *cpu, struct context *context)
{
    COMPILER_BARRIER();
    if (cpu && cpu->current == context)
        cpu->ready = false;
}

void vfpu_context_pin(struct vfpu_cpu *cpu, struct vfpu_context *context)
{
    context_of(context)->pinned = true;
    reconsider(cpu_of(cpu), context_of(context));
}

int vfpu_context_set_ts(struct vfpu_cpu *cpu, struct vfpu_context *context, bool ts)
{
    if (ts && !cpu_of(cpu)->backend.gate)
        return VFPU_ENOGATE;
    context_of(context)->ts = ts;
    reconsider(cpu_of(cpu), context_of(context));
    return 0;
}

/* The values for which XSETBV raises no #GP. */
static bool xcr0_is_valid(uint64_t xcr0, uint64_t allowed)
{
    static const struct {
        uint64_t any, needs;
    } rules[] = {
        {VFPU_FEATURE_AVX, VFPU_FEATURE_SSE},
        {FEATURES_MPX, FEATURES_MPX},
        {VFPU_FEATURES_AVX512, VFPU_FEATURES_AVX512 | VFPU_FEATURE_AVX},
        {VFPU_FEATURES_AMX, VFPU_FEATURES_AMX},
    };

    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if ((xcr0 & rules[i].any) && (xcr0 & rules[i].needs) != rules[i].needs)
            return false;
    return (xcr0 & VFPU_FEATURE_X87) && !(xcr0 & ~allowed);
}

int vfpu_context_set_xcr0(struct vfpu_cpu *cpu, struct vfpu_context *context, uint64_t xcr0)
{
    const struct vfpu__host *host = cpu_of(cpu)->backend.host;

    if (!host || !host->set_xcr0)
        return VFPU_EUNSUPPORTED;
    if (!xcr0_is_valid(xcr0, host->xcr0_allowed))
        return VFPU_EINVAL;
    context_of(context)->xcr0 = (uint32_t)xcr0;
    reconsider(cpu_of(cpu), context_of(context));
    return 0;
}

static void export_counts(const struct counts *counts, struct vfpu_stats *stats)
{
    *stats = (struct vfpu_stats){
        .slices = counts->slices,
        .traps = counts->traps,
        .saves = counts->saves,
        .restores = counts->restores,
        .preloads = counts->preloads,
        .owner_hits = counts->owner_hits,
        .remote_flushes = counts->remote_flushes,
        .reads = counts->reads,
        .writes = counts->writes,
    };
}

void vfpu_cpu_stats(const struct vfpu_cpu *cpu, struct vfpu_stats *stats)
{
    export_counts(&((const struct cpu *)cpu)->counts, stats);
}

void vfpu_context_stats(const struct vfpu_context *context, struct vfpu_stats *stats)
{
    export_counts(&((const struct context *)context)->counts, stats);
}
