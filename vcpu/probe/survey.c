#include "vcpu/probe/survey.h"

#include <cpuid.h>

#include "vcpu/kvm/cpuid_fault.h"
#include "vcpu/kvm/ring0.h"
#include "vcpu/library.h"

static const struct gate no_gate = {.kind = GATE_NONE};

/* State that a host may let guests reach though it was not offered. */
static const struct extra {
    uint64_t components;
    const char *name;
    const uint8_t *swap;
    uint32_t mark; /* a harmless value that is not the initial one */
} extras[] = {
    {VFPU_FEATURE_AVX, "AVX", sample_swap_avx, 1},
    {VFPU_FEATURES_AVX512, "AVX-512", sample_swap_avx512, 1},
    {VFPU_FEATURE_PKRU, "PKRU", sample_swap_pkru, 4},
    {VFPU_FEATURE_TILECFG, "AMX", sample_swap_tile_config, 1},
};

static bool start(struct probe *probe, struct failure *failure)
{
    return probe_start(probe, "eager", &no_gate, false, failure);
}

/* A context that is preempted before it starts has nothing queued. */
static bool try_readiness(struct probe *probe, struct host *host, struct failure *failure)
{
    struct event event;

    vcpu_mark_kick(&probe->vcpu);
    if (!probe_load(probe, 0, sample_identify, 0, failure) ||
        !vcpu_run(&probe->vcpu, &event, failure))
        return false;
    host->tells_readiness = probe->vcpu.run->ready_for_interrupt_injection;
    return true;
}

/*
 * Every host can take the port route, so the first call comes that way. Hardware brings it to the
 * `out` in ring 0, and leaves the instruction for KVM to finish later.
 */
static bool choose_route(struct probe *probe, struct host *host, struct failure *failure)
{
    const struct kvm_sync_regs *sync = &probe->vcpu.run->s.regs;

    host->steps_past_out = sync->regs.rip == RING0_BASE + STUB_PORT_CALL_END;
    if (host->steps_past_out || sync->sregs.cs.dpl != 0)
        return true;
    host->route = ROUTE_RING0;
    ring0_open_ports(probe->vm, probe->vcpu.index, PORTS_NONE);
    return ring0_set_call_entry(probe->vm, probe->vcpu.fd, failure);
}

/* Sets `*shown` to the vector components that a guest's CPUID speaks of. */
static bool identify(struct probe *probe, struct host *host, uint64_t *shown,
                     struct failure *failure)
{
    const struct kvm_regs *regs = &probe->contexts[0].regs;
    struct event event;

    if (!probe_run(probe, 0, sample_identify, 0, &event, failure) || !probe_ran(&event, failure))
        return false;
    host->xcr0 = regs->r8;
    *shown = regs->r9 & bit_AVX ? VFPU_FEATURE_AVX : 0;
    if (x86_cpuid(LEAF_VENDOR, 0).eax >= LEAF_MORE_FEATURES && (regs->r10 & bit_AVX512F))
        *shown |= VFPU_FEATURES_AVX512;
    return true;
}

/* Only where a guest's CPUID is intercepted already, and gives the same answers either way. */
static bool try_cpuid_faulting(struct probe *probe, struct host *host, struct failure *failure)
{
    const struct kvm_regs before = probe->contexts[0].regs, *after = &probe->contexts[0].regs;
    struct event event;

    if (host->route != ROUTE_PORT ||
        (before.r9 == x86_cpuid(LEAF_FEATURES, 0).ecx &&
         before.r10 == x86_cpuid(LEAF_MORE_FEATURES, 0).ebx) ||
        !cpuid_fault_begin())
        return true;

    bool ok = probe_run(probe, 0, sample_identify, 0, &event, failure);

    cpuid_fault_end();
    host->faults_cpuid =
        ok && event.reason == EXIT_SYSCALL && after->r9 == before.r9 && after->r10 == before.r10;
    return ok;
}

/* This is also the first run by the chosen route. */
static bool look_for_hidden_gp(struct probe *probe, struct host *host, struct failure *failure)
{
    struct event event;

    if (!probe_run(probe, 0, sample_misaligned, 0, &event, failure))
        return false;
    host->hides_gp = event.reason == EXIT_FAULT && event.vector == VECTOR_UD;
    return true;
}

