/* Timing copies whose buffers are in a known state of the cache. */
#ifndef TOOLS_BENCH_COPY_H
#define TOOLS_BENCH_COPY_H

#include <vfpu/copy.h>

#include "tools/bench/bench.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* So little of a copy this long is in any cache that one state stands for all three. */
#define UNCACHED_FROM (128 * MIB)

enum warmth {
    WARMTH_HOT,    /* both ranges have just been used, and are cached as far as they fit */
    WARMTH_PARTLY, /* then a random half of the pages of each was flushed */
    WARMTH_COLD,   /* all was flushed */
    WARMTH_COUNT,
};

/* Two buffers, on huge pages where the system gives them. */
struct copy_arena {
    unsigned char *src, *dst;
    size_t size; /* of each */
};

/* One point of the sweep. */
struct copy_cell {
    size_t size;
    enum warmth warmth;
    bool read;                     /* each line of the result is read, inside the timing */
    size_t src_offset, dst_offset; /* from the start of a page */
};

struct copy_rival {
    const char *name;
    vfpu_copy_fn *copy;
};

#define COPY_RIVALS_MAX (VFPU_COPY_KERNELS_MAX + 2)

/* Has room for any cell of up to `largest` bytes. Reports a failure. */
bool copy_arena_open(struct copy_arena *arena, size_t largest);
void copy_arena_close(struct copy_arena *arena);

/* Fills `results` with the time of one copy by each rival. */
bool copy_race(const struct bench *bench, const struct copy_arena *arena,
               const struct copy_cell *cell, const struct copy_rival *rivals, size_t count,
               struct rival *results);

const char *copy_warmth_name(enum warmth warmth);

/* Such as "32 KiB". Lasts until the next call. */
const char *copy_size_name(size_t size);

/* The parts of the benchmark. */
bool copy_bench_mixes(struct bench *bench, const struct copy_arena *arena);
bool copy_sweep(struct bench *bench, const struct copy_arena *arena, size_t largest);
bool copy_bench_borrow(struct bench *bench, const struct copy_arena *arena);

#endif
