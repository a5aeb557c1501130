#include "vcpu/probe.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "vcpu/gate/patch.h"
#include "vcpu/library.h"
#include "vcpu/sample.h"

#define CODE_ADDRESS (4 * MIB)
#define ROUNDS_MAX   255
#define BATCH        8 /* operations timed together */

static const struct code_page loop = {
    .bytes =
        {
            0x66, 0x0f, 0x76, 0xc0, /* pcmpeqd xmm0, xmm0 */
            0x0f, 0x05,             /* syscall */
            0xeb, 0xf8,             /* jmp back */
        },
    .sites = {1},
};

/* The patched copy lies in the page after the code. */
static bool map_code(struct probe *probe, struct paging *paging)
{
    uint64_t size = 2 * PAGE;

    if (!paging_create(paging, &probe->vm, probe->gate.kind == GATE_PATCH) ||
        !paging_attach(paging, CODE_ADDRESS, CODE_ADDRESS + size))
        return false;

    uint8_t *code = paging_span(paging, CODE_ADDRESS, &size);
    const uint64_t copy = (uint64_t)(code + PAGE - probe->vm.memory);

    memcpy(code, loop.bytes, PAGE);
    patch_page(code + PAGE, &loop);
    return paging_protect(paging, CODE_ADDRESS, CODE_ADDRESS + PAGE, PROT_READ | PROT_EXEC,
                          (struct code_list){&copy, 1});
}

bool probe_create(struct probe *probe, const struct host *host, const struct gate *gate,
                  unsigned contexts, struct failure *failure)
{
    *probe = (struct probe){.gate = *gate, .count = contexts};
    if (!vm_create(&probe->vm, host, 1, failure) ||
        !vcpu_create(&probe->vcpu, &probe->vm, 0, failure))
        return false;
    for (unsigned i = 0; i < probe->count; i++)
        if (!map_code(probe, &probe->pagings[i]))
            return fail(failure, "cannot set up a probe's memory: %m");
    return true;
}

void probe_destroy(struct probe *probe)
{
    vcpu_destroy(&probe->vcpu);
    vm_destroy(&probe->vm);
    for (unsigned i = 0; i < probe->count; i++)
        vcpu_destroy_context(&probe->contexts[i]);
}

bool probe_start(struct probe *probe, const char *name, struct failure *failure)
{
    struct vfpu_policy policy;

    if (!library_ok(vfpu_policy_parse(&policy, name, NULL), "manage", failure) ||
        !vcpu_set_policy(&probe->vcpu, &policy, &probe->gate, false, failure))
        return false;
    for (unsigned i = 0; i < probe->count; i++) {
        vcpu_destroy_context(&probe->contexts[i]);
        if (!vcpu_create_context(&probe->vcpu, &probe->contexts[i], 0))
            return fail_memory(failure);
        context_set_paging(&probe->contexts[i], &probe->pagings[i]);
        context_start(&probe->contexts[i], CODE_ADDRESS, 0);
    }
    return true;
}

static bool run_once(struct probe *probe, struct failure *failure)
{
    struct event event;

    do {
        if (!vcpu_run(&probe->vcpu, &event, failure))
            return false;
    } while (event.reason == EXIT_PREEMPT);
    return event.reason == EXIT_SYSCALL || event.vector == VECTOR_UD ||
           fail(failure, "a probe cannot run on this host's KVM: exception %u", event.vector);
}

static bool take_turn(struct probe *probe, struct failure *failure)
{
    return vcpu_switch(&probe->vcpu, &probe->contexts[probe->turn++ % probe->count], failure) &&
           run_once(probe, failure);
}

bool probe_take_turns(struct probe *probe, uint64_t turns, struct failure *failure)
{
    for (uint64_t i = 0; i < turns; i++)
        if (!take_turn(probe, failure))
            return false;
    return true;
}

uint64_t probe_exits(const struct probe *probe, enum exit_reason reason)
{
    return probe->contexts[0].exits[reason] + probe->contexts[1].exits[reason];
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

static bool time_turns(struct probe *probe, const char *policy, double *ns, struct failure *failure)
{
    return probe_start(probe, policy, failure) &&
           probe_take_turns(probe, PROBE_CONTEXTS, failure) &&
           time_batch(probe, take_turn, ns, failure);
}

bool probe_costs(const struct host *host, const struct gate *gate, unsigned rounds,
                 struct costs *costs, struct failure *failure)
{
    double exits[ROUNDS_MAX], traps[ROUNDS_MAX], saves[ROUNDS_MAX], restores[ROUNDS_MAX];
    struct probe probe;
    bool ok = probe_create(&probe, host, gate, PROBE_CONTEXTS, failure);

    rounds = rounds < ROUNDS_MAX ? rounds : ROUNDS_MAX;
    for (unsigned i = 0; ok && i < rounds; i++) {
        /* Both policies save and restore once a switch. They differ by the trap alone. */
        double eager = 0, lazy = 0;

        ok = (gate->kind == GATE_NONE || time_turns(&probe, "lazy", &lazy, failure)) &&
             time_turns(&probe, "eager", &eager, failure) &&
             time_batch(&probe, run_once, &exits[i], failure) &&
             time_batch(&probe, read_fpu, &saves[i], failure) &&
             time_batch(&probe, write_fpu, &restores[i], failure);
        traps[i] = lazy - eager;
    }
    probe_destroy(&probe);
    if (ok)
        *costs =
            (struct costs){summarize(exits, rounds).median,
                           gate->kind == GATE_NONE ? NAN : summarize(traps, rounds).median,
                           summarize(saves, rounds).median, summarize(restores, rounds).median};
    return ok;
}
