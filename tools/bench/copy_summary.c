/* The copy sweep against its targets, and then by size, state, placement and kernel. */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "tools/bench/copy_sweep.h"

#define ASSUMED_L2 (256 * KIB)
#define NOTE_MAX   160

/* Ratios of speeds, one for each of some cells. */
struct tally {
    size_t count, met;
    double target, log_sum, least;
    const char *least_at;
};

static void add(struct tally *tally, double ratio, const struct sweep_cell *at)
{
    if (tally->count++ == 0 || ratio < tally->least) {
        tally->least = ratio;
        tally->least_at = at->name;
    }
    tally->met += ratio >= tally->target;
    tally->log_sum += log(ratio);
}

static double mean(const struct tally *tally)
{
    return exp(tally->log_sum / (double)tally->count);
}

static void show_mean(struct bench *bench, const char *group, const char *name,
                      const struct tally *tally)
{
    char note[NOTE_MAX];

    if (tally->count == 0)
        return;
    snprintf(note, sizeof(note), "least %.2f at %s", tally->least, tally->least_at);
    bench_add(bench, group, name, mean(tally), "x speed", NULL, note);
}

/* For a target that every cell must meet. */
static void show_least(struct bench *bench, const char *name, const struct tally *tally)
{
    char note[NOTE_MAX];

    if (tally->count == 0)
        return;
    snprintf(note, sizeof(note), "%s: %zu of %zu cells reach %.2f; mean %.2f; least at %s",
             tally->met == tally->count ? "met" : "MISSED", tally->met, tally->count, tally->target,
             mean(tally), tally->least_at);
    bench_add(bench, "target", name, tally->least, "x speed", NULL, note);
}

/*
 * A choice sees addresses and a size, but not what is cached or what will be read. This is its
 * speed over that of the one kernel that does best in all the cells that it cannot tell from `at`.
 */
static double over_best_blind(const struct sweep *sweep, const struct sweep_cell *at)
{
    double least = INFINITY;

    for (size_t kernel = RIVAL_FIRST_KERNEL; kernel < sweep->rival_count; kernel++) {
        struct tally tally = {0};

        for (const struct sweep_cell *c = sweep->cells; c < sweep->cells + sweep->count; c++) {
            if (c->cell.size == at->cell.size && c->placement == at->placement)
                add(&tally, c->speed[RIVAL_AUTOMATIC] / c->speed[kernel], c);
        }
        least = fmin(least, mean(&tally));
    }
    return least;
}

static size_t rival_named(const struct sweep *sweep, const char *name)
{
    size_t i = 0;

    while (i + 1 < sweep->rival_count && strcmp(sweep->rivals[i].name, name) != 0)
        i++;
    return i;
}

static void show_targets(struct bench *bench, const struct sweep *sweep)
{
    struct tally all = {0}, fair = {0}, floor = {.target = TARGET_FLOOR};
    struct tally large = {.target = TARGET_LARGE}, best = {.target = TARGET_BEST};
    struct tally integer = {.target = TARGET_INTEGER}, hot_integer = {0}, blind = {0};
    size_t integer_rival = rival_named(sweep, "integer"), l2 = ASSUMED_L2;
    char note[NOTE_MAX];

#ifdef _SC_LEVEL2_CACHE_SIZE
    if (sysconf(_SC_LEVEL2_CACHE_SIZE) > 0)
        l2 = (size_t)sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    for (const struct sweep_cell *c = sweep->cells; c < sweep->cells + sweep->count; c++) {
        double speed = c->speed[RIVAL_AUTOMATIC];
        bool hot_unread = c->cell.warmth == WARMTH_HOT && !c->cell.read;

        add(&all, speed, c);
        add(&floor, speed, c);
        add(&best, speed / c->speed[c->best], c);
        if (c->placement != PLACED_NEAR_0)
            add(&fair, speed, c);
        if (c->cell.size >= LARGE_FROM)
            add(&large, speed, c);
        if (hot_unread)
            add(&blind, over_best_blind(sweep, c), c);
        if (c->cell.size < INTEGER_FROM || c->cell.size > l2)
            continue;
        add(&integer, speed / c->speed[integer_rival], c);
        if (hot_unread)
            add(&hot_integer, speed / c->speed[integer_rival], c);
    }
    snprintf(note, sizeof(note), "%s: the geometric mean of %zu cells must reach %.2f",
             mean(&all) >= TARGET_MEAN ? "met" : "MISSED", all.count, TARGET_MEAN);
    bench_add(bench, "target", "libc, mean", mean(&all), "x speed", NULL, note);
    show_least(bench, "libc, from 32 MiB", &large);
    show_least(bench, "libc, every cell", &floor);
    show_least(bench, "best kernel", &best);
    show_least(bench, "integer, 2 KiB to L2", &integer);

    /* Where libc falls into the collapse of `rep movsb`, those cells alone lift the mean. */
    show_mean(bench, "also", "libc, not distance 16", &fair);
    show_mean(bench, "also", "integer, hot and unread", &hot_integer);
    snprintf(note, sizeof(note), "the best for a size and placement in all states; least %.2f",
             blind.least);
    bench_add(bench, "also", "best blind choice", mean(&blind), "x speed", NULL, note);
}

static void show_parts(struct bench *bench, const struct sweep *sweep)
{
    struct tally size = {0}, states[WARMTH_COUNT][2] = {0}, placements[PLACED_COUNT] = {0};
    const struct sweep_cell *end = sweep->cells + sweep->count;
    char name[NOTE_MAX];

    for (const struct sweep_cell *c = sweep->cells; c < end; c++) {
        add(&size, c->speed[RIVAL_AUTOMATIC], c);
        add(&states[c->cell.warmth][c->cell.read], c->speed[RIVAL_AUTOMATIC], c);
        add(&placements[c->placement], c->speed[RIVAL_AUTOMATIC], c);
        if (c + 1 == end || c[1].cell.size != c->cell.size) {
            snprintf(name, sizeof(name), "%s, %s", copy_size_name(c->cell.size), c->chosen);
            show_mean(bench, "automatic/libc", name, &size);
            size = (struct tally){0};
        }
    }
    for (enum warmth warmth = 0; warmth < WARMTH_COUNT; warmth++) {
        for (int read = 0; read < 2; read++) {
            snprintf(name, sizeof(name), "%s, %s", copy_warmth_name(warmth),
                     read ? "read" : "unread");
            show_mean(bench, "automatic/libc", name, &states[warmth][read]);
        }
    }
    for (enum placement placed = 0; placed < PLACED_COUNT; placed++)
        show_mean(bench, "automatic/libc", copy_placement_name(placed), &placements[placed]);
}

static void show_kernels(struct bench *bench, const struct sweep *sweep)
{
    for (size_t kernel = RIVAL_FIRST_KERNEL; kernel < sweep->rival_count; kernel++) {
        struct tally tally = {0};
        size_t wins = 0;
        char note[NOTE_MAX];

        for (const struct sweep_cell *c = sweep->cells; c < sweep->cells + sweep->count; c++) {
            add(&tally, c->speed[kernel], c);
            wins += c->best == kernel;
        }
        snprintf(note, sizeof(note), "the best kernel in %zu cells", wins);
        bench_add(bench, "kernel/libc", sweep->rivals[kernel].name, mean(&tally), "x speed", NULL,
                  note);
    }
}

void copy_summarize(struct bench *bench, const struct sweep *sweep)
{
    show_targets(bench, sweep);
    show_parts(bench, sweep);
    show_kernels(bench, sweep);
}