static bool add_if_usable(struct probe *probe, struct host *host, uint64_t components,
                          const uint8_t *sample, struct failure *failure)
{
    struct event event;

    if ((host->state & components) || !(xgetbv(XCR_ENABLED) & components))
        return true;
    if (!probe_run(probe, 0, sample, 0, &event, failure))
        return false;
    host->state |= event.reason == EXIT_SYSCALL ? components : 0;
    return true;
}

/* XCR0 is not the whole truth: PKRU works without it, and AMX's tiles need a permission besides. */
static bool find_state(struct probe *probe, struct host *host, struct failure *failure)
{
    host->state = host->xcr0 & ~VFPU_FEATURE_TILEDATA;
    for (size_t i = 0; i < COUNT_OF(extras); i++)
        if (!add_if_usable(probe, host, extras[i].components, extras[i].swap, failure))
            return false;
    return !(host->state & VFPU_FEATURE_TILECFG) ||
           add_if_usable(probe, host, VFPU_FEATURE_TILEDATA, sample_use_tiles, failure);
}

static bool check_features(struct host *host, uint64_t shown, struct failure *failure)
{
    enum features real = features_in(host->state | shown);

    if (host->narrowed && real > host->features)
        return fail(failure,
                    "--features %s: this host's KVM does not enforce it, and gives guests %s "
                    "whatever it is told; leave the option out",
                    feature_names[host->features], feature_names[real]);
    if (host->offered & ~host->state)
        return fail(failure, "this host's KVM accepts the XCR0 %#lx, and gives guests only %#lx",
                    host->offered, host->xcr0);
    host->features = features_in(host->state);
    return true;
}

static bool swap(struct probe *probe, unsigned context, const struct extra *extra, uint64_t *value,
                 struct failure *failure)
{
    struct event event;
    bool ok = probe_run(probe, context, extra->swap, *value, &event, failure) &&
              probe_ran(&event, failure);

    *value = probe->contexts[context].regs.rax;
    return ok;
}

/* One context leaves a mark. The other must not see it, and the first must find it again. */
static bool prove_moved(struct probe *probe, const struct host *host, const struct extra *extra,
                        struct failure *failure)
{
    uint64_t first = extra->mark, other = 0, again = 0;
    /* With no tiles to go with it, no program can depend on their configuration. */
    bool may_be_lost =
        extra->components == VFPU_FEATURE_TILECFG && !(host->state & VFPU_FEATURE_TILEDATA);

    if (!swap(probe, 0, extra, &first, failure) || !swap(probe, 1, extra, &other, failure) ||
        !swap(probe, 0, extra, &again, failure))
        return false;
    return (other != extra->mark && (again == extra->mark || may_be_lost)) ||
           fail(failure,
                "this host's KVM lets guests use %s, but does not save and restore it, so guests "
                "would corrupt each other; run under tools/in-qemu",
                extra->name);
}

static bool prove_extras(struct probe *probe, const struct host *host, struct failure *failure)
{
    struct vfpu_layout layout;

    /* PKRU is listed from the start. */
    if (host->state & ~(host->offered | VFPU_FEATURE_PKRU)) {
        host_list_state(host);
        if (!probe_renew_vcpu(probe, failure))
            return false;
    }
    if (!library_ok(vfpu_layout_host(&layout), "lay out", failure) ||
        !library_ok(vfpu_layout_select(&layout, VFPU_FORM_STANDARD, host->state), "lay out",
                    failure) ||
        !start(probe, failure))
        return false;

    size_t room = min_u64(vfpu_kvm_area_size(&probe->vcpu.kvm), STATE_SIZE_MAX);

    if (vfpu_layout_size(&layout) > room)
        return fail(failure,
                    "this host's KVM lets guests use %zu bytes of FPU state, and %zu can be saved",
                    vfpu_layout_size(&layout), room);
    for (size_t i = 0; i < COUNT_OF(extras); i++)
        if ((extras[i].components & host->state & ~host->offered) &&
            !prove_moved(probe, host, &extras[i], failure))
            return false;
    return true;
}

bool survey_host(struct probe *probe, struct host *host, struct failure *failure)
{
    uint64_t shown;

    return start(probe, failure) && try_readiness(probe, host, failure) &&
           identify(probe, host, &shown, failure) && choose_route(probe, host, failure) &&
           try_cpuid_faulting(probe, host, failure) && look_for_hidden_gp(probe, host, failure) &&
           find_state(probe, host, failure) && check_features(host, shown, failure) &&
           (host->state == host->offered || prove_extras(probe, host, failure));
}
