/* How `auto` fares against the other policies on one generated trace. */
#ifndef TOOLS_BENCH_AUTO_CELL_H
#define TOOLS_BENCH_AUTO_CELL_H

#include "tools/bench/auto_patterns.h"

#define AUTO_TRAP_COSTS 4

/* From this many slices a context, `auto` is not allowed a trap for each context to learn by. */
#define AUTO_LONG_LIFE 20000

/* Costs are fractions of `eager`'s. */
struct auto_cell {
    double trap;       /* in pairs of a save and a restore */
    double cost;       /* of `auto` */
    const char *rival; /* the best other policy */
    double rival_cost;
    double excess; /* of `auto` over that, less the trap that a short life is allowed */
};

/* Fills a cell for each cost of a trap. Reports a failure. */
bool auto_judge(const struct pattern *pattern, unsigned contexts, unsigned slices, uint64_t seed,
                struct auto_cell cells[AUTO_TRAP_COSTS]);

#endif
