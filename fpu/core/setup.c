/* SPDX-License-Identifier: MIT */
/* Setting up a vCPU, and reading its statistics. */
#include "freestanding.h"

#include "count_of.h"
#include "host.h"
#include "shortcut.h"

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

int vfpu_cpu_init(struct vfpu_cpu *vfpu, const struct vfpu_policy *policy,
                  const struct vfpu_backend *backend, void *arg)
{
    struct core_cpu *cpu = cpu_of(vfpu);
    const struct vfpu__host *host = backend->host;
    int error;

    if (!policy_is_valid(policy) || !backend_is_valid(backend))
        return VFPU_EINVAL;
    if (vfpu_policy_traps(policy) && !backend->gate)
        return VFPU_ENOGATE;
    if (host && (error = host->check(arg, NULL, 0)))
        return error;
    *cpu = (struct core_cpu){
        /* A native back end's registers hold whatever the host last did with them. */
        .residue = host ? RESIDUE_BORROWED : RESIDUE_NONE,
        .arg = arg,
        .stage = CPU_FREE,
        .pkru = host && host->pkru,
        .bulky = host && (host->ungated || host->prefetch_bytes),
        .policy = *policy,
        .backend = *backend,
    };
    cpu->shortcut = shortcut_suits(cpu);
    vfpu__cost_init(&cpu->model, policy);
    return 0;
}

void vfpu_cpu_stats(const struct vfpu_cpu *cpu, struct vfpu_stats *stats)
{
    *stats = ((const struct core_cpu *)cpu)->stats;
}
