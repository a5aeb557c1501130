/* What the monitor adds to the ioctls that a switch cannot do without. */
#include <errno.h>
#include <string.h>

#include "tools/bench/bare.h"
#include "tools/bench/trial.h"

#define ROUNDS 21

static bool bare_ok(bool ok)
{
    if (!ok)
        cli_error("a bare KVM loop failed: %s", strerror(errno));
    return ok;
}

static double run_bare(void *bare, uint64_t count)
{
    double start = bench_now_ns();
    bool ok = bare_begin(bare);

    for (uint64_t i = 0; ok && i < count; i++)
        ok = bare_move_fpu(bare, i & 1) && bare_run(bare, i & 1);
    bare_end(bare);
    return bare_ok(ok) ? bench_now_ns() - start : -1;
}

static double run_own_vcpus(void *arg, uint64_t count)
{
    struct bare **bares = arg;
    double start = bench_now_ns();
    bool ok = bare_begin(bares[0]);

    for (uint64_t i = 0; ok && i < count; i++)
        ok = bare_run(bares[i & 1], 0);
    bare_end(bares[0]);
    return bare_ok(ok) ? bench_now_ns() - start : -1;
}

static bool race(struct bench *bench, const char *group, struct rival *rivals, size_t count)
{
    if (!bench_race(bench, rivals, count, ROUNDS, 0))
        return false;
    bench_add_rivals(bench, group, rivals, count);
    return true;
}

/* Races the ways that this host has. */
static bool find_fastest(struct bench *bench, struct bare *const bares[BARE_WAYS], unsigned turns,
                         enum bare_way *fastest)
{
    struct rival rivals[BARE_WAYS];
    enum bare_way ways[BARE_WAYS];
    size_t count = 0, best = 0;

    for (enum bare_way way = 0; way < BARE_WAYS; way++) {
        bool works = bare_begin(bares[way]) && bare_run(bares[way], 0) && bare_run(bares[way], 1);

        bare_end(bares[way]);
        if (!works && way > BARE_PORT)
            continue;
        ways[count] = way;
        rivals[count++] = (struct rival){
            .name = bare_way_names[way], .run = run_bare, .arg = bares[way], .count = turns};
    }
    if (!race(bench, "bare loop", rivals, count))
        return false;
    for (size_t i = 0; i < count; i++)
        best = rivals[i].ratio.median < rivals[best].ratio.median ? i : best;
    *fastest = ways[best];
    return true;
}

static bool race_switches(struct bench *bench, struct bare *const bares[BARE_WAYS])
{
    const unsigned yields = bench->quick ? 50 : 1000, native_yields = 50 * yields;
    enum bare_way way;

    if (!find_fastest(bench, bares, yields, &way))
        return false;

    struct bare *own[] = {bares[way], bare_create(way)};
    struct trial *eager = trial_create("eager", "-n 2 yield %u", yields);
    struct trial *lazy = trial_create("lazy", "-n 2 yield %u", yields);
    struct trial *native = trial_create("eager", "-n 2 yield %u", native_yields);
    struct rival fastest[] = {
        {.name = "fastest bare loop", .run = run_bare, .arg = own[0], .count = 2 * yields},
        {.name = "fpuvm, eager", .run = trial_run, .arg = eager, .count = 2 * (yields + 1)},
        {.name = "a KVM vCPU each", .run = run_own_vcpus, .arg = own, .count = 2 * yields},
        {.name = "native processes",
         .run = trial_run_native,
         .arg = native,
         .count = 2 * native_yields},
    };
    struct rival halting[] = {
        {.name = "bare loop", .run = run_bare, .arg = bares[BARE_HALT], .count = 2 * yields},
        fastest[1],
        {.name = "fpuvm, lazy", .run = trial_run, .arg = lazy, .count = 2 * (yields + 1)},
    };
    bool ok = bare_ok(own[1]) && eager && lazy && native;

    if (ok)
        native->processors = 1;
    ok = ok && race(bench, "switch", fastest, COUNT_OF(fastest)) &&
         race(bench, "switch, against hlt", halting, COUNT_OF(halting));
    bare_destroy(own[1]);
    trial_destroy(eager);
    trial_destroy(lazy);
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
    ok = ok && race(bench, "null call", rivals, COUNT_OF(rivals));
    for (size_t i = 0; i < COUNT_OF(rivals); i++)
        trial_destroy(rivals[i].arg);
    return ok;
}

static bool run(struct bench *bench)
{
    struct bare *bares[BARE_WAYS] = {0};
    bool ok = true;

    if (!bench_has_kvm(bench))
        return true;
    for (enum bare_way way = 0; ok && way < BARE_WAYS; way++)
        ok = (bares[way] = bare_create(way)) != NULL;
    ok = bare_ok(ok) && race_switches(bench, bares) && race_null_calls(bench);
    for (enum bare_way way = 0; way < BARE_WAYS; way++)
        bare_destroy(bares[way]);
    return ok;
}

const struct benchmark bench_switch = {
    "switch", "a switch and a null system call, beside bare KVM and native processes", run};
