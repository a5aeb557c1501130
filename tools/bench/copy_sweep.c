/* Every kernel, the automatic choice and libc, over sizes, states of the cache and placements. */
#include "tools/bench/copy_sweep.h"

#include <stdlib.h>
#include <string.h>

static const size_t sizes[] = {64,        200,       512,     2 * KIB, 8 * KIB,  32 * KIB,
                               128 * KIB, 512 * KIB, 2 * MIB, 8 * MIB, 32 * MIB, 256 * MIB};

static const struct {
    const char *name;
    size_t src_offset, dst_offset;
} placements[PLACED_COUNT] = {
    [PLACED_ALIGNED] = {"aligned", 0, VFPU_PAGE_SIZE / 2},
    [PLACED_MISALIGNED] = {"misaligned", 3, VFPU_PAGE_SIZE / 2 + 41},
    [PLACED_NEAR_0] = {"distance 16", 0, 16},
    [PLACED_NEAR_4096] = {"distance 4080", 16, 0},
};

const char *copy_placement_name(enum placement placement)
{
    return placements[placement].name;
}

static void enlist(const struct bench *bench, struct sweep *sweep)
{
    sweep->rivals[RIVAL_LIBC] = (struct copy_rival){"libc", memcpy};
    sweep->rivals[RIVAL_AUTOMATIC] = (struct copy_rival){"automatic", vfpu_memcpy};
    sweep->rival_count = RIVAL_FIRST_KERNEL;
    for (unsigned i = 0; vfpu_copy_kernel_name(i); i++) {
        struct copy_rival kernel = {vfpu_copy_kernel_name(i), vfpu_copy_kernel(i)};

        if (kernel.copy)
            sweep->rivals[sweep->rival_count++] = kernel;
        else
            bench_skip(bench, kernel.name, "this processor lacks it");
    }
}

static bool measure(struct bench *bench, const struct copy_arena *arena, const struct sweep *sweep,
                    struct sweep_cell *at)
{
    const struct copy_cell *cell = &at->cell;
    struct rival results[COPY_RIVALS_MAX];

    snprintf(at->name, sizeof(at->name), "%s, %s, %s, %s", copy_size_name(cell->size),
             copy_warmth_name(cell->warmth), cell->read ? "read" : "unread",
             copy_placement_name(at->placement));
    at->chosen = vfpu_copy_kernel_name(
        vfpu_copy_choice(arena->dst + cell->dst_offset, arena->src + cell->src_offset, cell->size));
    if (!copy_race(bench, arena, cell, sweep->rivals, sweep->rival_count, results))
        return false;
    at->best = RIVAL_FIRST_KERNEL;
    for (size_t i = 0; i < sweep->rival_count; i++) {
        at->speed[i] = 1 / results[i].ratio.median;
        if (i > RIVAL_FIRST_KERNEL && at->speed[i] > at->speed[at->best])
            at->best = i;
        if (bench->verbose)
            bench_add(bench, at->name, results[i].name, (double)cell->size / results[i].ns.median,
                      "GB/s", i == RIVAL_LIBC ? NULL : &results[i].ratio,
                      i == RIVAL_AUTOMATIC ? at->chosen : NULL);
    }
    return true;
}

static void plan(struct sweep *sweep, size_t size)
{
    for (enum warmth warmth = 0; warmth < (size < UNCACHED_FROM ? WARMTH_COUNT : 1); warmth++) {
        for (int read = 0; read < 2; read++) {
            for (enum placement placed = 0; placed < PLACED_COUNT; placed++) {
                sweep->cells[sweep->count++] = (struct sweep_cell){
                    .cell = {size, warmth, read, placements[placed].src_offset,
                             placements[placed].dst_offset},
                    .placement = placed,
                };
            }
        }
    }
}

bool copy_sweep(struct bench *bench, const struct copy_arena *arena, size_t largest)
{
    struct sweep sweep = {
        .cells = calloc(COUNT_OF(sizes) * WARMTH_COUNT * 2 * PLACED_COUNT, sizeof(*sweep.cells))};
    bool ok = true;

    if (!sweep.cells) {
        cli_error("out of memory");
        return false;
    }
    enlist(bench, &sweep);
    for (size_t i = 0; i < COUNT_OF(sizes) && sizes[i] <= largest; i++)
        plan(&sweep, sizes[i]);
    for (size_t i = 0; ok && i < sweep.count; i++)
        ok = measure(bench, arena, &sweep, &sweep.cells[i]);
    if (ok)
        copy_summarize(bench, &sweep);
    free(sweep.cells);
    return ok;
}
