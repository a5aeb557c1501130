/* A lone guest beside its native run, and what it costs to start one. */
#include <errno.h>
#include <string.h>

#include "tools/bench/bare.h"
#include "tools/bench/trial.h"

#define START_ROUNDS 51

static bool race_native(struct bench *bench, const char *group, unsigned rounds, const char *guest)
{
    struct trial *eager = trial_create("eager", "%s", guest),
                 *adaptive = trial_create("adaptive", "%s", guest);
    struct trial *kept = trial_create("adaptive", "%s", guest);
    struct rival rivals[] = {
        {.name = "native", .run = trial_run_native, .arg = eager, .count = 1},
        {.name = "guest", .run = trial_run, .arg = kept, .count = 1},
        {.name = "with set-up, eager", .run = trial_run_whole, .arg = eager, .count = 1},
        {.name = "with set-up, adaptive", .run = trial_run_whole, .arg = adaptive, .count = 1},
    };
    bool ok = eager && adaptive && kept && bench_race(bench, rivals, COUNT_OF(rivals), rounds, 0);

    if (ok) {
        bench_add_rivals(bench, group, rivals, COUNT_OF(rivals));
        bench_add(bench, group, "timer exits",
                  (double)machine_result(kept->machine)->counts.exits[EXIT_PREEMPT], "exits", NULL,
                  guest);
    }
    trial_destroy(eager);
    trial_destroy(adaptive);
    trial_destroy(kept);
    return ok;
}

/* Each figure includes its share of starting the program, on both sides. */
static bool race_calls(struct bench *bench, const char *group, const char *guest, unsigned rounds)
{
    struct trial *trial = trial_create("adaptive", "%s %u", guest, rounds);
    struct rival rivals[] = {
        {.name = "native", .run = trial_run_native, .arg = trial, .count = rounds},
        {.name = "guest", .run = trial_run, .arg = trial, .count = rounds},
    };
    bool ok = trial && bench_race(bench, rivals, COUNT_OF(rivals), 11, 0);

    if (ok)
        bench_add_rivals(bench, group, rivals, COUNT_OF(rivals));
    trial_destroy(trial);
    return ok;
}

static bool run_guest(struct bench *bench)
{
    return !bench_has_kvm(bench) ||
           (race_native(bench, "in registers", 5,
                        bench->quick ? "spin 1000000" : "spin 600000000") &&
            race_native(bench, "fresh memory", 21, bench->quick ? "touch 1 1" : "touch") &&
            race_native(bench, "fresh memory, one pass", 21,
                        bench->quick ? "touch 2 1" : "touch 96 1") &&
            race_calls(bench, "clock_gettime", "clock", bench->quick ? 100 : 5000000) &&
            race_calls(bench, "map, touch and unmap 1 MiB", "remap", bench->quick ? 2 : 300));
}

const struct benchmark bench_guest = {"guest", "a lone guest beside its native run", run_guest};

/* The least that KVM needs to make that many exits: a VM, a vCPU and a page of code. */
static double run_bare_vm(void *exits, uint64_t count)
{
    double start = bench_now_ns();
    struct bare *bare = bare_create(BARE_PORT);
    bool ok = bare != NULL;

    (void)count;
    for (uint64_t i = 0; ok && i < *(uint64_t *)exits; i++)
        ok = bare_run(bare, 0);
    bare_destroy(bare);
    if (!ok)
        cli_error("a bare VM failed: %s", strerror(errno));
    return ok ? bench_now_ns() - start : -1;
}

static bool race_starts(struct bench *bench, struct trial *eager, struct trial *adaptive,
                        struct trial *many)
{
    if (trial_run(eager, 1) < 0)
        return false;

    uint64_t exits = total_exits(&machine_result(eager->machine)->counts);
    struct rival rivals[] = {
        {.name = "bare VM, same exits", .run = run_bare_vm, .arg = &exits, .count = 1},
        {.name = "fpuvm, eager", .run = trial_run_whole, .arg = eager, .count = 1},
        {.name = "fpuvm, adaptive", .run = trial_run_whole, .arg = adaptive, .count = 1},
        {.name = "native", .run = trial_run_native, .arg = eager, .count = 1},
    };
    double start, whole;

    if (!bench_race(bench, rivals, COUNT_OF(rivals), START_ROUNDS, 0))
        return false;
    bench_add_rivals(bench, "empty glibc program", rivals, COUNT_OF(rivals));
    start = bench_now_ns();
    if (trial_run(many, 1) < 0)
        return false;
    whole = bench_now_ns() - start;
    bench_add(bench, "100 copies, adaptive", "each", whole / 100 / MILLISECOND, "ms", NULL, NULL);
    bench_add(bench, "100 copies, adaptive", "scans", (double)machine_scans(many->machine), "scans",
              NULL, "files that the patch gate examined");
    return true;
}

static bool run_start(struct bench *bench)
{
    if (!bench_has_kvm(bench))
        return true;

    struct trial *eager = trial_create("eager", "empty"),
                 *adaptive = trial_create("adaptive", "empty");
    struct trial *many = trial_create("adaptive", "-n 100 empty");
    bool ok = eager && adaptive && many && race_starts(bench, eager, adaptive, many);

    trial_destroy(eager);
    trial_destroy(adaptive);
    trial_destroy(many);
    return ok;
}

const struct benchmark bench_start = {"start", "an empty guest from start to end, beside a bare VM",
                                      run_start};
