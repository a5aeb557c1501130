#include "vcpu/probe/proof.h"

/* Their instructions are sites. CR0.TS guards neither. */
#define FEATURES_PATCHED (FEATURES_GATED | VFPU_FEATURE_PKRU | VFPU_FEATURES_AMX)

const char *const gate_names[] = {"auto", "ts", "patch", "none"};

/*
 * Runs samples behind the closed gate, each in a slice of its own. Each must trap once, where it
 * starts, and then get on to its call. One that this processor lacks may raise #UD instead.
 */
static bool try_samples(struct probe *probe, const struct gate *gate, const uint8_t *first,
                        const uint8_t *end, bool *traps, struct failure *failure)
{
    unsigned context = 0;
    struct event event;

    *traps = true;
    if (!probe_start(probe, "eager", gate, true, failure))
        return false;
    for (uint64_t at = 0; *traps && probe_address(first) + at < probe_address(end);
         at += SAMPLE_SIZE) {
        if (!probe_run(probe, context ^= 1, first + at, 0, &event, failure))
            return false;
        *traps = event.reason == EXIT_SYSCALL
                     ? event.traps == 1 && event.trap_address == probe_address(first + at)
                     : event.reason == EXIT_FAULT && event.vector == VECTOR_UD && at > 0;
    }
    return true;
}

/* CR0.TS is the processor's doing, or an emulator's, so every kind of instruction is tried. */
static bool prove_ts(struct probe *probe, struct gate *gate, bool *traps, struct failure *failure)
{
    if (!try_samples(probe, gate, samples_start, samples_leaky, traps, failure))
        return false;
    if (!*traps)
        return true;
    if (!try_samples(probe, gate, samples_leaky, samples_fpu_end, traps, failure))
        return false;
    if (*traps)
        return true;
    gate->patches = PATCHES_LEAKS;
    return try_samples(probe, gate, samples_leaky, samples_fpu_end, traps, failure);
}

/* One site is as good as another. The second shows that the gate closes again. */
static bool prove_patch(struct probe *probe, struct gate *gate, bool *traps,
                        struct failure *failure)
{
    gate->patches = PATCHES_ALL;
    return try_samples(probe, gate, samples_start, samples_start + 2 * SAMPLE_SIZE, traps, failure);
}

static bool prove(struct probe *probe, enum gate_kind kind, struct gate *gate,
                  struct failure *failure)
{
    const uint64_t guarded = kind == GATE_TS ? FEATURES_GATED : FEATURES_PATCHED;
    bool traps;

    *gate = (struct gate){.kind = kind};
    if (!(kind == GATE_TS ? prove_ts : prove_patch)(probe, gate, &traps, failure))
        return false;
    if (!traps)
        *gate = (struct gate){.kind = GATE_NONE};
    else if (probe->vm->host->state & ~guarded)
        gate->unguarded = "can reach FPU state on this host that the gate does not guard";
    return true;
}

static bool prove_best(struct probe *probe, struct gate *gate, struct failure *failure)
{
    struct gate patch;

    if (!prove(probe, GATE_TS, gate, failure))
        return false;
    if (gate->kind == GATE_TS && !gate->unguarded)
        return true;
    if (!prove(probe, GATE_PATCH, &patch, failure))
        return false;
    if (gate->kind == GATE_NONE || (patch.kind == GATE_PATCH && !patch.unguarded))
        *gate = patch;
    return true;
}

bool gate_prove(struct probe *probe, enum gate_kind kind, struct gate *gate,
                struct failure *failure)
{
    return kind == GATE_AUTO ? prove_best(probe, gate, failure) : prove(probe, kind, gate, failure);
}

bool gate_choose(struct probe *probe, enum gate_kind wanted, struct gate *gate,
                 struct failure *failure)
{
    if (!gate_prove(probe, wanted, gate, failure))
        return false;
    if (gate->kind == GATE_NONE && wanted == GATE_TS)
        return fail(failure, "the ts gate does not trap: this host's KVM ignores CR0.TS, so guests "
                             "would be corrupted silently; use --gate patch or --gate auto");
    if (gate->kind == GATE_NONE)
        return fail(failure, "%s on this host; use --policy eager, which needs no gate",
                    wanted == GATE_AUTO ? "no gate traps" : "the patch gate does not trap");
    /* `xgetbv` with ECX=1 would tell a context which components the owner has in use. */
    if (gate->kind == GATE_TS)
        host_hide_xgetbv1(probe->vm->host);
    return true;
}
