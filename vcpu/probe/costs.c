#include "vcpu/probe/costs.h"

#include <math.h>
#include <string.h>

#include "vcpu/kvm/cpuid_fault.h"
#include "vcpu/kvm/ring0.h"
#include "vcpu/probe/probe.h"
#include "vcpu/sample.h"

#define ROUNDS_MAX   255
#define BATCH        8   /* operations timed together */
#define KERNEL_BATCH 500 /* enough to hide the one exit that follows them */

#define XSTATE_BV_OFFSET 512

struct timings {
    unsigned rounds;
    double exits[ROUNDS_MAX], traps[ROUNDS_MAX], saves[ROUNDS_MAX], restores[ROUNDS_MAX];
};

static struct costs medians(struct timings *timings)
{
    return (struct costs){summarize(timings->exits, timings->rounds).median,
                          summarize(timings->traps, timings->rounds).median,
                          summarize(timings->saves, timings->rounds).median,
                          summarize(timings->restores, timings->rounds).median};
}

static bool make_call(struct probe *probe, struct failure *failure)
{
    struct event event;

    return probe_resume(probe, &event, failure) && probe_ran(&event, failure);
}

static bool take_turn(struct probe *probe, struct failure *failure)
{
    struct context *next = &probe->contexts[probe->vcpu.current == &probe->contexts[0]];

    return vcpu_switch(&probe->vcpu, next, failure) && make_call(probe, failure);
}

static bool read_fpu(struct probe *probe, struct failure *failure)
{
    return vcpu_read_fpu(&probe->vcpu, failure);
}

static bool write_fpu(struct probe *probe, struct failure *failure)
{
    return vcpu_write_fpu(&probe->vcpu, failure);
}

static bool time_batch(struct probe *probe, bool (*step)(struct probe *, struct failure *),
                       double *ns, struct failure *failure)
{
    uint64_t start = now_ns();

    for (unsigned i = 0; i < BATCH; i++)
        if (!step(probe, failure))
            return false;
    *ns = (double)(now_ns() - start) / BATCH;
    return true;
}

/* On a busy host most batches of these would lose the processor once, and few single steps do. */
static bool time_each(struct probe *probe, bool (*step)(struct probe *, struct failure *),
                      double *ns, struct failure *failure)
{
    double times[BATCH];

    for (unsigned i = 0; i < BATCH; i++) {
        uint64_t start = now_ns();

        if (!step(probe, failure))
            return false;
        times[i] = (double)(now_ns() - start);
    }
    *ns = summarize(times, BATCH).median;
    return true;
}

static bool time_turns(struct probe *probe, const char *policy, const struct gate *gate, double *ns,
                       struct failure *failure)
{
    return probe_start(probe, policy, gate, false, failure) && take_turn(probe, failure) &&
           take_turn(probe, failure) && time_each(probe, take_turn, ns, failure);
}

bool probe_costs(struct probe *probe, const struct gate *gate, unsigned rounds, struct costs *costs,
                 struct failure *failure)
{
    struct timings timings = {.rounds = (unsigned)min_u64(rounds, ROUNDS_MAX)};
    bool ok = probe_separate(probe, failure);

    if (probe->vm->host->faults_cpuid)
        cpuid_fault_begin();
    for (unsigned i = 0; ok && i < timings.rounds; i++) {
        /* Both policies save and restore once a switch. They differ by the trap alone. */
        double eager = 0, lazy = 0;

        ok = (gate->kind == GATE_NONE || time_turns(probe, "lazy", gate, &lazy, failure)) &&
             time_turns(probe, "eager", gate, &eager, failure) &&
             time_each(probe, make_call, &timings.exits[i], failure) &&
             time_batch(probe, read_fpu, &timings.saves[i], failure) &&
             time_batch(probe, write_fpu, &timings.restores[i], failure);
        timings.traps[i] = lazy - eager;
    }
    cpuid_fault_end();
    if (!ok)
        return false;
    *costs = medians(&timings);
    if (gate->kind == GATE_NONE)
        costs->trap = NAN;
    return true;
}

static bool time_kernel_loop(struct probe *probe, unsigned work, double *ns,
                             struct failure *failure)
{
    struct kvm_regs *regs = &probe->contexts[0].regs;

    if (!probe_load(probe, 0, sample_kernel_loop, KERNEL_BATCH, failure))
        return false;
    regs->r8 = work;

    uint64_t start = now_ns();

    if (!make_call(probe, failure))
        return false;
    *ns = (double)(now_ns() - start) / KERNEL_BATCH;
    /* An entry clears CR0.TS, so a preemption can cost the loop one #NM. */
    return work != LOOP_SET_TS ||
           regs->r9 + probe->contexts[0].exits[EXIT_PREEMPT] >= KERNEL_BATCH ||
           fail(failure, "cannot measure a kernel's trap: CR0.TS raises no #NM on this host");
}

static bool time_kernel_round(struct probe *probe, struct timings *timings, unsigned round,
                              struct failure *failure)
{
    const uint64_t in_use = probe->vm->host->offered;
    double *empty = &timings->exits[round];

    if (!time_kernel_loop(probe, 0, empty, failure) ||
        !time_kernel_loop(probe, LOOP_SET_TS, &timings->traps[round], failure) ||
        !time_kernel_loop(probe, LOOP_SAVE, &timings->saves[round], failure))
        return false;
    /* XRSTOR skips the components that an image marks as initial, so none is left so. */
    memcpy(probe->data + XSTATE_BV_OFFSET, &in_use, sizeof(in_use));
    if (!time_kernel_loop(probe, LOOP_RESTORE, &timings->restores[round], failure))
        return false;
    timings->traps[round] -= *empty;
    timings->saves[round] -= *empty;
    timings->restores[round] -= *empty;
    return true;
}

bool probe_kernel_costs(struct probe *probe, unsigned rounds, struct costs *costs,
                        struct failure *failure)
{
    struct timings timings = {.rounds = (unsigned)min_u64(rounds, ROUNDS_MAX)};

    *costs = (struct costs){NAN, NAN, NAN, NAN};
    if (probe->vm->host->route != ROUTE_RING0)
        return true;

    bool ok = probe_start(probe, "eager", &(struct gate){.kind = GATE_NONE}, false, failure);

    memset(probe->data, 0, PAGE);
    ring0_set_handler(probe->vm, VECTOR_OF, probe_address(handler_overflow));
    ring0_set_handler(probe->vm, VECTOR_NM, probe_address(handler_no_fpu));
    for (unsigned i = 0; ok && i < timings.rounds; i++)
        ok = time_kernel_round(probe, &timings, i, failure);
    ring0_set_handler(probe->vm, VECTOR_OF, 0);
    ring0_set_handler(probe->vm, VECTOR_NM, 0);
    if (ok)
        *costs = medians(&timings);
    return ok;
}
