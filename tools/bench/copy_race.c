/*
 * One cell's measurement. Before each timed batch the cache is put in the cell's state, so that no
 * rival inherits what another left. Short copies are too quick to time alone: a hot batch repeats
 * one, and any other visits many slots, in an order that no prefetcher can follow.
 */
#include <cpuid.h>
#include <immintrin.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "tools/bench/copy.h"

#define LINE      ((size_t)64)
#define PAGE      ((size_t)VFPU_PAGE_SIZE)
#define HUGE_PAGE (2 * MIB)

#define SLOTS_MAX       256
#define SLOT_BYTES      (256 * KIB) /* copied in one batch of slots, if the size allows */
#define SLOT_SLACK      (3 * PAGE)  /* for a slot's offsets, and a gap after it */
#define ROUNDS_BYTES    (32 * MIB)  /* what each rival copies in a cell, within these limits */
#define ROUNDS_MIN      3
#define ROUNDS_MAX      31
#define HOT_BYTES       MIB
#define HOT_REPEATS_MAX 4096

#define SETTLE_FROM MIB /* shorter copies stay in the caches of one core */

/* A long copy is likely to be preempted, and can afford a clock that leaves that time out. */
#define OWN_TIME_FROM (8 * MIB)

struct batch {
    const struct copy_cell *cell;
    size_t slots, repeats;
    unsigned char *src[SLOTS_MAX], *dst[SLOTS_MAX];
};

typedef double site_fn(const struct batch *batch);

struct turn {
    const struct batch *batch;
    site_fn *site;
};

static uint32_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u; /* Knuth's MMIX */
    return (uint32_t)(*state >> 33);
}

static size_t round_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit * unit;
}

static size_t clamp(size_t value, size_t least, size_t most)
{
    return value < least ? least : value > most ? most : value;
}

bool copy_arena_open(struct copy_arena *arena, size_t largest)
{
    size_t size = round_up(largest + SLOT_BYTES + SLOTS_MAX * (SLOT_SLACK + PAGE), HUGE_PAGE);
    void *memory;
    int error = posix_memalign(&memory, HUGE_PAGE, 2 * size);
    uint64_t seed = 1;

    if (error) {
        cli_error("bench copy: cannot allocate %zu MiB: %s", 2 * size / MIB, strerror(error));
        return false;
    }
    madvise(memory, 2 * size, MADV_HUGEPAGE); /* only a wish */
    *arena = (struct copy_arena){memory, (unsigned char *)memory + size, size};
    /* Not zeros, which some processors store faster than other data. */
    for (size_t i = 0; i < 2 * size / sizeof(uint64_t); i++) {
        next_random(&seed);
        ((uint64_t *)memory)[i] = seed;
    }
    return true;
}

void copy_arena_close(struct copy_arena *arena)
{
    free(arena->src);
}

static void lay_out(struct batch *batch, const struct copy_arena *arena,
                    const struct copy_cell *cell)
{
    bool hot = cell->warmth == WARMTH_HOT;
    size_t stride = round_up(cell->size, PAGE) + SLOT_SLACK;
    uint64_t seed = 1;

    batch->cell = cell;
    batch->slots = hot ? 1 : clamp(SLOT_BYTES / cell->size, 1, SLOTS_MAX);
    batch->repeats = hot ? clamp(HOT_BYTES / cell->size, 1, HOT_REPEATS_MAX) : 1;
    for (size_t i = 0; i < batch->slots; i++) {
        size_t other = next_random(&seed) % (i + 1);
        /* Short slots start on different lines, or all would fall in the same few cache sets. */
        size_t start = i * stride + (cell->size < PAGE ? i * LINE % PAGE : 0);

        if (other != i) {
            batch->src[i] = batch->src[other];
            batch->dst[i] = batch->dst[other];
        }
        batch->src[other] = arena->src + start + cell->src_offset;
        batch->dst[other] = arena->dst + start + cell->dst_offset;
    }
}

static bool has_clflushopt(void)
{
    static int known = -1;
    unsigned eax, ebx, ecx, edx;

    if (known < 0)
        known = __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ebx & bit_CLFLUSHOPT);
    return known;
}

__attribute__((target("clflushopt"))) static void flush(unsigned char *start, size_t size)
{
    bool unordered = has_clflushopt(); /* many times faster on Intel */

    for (unsigned char *line = start - (uintptr_t)start % LINE; line < start + size; line += LINE) {
        if (unordered)
            _mm_clflushopt(line);
        else
            _mm_clflush(line);
    }
}

static void flush_some(unsigned char *start, size_t size, uint64_t *seed)
{
    for (size_t done = 0; done < size; done += PAGE) {
        if (next_random(seed) & 1)
            flush(start + done, size - done < PAGE ? size - done : PAGE);
    }
}

