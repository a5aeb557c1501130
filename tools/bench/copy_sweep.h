/* The results of the copy sweep, between measuring them and summing them up. */
#ifndef TOOLS_BENCH_COPY_SWEEP_H
#define TOOLS_BENCH_COPY_SWEEP_H

#include "tools/bench/copy.h"

/* The automatic choice's speed, over that of another. */
#define TARGET_MEAN    1.0  /* libc */
#define TARGET_LARGE   1.10 /* libc, from LARGE_FROM up */
#define TARGET_FLOOR   0.85 /* libc, in every cell */
#define TARGET_BEST    0.95 /* the cell's best kernel */
#define TARGET_INTEGER 2.0  /* the integer kernel, from INTEGER_FROM to the size of L2 */
#define LARGE_FROM     (32 * MIB)
#define INTEGER_FROM   (2 * KIB)

enum {
    RIVAL_LIBC,
    RIVAL_AUTOMATIC,
    RIVAL_FIRST_KERNEL
};

enum placement {
    PLACED_ALIGNED,
    PLACED_MISALIGNED,
    PLACED_NEAR_0,
    PLACED_NEAR_4096,
    PLACED_COUNT,
};

struct sweep_cell {
    struct copy_cell cell;
    enum placement placement;
    char name[64];
    double speed[COPY_RIVALS_MAX]; /* each rival's, over libc's */
    size_t best;                   /* the fastest kernel, as an index of the above */
    const char *chosen;
};

struct sweep {
    struct copy_rival rivals[COPY_RIVALS_MAX];
    size_t rival_count;
    struct sweep_cell *cells; /* by rising size */
    size_t count;
};

const char *copy_placement_name(enum placement placement);
void copy_summarize(struct bench *bench, const struct sweep *sweep);

#endif
