#include "vcpu/gate/gate.h"

#include "vcpu/probe.h"

const char *const gate_names[] = {"auto", "ts", "patch", "none"};

static bool prove_ts(const struct host *host, struct gate *gate, struct failure *failure)
{
    struct vfpu_backend backend = {0};
    int error = vfpu_kvm_prove_gate(host->fd, &backend);

    if (error && error != VFPU_ENOGATE)
        return fail(failure, "cannot try the ts gate: %m");
    *gate = (struct gate){.kind = error ? GATE_NONE : GATE_TS, .set_ts = backend.gate};
    return true;
}

/* Two lazy contexts take turns. Each must trap once a turn, and then get on to its system call. */
static bool prove_patch(const struct host *host, struct gate *gate, struct failure *failure)
{
    const uint64_t turns = 4;
    struct probe probe;

    *gate = (struct gate){.kind = GATE_PATCH};

    bool ok = probe_create(&probe, host, gate, PROBE_CONTEXTS, failure) &&
              probe_start(&probe, "lazy", failure) && probe_take_turns(&probe, turns, failure);

    if (!ok || probe_exits(&probe, EXIT_FPU_TRAP) != turns ||
        probe_exits(&probe, EXIT_SYSCALL) != turns)
        gate->kind = GATE_NONE;
    probe_destroy(&probe);
    return ok;
}

bool gate_prove(const struct host *host, enum gate_kind kind, struct gate *gate,
                struct failure *failure)
{
    return kind == GATE_TS ? prove_ts(host, gate, failure) : prove_patch(host, gate, failure);
}

bool gate_choose(const struct host *host, enum gate_kind wanted, struct gate *gate,
                 struct failure *failure)
{
    if (!gate_prove(host, wanted == GATE_AUTO ? GATE_TS : wanted, gate, failure))
        return false;
    if (gate->kind == GATE_NONE && wanted == GATE_TS)
        return fail(failure, "the ts gate does not trap: this host's KVM ignores CR0.TS, so guests "
                             "would be corrupted silently; use --gate patch or --gate auto");
    if (gate->kind == GATE_NONE && wanted == GATE_AUTO &&
        !gate_prove(host, GATE_PATCH, gate, failure))
        return false;
    if (gate->kind == GATE_NONE)
        return fail(failure, "%s on this host; use --policy eager, which needs no gate",
                    wanted == GATE_AUTO ? "no gate traps" : "the patch gate does not trap");
    return true;
}