static void prepare(const struct batch *batch)
{
    size_t size = batch->cell->size;
    uint64_t seed = 1;

    for (size_t slot = 0; slot < batch->slots; slot++) {
        volatile unsigned char *src = batch->src[slot], *dst = batch->dst[slot];

        if (batch->cell->warmth == WARMTH_COLD) {
            flush(batch->src[slot], size);
            flush(batch->dst[slot], size);
            continue;
        }
        for (size_t i = 0; i < size; i += LINE)
            dst[i] = src[i];
        dst[size - 1] = src[size - 1];
    }
    for (size_t slot = 0; batch->cell->warmth == WARMTH_PARTLY && slot < batch->slots; slot++) {
        flush_some(batch->src[slot], size, &seed);
        flush_some(batch->dst[slot], size, &seed);
    }
    _mm_mfence();
}

static double thread_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

__attribute__((always_inline)) static inline double time_batch(const struct batch *batch,
                                                               vfpu_copy_fn *copy)
{
    const size_t size = batch->cell->size, read_size = batch->cell->read ? size : 0;
    double (*const now_ns)(void) = size < OWN_TIME_FROM ? bench_now_ns : thread_now_ns;
    double start = now_ns();

    for (size_t slot = 0; slot < batch->slots; slot++) {
        unsigned char *dst = batch->dst[slot], *src = batch->src[slot];

        for (size_t left = batch->repeats; left > 0; left--) {
            copy(dst, src, size);
            for (size_t i = 0; i < read_size; i += LINE)
                (void)((volatile unsigned char *)dst)[i];
        }
    }
    _mm_mfence(); /* stores still on their way belong to this batch */
    return (now_ns() - start) / (double)(batch->slots * batch->repeats);
}

/*
 * An indirect call that has seen several targets is slower for all but one of them, by a third of a
 * short copy. So each function is called from a place of its own, as it would be in a program.
 */
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define SITES(X)    EIGHT(X, 00) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) /* 0 to 31, in octal */
#define DEFINE_SITE(n)                                                             \
    __attribute__((aligned(64))) static double site_##n(const struct batch *batch) \
    {                                                                              \
        return time_batch(batch, site_targets[n]);                                 \
    }
#define NAME_SITE(n) site_##n,

static vfpu_copy_fn *site_targets[COPY_RIVALS_MAX];
SITES(DEFINE_SITE)
static site_fn *const sites[] = {SITES(NAME_SITE)};

static site_fn *site_for(vfpu_copy_fn *copy)
{
    for (size_t i = 0; i < COUNT_OF(sites); i++) {
        if (!site_targets[i] || site_targets[i] == copy) {
            site_targets[i] = copy;
            return sites[i];
        }
    }
    return NULL;
}

static double take_turn(void *arg, uint64_t count)
{
    const struct turn *turn = arg;
    const struct copy_cell *cell = turn->batch->cell;
    double ns = 0;

    /* What the last cache keeps depends on several passes, and so on the rival that ran before. */
    if (cell->warmth != WARMTH_COLD && cell->size >= SETTLE_FROM && cell->size < UNCACHED_FROM)
        turn->site(turn->batch);
    while (count-- > 0) {
        prepare(turn->batch);
        ns += turn->site(turn->batch);
    }
    return ns;
}

bool copy_race(const struct bench *bench, const struct copy_arena *arena,
               const struct copy_cell *cell, const struct copy_rival *rivals, size_t count,
               struct rival *results)
{
    struct batch batch;
    struct turn turns[COPY_RIVALS_MAX];

    lay_out(&batch, arena, cell);
    for (size_t i = 0; i < count; i++) {
        turns[i] = (struct turn){&batch, site_for(rivals[i].copy)};
        if (!turns[i].site) {
            cli_error("bench copy: no call site is left for %s", rivals[i].name);
            return false;
        }
        results[i] =
            (struct rival){.name = rivals[i].name, .run = take_turn, .arg = &turns[i], .count = 1};
    }
    return bench_race(bench, results, count,
                      (unsigned)clamp(ROUNDS_BYTES / cell->size, ROUNDS_MIN, ROUNDS_MAX) | 1, 0);
}

const char *copy_warmth_name(enum warmth warmth)
{
    static const char *const names[WARMTH_COUNT] = {"hot", "partly cached", "cold"};

    return names[warmth];
}

const char *copy_size_name(size_t size)
{
    static char name[32];

    if (size % MIB == 0)
        snprintf(name, sizeof(name), "%zu MiB", size / MIB);
    else if (size % KIB == 0)
        snprintf(name, sizeof(name), "%zu KiB", size / KIB);
    else
        snprintf(name, sizeof(name), "%zu B", size);
    return name;
}
