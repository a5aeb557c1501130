/* One workload's runs under each policy, and the figures that they give. */
#ifndef TOOLS_COMPARE_COMPARISON_H
#define TOOLS_COMPARE_COMPARISON_H

#include "tools/launch/metrics.h"
#include "tools/replay/study.h"
#include "vcpu/sample.h"

#define RUNS_MAX      1001
#define RUNS_TO_JUDGE 5 /* with fewer, no order of the times is unlikely enough */

enum price {
    PRICE_MAIN, /* the given costs; else this host's; else, under emulation, a kernel's */
    PRICE_KERNEL,
    PRICES,
};

struct comparison {
    const char *name, *summary; /* no summary for the user's own guests */
    bool real;                  /* the suite's, but of installed programs */
    const struct policy_list *policies;
    const struct cost_profile *prices; /* PRICES of them, in ns */
    bool emulated;                     /* so times mean nothing */
    json_t *reports[CLI_POLICIES_MAX]; /* for each policy, an array with each timed run's report */
    /* The reports of untimed runs. */
    json_t *reference;                   /* under eager */
    json_t *as_kernel[CLI_POLICIES_MAX]; /* of each policy that weighs costs, told a kernel's */
    json_t *census;     /* with the gate closed in every slice; NULL with no gate */
    struct trace trace; /* the census's schedule, if a page needs it */
    struct warnings warnings;
};

size_t comparison_runs(const struct comparison *comparison);
const json_t *comparison_guests(const struct comparison *comparison, size_t policy);

/* For ALL_GUESTS, whether any is. */
bool comparison_is_pinned(const struct comparison *comparison, size_t policy, size_t guest);

struct summary comparison_summary(const struct comparison *comparison, size_t policy, size_t guest,
                                  const struct metric *metric);
double comparison_median(const struct comparison *comparison, size_t policy,
                         const struct metric *metric);

/* Traps for each switch, or for each of a guest's slices. */
double comparison_trap_rate(const struct comparison *comparison, size_t policy, size_t guest);

/* The run nearest the median time. Costs come from one real run, so that its counts add up. */
const json_t *comparison_typical(const struct comparison *comparison, size_t policy);

/* The vCPUs' time in one of its reports. NAN under emulation. */
double comparison_run_ns(const struct comparison *comparison, const json_t *report);

struct ranking comparison_ranking(const struct comparison *comparison, enum price price);

/* How many prices are worth showing: 1 if the main one is a kernel's too. */
size_t comparison_prices(const struct comparison *comparison);

/* The policy with the lowest median time. */
size_t comparison_fastest(const struct comparison *comparison);

/* Whether the runs can show any difference in time. */
bool comparison_is_timed(const struct comparison *comparison);

/* Whether `policy` is slower by more than the noise: than `other`, or than the fastest. */
bool comparison_slower(const struct comparison *comparison, size_t policy, size_t other);
bool comparison_behind(const struct comparison *comparison, size_t policy);

/* Fills in the warnings, after all runs. */
void comparison_warn(struct comparison *comparison);

void comparison_free(struct comparison *comparison);

#endif
