/* Generated traces: patterns of FPU use, and orders in which contexts run. */
#ifndef TOOLS_BENCH_AUTO_PATTERNS_H
#define TOOLS_BENCH_AUTO_PATTERNS_H

#include "tools/replay/trace.h"

/* One context's use of the FPU: bursts of `on` slices, `off` slices apart. */
struct habit {
    double chance;    /* of use in a slice of a burst */
    unsigned on, off; /* with `off` 0, there is one endless burst */
    enum {
        HABIT_STAGGERED, /* each context starts at a random point of the cycle */
        HABIT_IN_STEP,   /* all start at its beginning */
        HABIT_IRREGULAR, /* `on` and `off` are the means of geometric lengths */
        HABIT_RELAY,     /* the contexts are on one after another; `off` is ignored */
    } timing;
};

enum pattern_order {
    ORDER_TURNS,       /* round-robin, on one vCPU */
    ORDER_RANDOM,      /* any context may be next */
    ORDER_SERVER,      /* the first context runs between each two of the others */
    ORDER_OVERLAPPING, /* two are alive at a time, and the older is replaced */
    ORDER_MIGRATING,   /* round-robin, each slice on either of two vCPUs */
};

struct moment;

struct pattern {
    const char *name;
    struct habit rest;
    enum pattern_order order;
    unsigned leaders; /* the first contexts, which have the other habit */
    struct habit lead;
    double (*chance)(const struct moment *now); /* of use; if set, it replaces both habits */
};

struct pattern_family {
    const char *name;
    const struct pattern *patterns; /* ends with a row of zeros */
};

/* Ends with a row of zeros. */
extern const struct pattern_family pattern_families[];

#define PATTERN_CONTEXTS_MAX 64

/* Fills an empty trace with `slices` rows for each of 2 or more contexts. Reports a failure. */
bool pattern_generate(struct trace *trace, const struct pattern *pattern, unsigned contexts,
                      unsigned slices, uint64_t seed);

#endif
