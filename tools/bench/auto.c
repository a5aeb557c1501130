/* `auto` against the best other policy, on generated traces. Nothing is timed. */
#include <math.h>
#include <stdlib.h>

#include "tools/bench/auto_cell.h"
#include "tools/bench/bench.h"

#define SEED        2006
#define SHORT_BOUND 0.20
#define LONG_BOUND  0.15
#define AIM         0.10
#define UNIT        "% of eager"
#define TEXT_MAX    160

static const unsigned lengths[] = {100, 300, 1000, AUTO_LONG_LIFE};
static const unsigned context_counts[] = {2, 3, 4, 8, 16};

/* The cells of one family of patterns at one length. */
struct tally {
    char group[TEXT_MAX];
    double bound;
    unsigned cells, within_bound, within_aim;
    double worst;
    char worst_at[2 * TEXT_MAX];
    double whole_sum, whole_worst; /* of the excess with no trap allowed */
};

static void add_cell(struct bench *bench, struct tally *tally, const struct pattern *pattern,
                     unsigned contexts, const struct auto_cell *cell)
{
    char note[TEXT_MAX];

    snprintf(note, sizeof(note), "%u contexts, trap %g: auto %.3f, %s %.3f", contexts, cell->trap,
             cell->cost, cell->rival, cell->rival_cost);
    if (bench->verbose)
        bench_add(bench, tally->group, pattern->name, 100 * cell->excess, UNIT, NULL, note);
    if (cell->excess > tally->worst) {
        tally->worst = cell->excess;
        snprintf(tally->worst_at, sizeof(tally->worst_at), "%s, %s", pattern->name, note);
    }
    tally->cells++;
    tally->within_bound += cell->excess <= tally->bound;
    tally->within_aim += cell->excess <= AIM;
    tally->whole_sum += cell->cost - cell->rival_cost;
    tally->whole_worst = fmax(tally->whole_worst, cell->cost - cell->rival_cost);
}

static void add_summary(struct bench *bench, const struct tally *tally, bool long_life)
{
    char note[TEXT_MAX];

    snprintf(note, sizeof(note), "%s: %u of %u cells are within %g%%%s, and %u within %g%%",
             tally->within_bound == tally->cells ? "met" : "MISSED", tally->within_bound,
             tally->cells, 100 * tally->bound, long_life ? "" : " and a trap a context",
             tally->within_aim, 100 * AIM);
    bench_add(bench, tally->group, "mean", 100 * tally->whole_sum / tally->cells, UNIT, NULL, note);
    bench_add(bench, tally->group, "worst", 100 * tally->whole_worst, UNIT, NULL,
              long_life ? tally->worst_at : NULL);
    if (!long_life)
        bench_add(bench, tally->group, "worst, less a trap a context", 100 * tally->worst, UNIT,
                  NULL, tally->worst_at);
}

static bool run_family(struct bench *bench, const struct pattern_family *family, unsigned slices)
{
    const bool long_life = slices >= AUTO_LONG_LIFE;
    struct tally tally = {.bound = long_life ? LONG_BOUND : SHORT_BOUND,
                          .worst = -INFINITY,
                          .whole_worst = -INFINITY};
    struct auto_cell cells[AUTO_TRAP_COSTS];
    uint64_t seed = (uint64_t)SEED * slices;

    snprintf(tally.group, sizeof(tally.group), "%u slices, %s", slices, family->name);
    for (const struct pattern *pattern = family->patterns; pattern->name; pattern++) {
        for (size_t i = 0; i < (bench->quick ? 1 : COUNT_OF(context_counts)); i++) {
            if (!auto_judge(pattern, context_counts[i], slices, ++seed, cells))
                return false;
            for (size_t trap = 0; trap < AUTO_TRAP_COSTS; trap++)
                add_cell(bench, &tally, pattern, context_counts[i], &cells[trap]);
        }
    }
    add_summary(bench, &tally, long_life);
    return true;
}

static bool run(struct bench *bench)
{
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        for (const struct pattern_family *family = pattern_families; family->name; family++) {
            if (!run_family(bench, family, lengths[i]))
                return false;
        }
    }
    return true;
}

const struct benchmark bench_auto = {
    "auto", "what auto costs beyond the best other policy, on generated traces", run};
