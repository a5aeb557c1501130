/* What a process costs: to make, to switch to, and once it has gone. */
#include <stdio.h>

#include "tools/bench/trial.h"

#define SAMPLE_EVERY                                                             \
    37 /* slices; prime, so that it keeps in step with no cycle of the monitor's \
        */

/* Two runs that differ only in how often they do one thing, so that starting up cancels out. */
struct pair {
    double (*run)(void *trial, uint64_t count);
    struct trial *few, *many;
};

static double run_pair(void *arg, uint64_t count)
{
    const struct pair *pair = arg;
    double few = pair->run(pair->few, count), many = few < 0 ? few : pair->run(pair->many, count);

    /* Noise can turn a quick run's difference round. */
    return many < 0 ? many : many > few ? many - few : 0;
}

static bool race_forks(struct bench *bench)
{
    const unsigned count = bench->quick ? 10 : 500;
    struct trial *trials[] = {trial_create("adaptive", "forks 0"),
                              trial_create("adaptive", "-n %u forks 0", 1 + count),
                              trial_create("adaptive", "forks %u", count)};
    struct pair pairs[] = {{trial_run_whole, trials[0], trials[1]},
                           {trial_run_whole, trials[0], trials[2]},
                           {trial_run_native, trials[0], trials[2]}};
    struct rival rivals[] = {
        {.name = "one more guest of -n", .run = run_pair, .arg = &pairs[0], .count = count},
        {.name = "fork, exit and wait", .run = run_pair, .arg = &pairs[1], .count = count},
        {.name = "the same, natively", .run = run_pair, .arg = &pairs[2], .count = count},
    };
    bool ok =
        trials[0] && trials[1] && trials[2] && bench_race(bench, rivals, COUNT_OF(rivals), 7, 0);

    if (ok)
        bench_add_rivals(bench, "a small static program", rivals, COUNT_OF(rivals));
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        trial_destroy(trials[i]);
    return ok;
}

static bool race_switches(struct bench *bench)
{
    const unsigned yields = bench->quick ? 50 : 4000;
    struct trial *guests = trial_create("eager", "-n 2 yield %u", yields);
    struct trial *processes = trial_create("eager", "twins %u", yields);
    struct rival rivals[] = {
        {.name = "between guests", .run = trial_run, .arg = guests, .count = 2 * (uint64_t)yields},
        {.name = "between processes",
         .run = trial_run,
         .arg = processes,
         .count = 2 * (uint64_t)yields},
    };
    bool ok = guests && processes && bench_race(bench, rivals, COUNT_OF(rivals), 15, 0);

    if (ok)
        bench_add_rivals(bench, "an eager switch", rivals, COUNT_OF(rivals));
    trial_destroy(guests);
    trial_destroy(processes);
    return ok;
}

enum measure {
    RESIDENT,
    MAPPINGS,
    SLOTS,
    MEASURES,
};

/* The most of each measure: while the first tenth of the children ran, and in the whole run. */
struct peaks {
    const struct trial *trial;
    uint64_t tenth, slices;
    uint64_t early[MEASURES], whole[MEASURES];
};

static bool measure(uint64_t *values)
{
    FILE *status = fopen("/proc/self/smaps", "re");
    unsigned long kib;
    char line[512];

    while (status && fgets(line, sizeof(line), status)) {
        /* NOLINTNEXTLINE(cert-err34-c): the kernel wrote the number */
        if (sscanf(line, "Rss: %lu", &kib) == 1) {
            values[RESIDENT] += kib;
            values[MAPPINGS]++;
        }
    }
    return status && fclose(status) == 0;
}

static bool watch_slice(void *arg, const struct trace_row *row)
{
    struct peaks *watch = arg;
    uint64_t values[MEASURES] = {[SLOTS] = machine_slots(watch->trial->machine)};

    if (watch->slices++ % SAMPLE_EVERY)
        return true;
    if (!measure(values))
        return false;
    for (size_t i = 0; i < MEASURES; i++) {
        watch->whole[i] = max_u64(watch->whole[i], values[i]);
        if (row->context > 0 && row->context <= watch->tenth)
            watch->early[i] = watch->whole[i];
    }
    return true;
}

static bool watch_growth(struct bench *bench)
{
    static const char *const names[MEASURES][2] = {
        {"resident memory", "KiB"}, {"mappings", "mappings"}, {"memory slots", "slots"}};
    const unsigned count = bench->quick ? 400 : 20000;
    struct trial *trial = trial_create("adaptive", "forks %u", count);
    struct peaks watch = {.trial = trial, .tenth = count / 10};
    char name[2][32];

    if (!trial)
        return false;
    trial->run.timeline_slice = watch_slice;
    trial->run.arg = &watch;
    snprintf(name[0], sizeof(name[0]), "most in %u forks", count / 10);
    snprintf(name[1], sizeof(name[1]), "most in %u forks", count);

    bool ok = trial_run(trial, 1) >= 0;

    for (size_t i = 0; ok && i < MEASURES; i++) {
        bench_add(bench, names[i][0], name[0], (double)watch.early[i], names[i][1], NULL, NULL);
        bench_add(bench, names[i][0], name[1], (double)watch.whole[i], names[i][1], NULL, NULL);
    }
    trial_destroy(trial);
    return ok;
}

static bool run(struct bench *bench)
{
    return !bench_has_kvm(bench) ||
           (watch_growth(bench) && race_forks(bench) && race_switches(bench));
}

const struct benchmark bench_processes = {
    "processes", "fork beside one more guest, and what ended processes leave", run};
