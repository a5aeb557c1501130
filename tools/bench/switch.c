/* What the monitor adds to the ioctls that a switch cannot do without. */
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>

#include "tools/bench/trial.h"
#include "tools/launch/supervise.h"
#include "vcpu/kvm/ring0.h"
#include "vcpu/probe.h"

#define ROUNDS 21

/* Enters at the start of the probe's loop, with nothing but what KVM needs. */
static bool enter(struct probe *probe, const struct context *context)
{
    struct kvm_run *run = probe->vcpu.run;

    run->s.regs.regs = context->regs;
    run->s.regs.regs.rflags = RFLAGS_ALWAYS;
    run->s.regs.sregs.cs = user_code_segment;
    run->s.regs.sregs.ss = user_stack_segment;
    run->s.regs.sregs.cr3 = context->paging->root;
    run->kvm_dirty_regs = KVM_SYNC_X86_REGS | KVM_SYNC_X86_SREGS;
    return ioctl(probe->vcpu.fd, KVM_RUN, 0) == 0;
}

static double finish(bool ok, double start)
{
    if (!ok)
        cli_error("a bare KVM loop failed: %s", strerror(errno));
    return ok ? bench_now_ns() - start : -1;
}

static double run_bare(void *arg, uint64_t count)
{
    struct probe *probe = arg;
    /* The two calls differ only for state past 4 KiB, and older kernels lack the second. */
    unsigned long get = vfpu_kvm_area_size(&probe->vcpu.kvm) > sizeof(struct kvm_xsave)
                            ? KVM_GET_XSAVE2
                            : KVM_GET_XSAVE;
    double start = bench_now_ns();
    bool ok = true;

    for (uint64_t i = 0; ok && i < count; i++)
        ok = ioctl(probe->vcpu.fd, get, probe->contexts[~i & 1].area) == 0 &&
             ioctl(probe->vcpu.fd, KVM_SET_XSAVE, probe->contexts[i & 1].area) == 0 &&
             enter(probe, &probe->contexts[i & 1]);
    return finish(ok, start);
}

static double run_own_vcpus(void *arg, uint64_t count)
{
    struct probe *probes = arg;
    double start = bench_now_ns();
    bool ok = true;

    for (uint64_t i = 0; ok && i < count; i++)
        ok = enter(&probes[i & 1], &probes[i & 1].contexts[0]);
    return finish(ok, start);
}

static bool race_switches(struct bench *bench, struct probe *probes)
{
    const unsigned yields = bench->quick ? 50 : 1000, native_yields = 50 * yields;
    struct trial *eager = trial_create("eager", "-n 2 yield %u", yields);
    struct trial *native = trial_create("eager", "-n 2 yield %u", native_yields);
    struct rival rivals[] = {
        {.name = "bare ioctls", .run = run_bare, .arg = &probes[0], .count = 2 * yields},
        {.name = "fpuvm, eager", .run = trial_run, .arg = eager, .count = 2 * (yields + 1)},
        {.name = "a KVM vCPU each", .run = run_own_vcpus, .arg = &probes[1], .count = 2 * yields},
        {.name = "native processes",
         .run = trial_run_native,
         .arg = native,
         .count = 2 * native_yields},
    };
    bool ok = eager && native;

    if (ok)
        native->processors = 1;
    ok = ok && bench_race(bench, rivals, COUNT_OF(rivals), ROUNDS, 0);
    if (ok)
        bench_add_rivals(bench, "switch", rivals, COUNT_OF(rivals));
    trial_destroy(eager);
    trial_destroy(native);
    return ok;
}

static bool race_null_calls(struct bench *bench)
{
    static const char *const policies[] = {"eager", "always", "lazy"};
    const unsigned calls = bench->quick ? 100 : 2000, native_calls = 200 * calls;
    struct rival rivals[COUNT_OF(policies) + 1];
    bool ok = true;

    for (size_t i = 0; i < COUNT_OF(rivals); i++) {
        bool native = i == COUNT_OF(policies);
        unsigned count = native ? native_calls : calls;

        rivals[i] = (struct rival){
            .name = native ? "native" : policies[i],
            .run = native ? trial_run_native : trial_run,
            .arg = trial_create(policies[native ? 0 : i], "getpid rounds=1 calls=%u", count),
            .count = count};
        ok &= rivals[i].arg != NULL;
    }
    ok = ok && bench_race(bench, rivals, COUNT_OF(rivals), ROUNDS, 0);
    if (ok)
        bench_add_rivals(bench, "null call", rivals, COUNT_OF(rivals));
    for (size_t i = 0; i < COUNT_OF(rivals); i++)
        trial_destroy(rivals[i].arg);
    return ok;
}

static bool run(struct bench *bench)
{
    const struct gate none = {.kind = GATE_NONE};
    struct probe probes[3] = {0}; /* one for two contexts, then one for each */
    struct failure failure;
    struct host host;

    if (!bench_has_kvm(bench))
        return true;

    bool ok = host_open(&host, FEATURES_HOST, &failure);

    for (size_t i = 0; ok && i < COUNT_OF(probes); i++)
        ok = probe_create(&probes[i], &host, &none, i ? 1 : 2, &failure) &&
             probe_start(&probes[i], "eager", &failure);
    if (!ok)
        report_failure(&failure);
    ok = ok && race_switches(bench, probes) && race_null_calls(bench);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        probe_destroy(&probes[i]);
    host_close(&host);
    return ok;
}

const struct benchmark bench_switch = {
    "switch", "a switch and a null system call, beside bare KVM and native processes", run};
