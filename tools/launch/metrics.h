/* The numbers in a report that `compare` and `diff` work with. */
#ifndef TOOLS_LAUNCH_METRICS_H
#define TOOLS_LAUNCH_METRICS_H

#include <jansson.h>
#include <stdint.h>

#define ALL_GUESTS SIZE_MAX

/* A number in a report or in one of its guests: `key`, inside `group` unless that is NULL. */
struct metric {
    const char *name, *group, *key;
};

/* What a run and each of its guests count. Their order is that of `compare`'s CSV. */
enum count {
    COUNT_EXITS,
    COUNT_TRAPS,
    COUNT_SYSCALLS,
    COUNT_PREEMPTIONS,
    COUNT_FAULTS,
    COUNT_SAVES,
    COUNT_RESTORES,
    COUNT_PRELOADS,
    COUNT_OWNER_HITS,
    COUNT_REMOTE_FLUSHES,
    COUNT_ASSUMED,
    COUNTS,
};

/* What else a whole run counts. */
enum {
    RUN_COUNT_SWITCHES,
    RUN_COUNT_SLICES,
    RUN_COUNT_MIGRATIONS,
    RUN_COUNT_READS,
    RUN_COUNT_WRITES,
    RUN_COUNT_SCAN_EXITS,
    RUN_COUNTS,
};

extern const struct metric metric_counts[COUNTS], metric_run_counts[RUN_COUNTS];
extern const struct metric metric_wall, metric_switches, metric_slices, metric_fpu_slices;

/* A guest has slices where the whole run has switches. */
const struct metric *metric_turns(size_t guest);

/* NULL if the report lacks it. */
const json_t *metric_find(const struct metric *metric, const json_t *report, size_t guest);

/* 0 if the report lacks it. */
double metric_value(const struct metric *metric, const json_t *report, size_t guest);

#endif
