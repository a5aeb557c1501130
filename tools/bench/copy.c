/* fpuvm bench copy: short mixes, the sweep, and then the questions that it leaves open. */
#include "tools/bench/copy.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#define LARGEST       (256 * MIB)
#define LARGEST_QUICK (2 * MIB)

#define DISTANCE_SIZE  (16 * KIB)
#define DISTANCE_REACH 256 /* every distance this near to 0 or 4,096 is tried */
#define DISTANCE_STEP  61  /* and a sample of the others, at all alignments */

static vfpu_copy_fn *kernel_named(const char *name)
{
    for (unsigned i = 0; vfpu_copy_kernel_name(i); i++) {
        if (strcmp(vfpu_copy_kernel_name(i), name) == 0)
            return vfpu_copy_kernel(i);
    }
    return NULL;
}

/* On AMD, `rep movsb` collapses when dst is just above src, counted within a page. */
static bool sweep_distances(struct bench *bench, const struct copy_arena *arena)
{
    const struct copy_rival rivals[] = {
        {"libc", memcpy}, {"automatic", vfpu_memcpy}, {"rep-movs", kernel_named("rep-movs")}};
    double worst[COUNT_OF(rivals)] = {0};
    size_t worst_at[COUNT_OF(rivals)] = {0};
    struct copy_cell cell = {.size = DISTANCE_SIZE};

    for (; cell.dst_offset < VFPU_PAGE_SIZE; cell.dst_offset++) {
        struct rival results[COUNT_OF(rivals)];

        if (cell.dst_offset > DISTANCE_REACH && cell.dst_offset < VFPU_PAGE_SIZE - DISTANCE_REACH &&
            cell.dst_offset % DISTANCE_STEP)
            continue;
        if (!copy_race(bench, arena, &cell, rivals, COUNT_OF(rivals), results))
            return false;
        for (size_t i = 0; i < COUNT_OF(rivals); i++) {
            if (results[i].ns.median > worst[i]) {
                worst[i] = results[i].ns.median;
                worst_at[i] = cell.dst_offset;
            }
        }
    }
    for (size_t i = 0; i < COUNT_OF(rivals); i++) {
        char note[80];

        snprintf(note, sizeof(note), "%s, hot, (dst - src) mod 4096 = %zu",
                 copy_size_name(cell.size), worst_at[i]);
        bench_add(bench, "worst distance", rivals[i].name, (double)cell.size / worst[i], "GB/s",
                  NULL, note);
    }
    return true;
}

/* Non-temporal stores lose where the result would have stayed in the cache, and is then read. */
static bool sweep_cache_edge(struct bench *bench, const struct copy_arena *arena, size_t largest)
{
    static const size_t sizes[] = {2 * MIB,  4 * MIB,  8 * MIB,  12 * MIB, 16 * MIB,
                                   24 * MIB, 32 * MIB, 48 * MIB, 64 * MIB};
    unsigned bypass = vfpu_copy_pages_choice(SIZE_MAX / VFPU_PAGE_SIZE);
    const struct copy_rival rivals[] = {{"libc", memcpy},
                                        {"automatic", vfpu_memcpy},
                                        {vfpu_copy_kernel_name(bypass), vfpu_copy_kernel(bypass)}};

    for (size_t i = 0; i < 2 * COUNT_OF(sizes) && sizes[i / 2] <= largest; i++) {
        struct copy_cell cell = {sizes[i / 2], WARMTH_HOT, i % 2, 0, VFPU_PAGE_SIZE / 2};
        unsigned chosen = vfpu_copy_choice(arena->dst + cell.dst_offset, arena->src, cell.size);
        struct rival results[COUNT_OF(rivals)];
        char name[40], note[80];

        if (!copy_race(bench, arena, &cell, rivals, COUNT_OF(rivals), results))
            return false;
        snprintf(name, sizeof(name), "%s, %s", copy_size_name(cell.size),
                 cell.read ? "read" : "unread");
        snprintf(note, sizeof(note), "by %s; %s makes %.2f", vfpu_copy_kernel_name(chosen),
                 results[2].name, 1 / results[2].ratio.median);
        bench_add(bench, "cache edge", name, 1 / results[1].ratio.median, "x speed",
                  &results[1].ratio, note);
    }
    return true;
}

static void *page_by_page(void *dst, const void *src, size_t size)
{
    for (size_t at = 0; at < size; at += VFPU_PAGE_SIZE)
        vfpu_memcpy((char *)dst + at, (const char *)src + at, VFPU_PAGE_SIZE);
    return dst;
}

static void *copy_pages(void *dst, const void *src, size_t size)
{
    vfpu_copy_pages(dst, src, size / VFPU_PAGE_SIZE);
    return dst;
}

static void *zero_pages(void *dst, const void *src, size_t size)
{
    (void)src;
    vfpu_zero_pages(dst, size / VFPU_PAGE_SIZE);
    return dst;
}

static void *zero_by_libc(void *dst, const void *src, size_t size)
{
    (void)src;
    return memset(dst, 0, size);
}

static bool compare_pages(struct bench *bench, const struct copy_arena *arena, size_t largest)
{
    static const struct {
        const char *group;
        struct copy_rival rivals[2];
        size_t smallest;
    } pairs[] = {
        {"linear", {{"page by page", page_by_page}, {"one copy", vfpu_memcpy}}, 64 * KIB},
        {"page copy", {{"memcpy", memcpy}, {"vfpu_copy_pages", copy_pages}}, 4 * KIB},
        {"page zero", {{"memset", zero_by_libc}, {"vfpu_zero_pages", zero_pages}}, 4 * KIB},
    };
    static const size_t sizes[] = {4 * KIB, 64 * KIB, 2 * MIB, 64 * MIB};

    for (size_t pair = 0; pair < COUNT_OF(pairs); pair++) {
        for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
            struct copy_cell cell = {sizes[i / 2], i % 2 ? WARMTH_COLD : WARMTH_HOT, false, 0, 0};
            struct rival results[2];
            char name[40], note[60];

            if (cell.size < pairs[pair].smallest || cell.size > largest)
                continue;
            if (!copy_race(bench, arena, &cell, pairs[pair].rivals, 2, results))
                return false;
            snprintf(name, sizeof(name), "%s, %s", copy_size_name(cell.size),
                     copy_warmth_name(cell.warmth));
            snprintf(note, sizeof(note), "%s against %s", results[1].name, results[0].name);
            bench_add(bench, pairs[pair].group, name, (double)cell.size / results[1].ns.median,
                      "GB/s", &results[1].ratio, note);
        }
    }
    return true;
}

/* Most rows are ratios to libc's speed, which differs much between its versions. */
static void show_libc(struct bench *bench)
{
    char version[40] = "not glibc";

    (void)confstr(_CS_GNU_LIBC_VERSION, version, sizeof(version));
    bench_add(bench, "baseline", "libc", NAN, "", NULL, version);
}

static bool run(struct bench *bench)
{
    size_t largest = bench->quick ? LARGEST_QUICK : LARGEST;
    struct copy_arena arena;
    bool ok;

    if (!copy_arena_open(&arena, largest))
        return false;
    show_libc(bench);
    ok = copy_bench_mixes(bench, &arena) && copy_sweep(bench, &arena, largest) &&
         sweep_cache_edge(bench, &arena, largest) && sweep_distances(bench, &arena) &&
         compare_pages(bench, &arena, largest) && copy_bench_borrow(bench, &arena);
    copy_arena_close(&arena);
    return ok;
}

const struct benchmark bench_copy = {"copy", "the copy kernels against libc's memcpy", run};
