/* More vCPUs, more contexts, and state that has to follow its context. */
#include <malloc.h>
#include <stdio.h>

#include "tools/bench/trial.h"

#define AREA_SIZE 4096 /* KVM's save area, for guests without AMX */

static struct trial *on_vcpus(struct trial *trial, unsigned vcpus)
{
    if (trial)
        trial->processors = trial->options.config.vcpus = vcpus;
    return trial;
}

/* As a rival, its "time" is how many times faster two processors are than one. */
struct speedup {
    double (*run)(void *trial, uint64_t count);
    struct trial *one, *two;
};

static double run_speedup(void *arg, uint64_t count)
{
    const struct speedup *speedup = arg;
    double one = speedup->run(speedup->one, count),
           two = one < 0 ? one : speedup->run(speedup->two, count);

    return two < 0 ? two : one / two;
}

static bool race_second_vcpu(struct bench *bench)
{
    unsigned steps = bench->quick ? 1000000 : 80000000;
    struct trial *one = on_vcpus(trial_create("adaptive", "-n 2 spin %u", steps), 1);
    struct trial *two = on_vcpus(trial_create("adaptive", "-n 2 spin %u", steps), 2);
    struct speedup native = {trial_run_native, one, two}, guests = {trial_run, one, two};
    struct rival rivals[] = {
        {.name = "a second native processor", .run = run_speedup, .arg = &native, .count = 1},
        {.name = "a second vCPU", .run = run_speedup, .arg = &guests, .count = 1},
    };
    bool ok = one && two && bench_race(bench, rivals, COUNT_OF(rivals), 7, 0);

    for (size_t i = 0; ok && i < COUNT_OF(rivals); i++)
        bench_add(bench, "gain", rivals[i].name, rivals[i].ns.median, "times",
                  i ? &rivals[i].ratio : NULL, i ? "here a higher ratio is better" : "baseline");
    trial_destroy(one);
    trial_destroy(two);
    return ok;
}

/* Two runs that differ only in how long they go on switching, so that starting up cancels out. */
struct crowd {
    struct trial *brief, *extended;
};

static double run_crowd(void *arg, uint64_t count)
{
    const struct crowd *crowd = arg;
    double brief = trial_run(crowd->brief, count),
           extended = brief < 0 ? brief : trial_run(crowd->extended, count);

    if (extended < 0)
        return extended;

    double switches = (double)machine_result(crowd->extended->machine)->switches -
                      (double)machine_result(crowd->brief->machine)->switches;

    /* Times the vCPUs, which switch side by side. Noise can turn a quick run's difference round. */
    return 2 * (extended > brief ? extended - brief : 0) / switches;
}

static struct trial *create_crowd(bool threads, unsigned size, unsigned rounds)
{
    return on_vcpus(threads ? trial_create("adaptive", "threads %u %u", size, rounds)
                            : trial_create("adaptive", "-n %u yield %u", size, rounds),
                    2);
}

static bool race_crowds(struct bench *bench, bool threads, unsigned size)
{
    /* Past the slices in which `adaptive` still traps. */
    const unsigned settled = 8, switches = bench->quick ? 1000 : 80000;
    struct crowd crowds[2];
    struct rival rivals[2];
    char names[2][32];
    bool ok = true;

    for (size_t i = 0; i < COUNT_OF(rivals); i++) {
        unsigned count = (i ? size : size / 10) / (bench->quick ? 50 : 1);

        snprintf(names[i], sizeof(names[i]), "%u %s", count, threads ? "threads" : "guests");
        crowds[i] = (struct crowd){create_crowd(threads, count, settled),
                                   create_crowd(threads, count, settled + switches / count)};
        rivals[i] =
            (struct rival){.name = names[i], .run = run_crowd, .arg = &crowds[i], .count = 1};
        ok &= crowds[i].brief && crowds[i].extended;
    }
    ok = ok && bench_race(bench, rivals, COUNT_OF(rivals), 3, 0);
    if (ok)
        bench_add_rivals(bench, "a switch on 2 vCPUs", rivals, COUNT_OF(rivals));
    for (size_t i = 0; i < COUNT_OF(crowds); i++) {
        trial_destroy(crowds[i].brief);
        trial_destroy(crowds[i].extended);
    }
    return ok;
}

/* 0 where libc does not say. */
static uint64_t heap_in_use(void)
{
#if defined(__GLIBC__) && __GLIBC_MINOR__ >= 33
    struct mallinfo2 heap = mallinfo2();

    return heap.uordblks + heap.hblkhd;
#else
    return 0;
#endif
}

static bool note_heap(void *peak, const struct trace_row *row)
{
    (void)row;
    *(uint64_t *)peak = max_u64(*(uint64_t *)peak, heap_in_use());
    return true;
}

/* The heap at its fullest, with few threads and with many. */
static bool weigh_context(struct bench *bench)
{
    const unsigned counts[] = {1, bench->quick ? 101 : 1001};
    uint64_t peaks[COUNT_OF(counts)] = {0};
    bool ok = true;

    for (size_t i = 0; ok && i < COUNT_OF(counts); i++) {
        struct trial *trial = trial_create("lazy", "threads %u 1", counts[i]);

        if (trial) {
            trial->run.trace = note_heap;
            trial->run.arg = &peaks[i];
        }
        ok = trial && trial_run(trial, 1) >= 0;
        trial_destroy(trial);
    }
    if (ok && peaks[1] > peaks[0])
        bench_add(bench, "monitor's heap", "a context, less its save area",
                  (double)(peaks[1] - peaks[0]) / (counts[1] - counts[0]) - AREA_SIZE, "bytes",
                  NULL, NULL);
    else if (ok)
        bench_skip(bench, "a context's size", "this allocator gives no figures");
    return ok;
}

static bool count_flushes(struct bench *bench, const char *group, const char *guests)
{
    unsigned rounds = bench->quick ? 20 : 1000;
    struct trial *off = on_vcpus(trial_create("lazy", "%s rounds=%u", guests, rounds), 2);
    struct trial *on = on_vcpus(trial_create("lazy", "%s rounds=%u", guests, rounds), 2);
    struct rival rivals[] = {
        {.name = "affinity off", .run = trial_run, .arg = off, .count = 1},
        {.name = "affinity on", .run = trial_run, .arg = on, .count = 1},
    };

    if (off)
        off->options.config.affinity = false;

    bool ok = off && on && bench_race(bench, rivals, COUNT_OF(rivals), 7, 0);

    if (ok)
        bench_add_rivals(bench, group, rivals, COUNT_OF(rivals));
    for (size_t i = 0; ok && i < COUNT_OF(rivals); i++) {
        const struct vfpu_stats *fpu =
            &machine_result(((struct trial *)rivals[i].arg)->machine)->counts.fpu;

        bench_add(bench, group, rivals[i].name,
                  1000.0 * (double)fpu->remote_flushes / (double)fpu->slices, "flushes", NULL,
                  "remote ones in 1,000 slices of the last run");
    }
    trial_destroy(off);
    trial_destroy(on);
    return ok;
}

static bool run(struct bench *bench)
{
    return !bench_has_kvm(bench) ||
           (race_second_vcpu(bench) && race_crowds(bench, true, 10000) &&
            race_crowds(bench, false, 1000) && weigh_context(bench) &&
            count_flushes(bench, "3 threads that nap", "canary threads=3 nap=300") &&
            count_flushes(bench, "futex ping-pong", "pingpong"));
}

const struct benchmark bench_scale = {
    "scale", "a second vCPU, thousands of contexts, and FPU affinity", run};
