/* One workload's runs under each policy, and what they show. */
#ifndef TOOLS_COMPARE_COMPARISON_H
#define TOOLS_COMPARE_COMPARISON_H

#include "tools/replay/study.h"
#include "vcpu/sample.h"

#define RUNS_MAX   1001
#define ALL_GUESTS SIZE_MAX

struct comparison {
    const char *name, *summary;
    const struct policy_list *policies;
    bool emulated;                     /* so times mean nothing */
    json_t *reports[CLI_POLICIES_MAX]; /* for each policy, an array with each run's report */
    /* For the page: one more run's schedule, and the host's costs. No rows if not recorded. */
    struct trace trace;
    struct unit_costs costs;
};

/* A number in a report or in one of its guests: `key`, in the object `group` unless that is NULL.
 */
struct metric {
    const char *name, *group, *key;
};

extern const struct metric metric_wall, metric_switches, metric_traps;

size_t comparison_runs(const struct comparison *comparison);
const json_t *comparison_guests(const struct comparison *comparison, size_t policy);

struct summary comparison_summary(const struct comparison *comparison, size_t policy, size_t guest,
                                  const struct metric *metric);

/* The policy with the lowest median time. */
size_t comparison_fastest(const struct comparison *comparison);

/* Whether the runs can show any difference in time. */
bool comparison_is_timed(const struct comparison *comparison);

/* Whether `policy` is slower than `other` by more than the noise. */
bool comparison_slower(const struct comparison *comparison, size_t policy, size_t other);

/* The verdict in a sentence or two. The caller frees it. NULL if memory runs out. */
char *comparison_verdict(const struct comparison *comparison);

/* A new array of sentences on what makes the figures less than they seem, or NULL. */
json_t *comparison_warnings(const struct comparison *comparison);

/* A guest's number, from 1, and its command line. The caller frees it. NULL if memory runs out. */
char *comparison_guest_name(const struct comparison *comparison, size_t guest);

/* These report their own errors. */
bool print_comparison(const struct comparison *comparison, bool per_guest, FILE *out);
bool print_overview(const struct comparison *comparisons, size_t count, FILE *out);
bool print_comparisons_csv(const struct comparison *comparisons, size_t count, bool per_guest,
                           FILE *out);
bool print_comparisons_json(const struct comparison *comparisons, size_t count, FILE *out);
bool write_comparisons_page(const struct comparison *comparisons, size_t count, bool per_guest,
                            char *const *argv, FILE *out);

#define TABLE_COLUMNS_MAX 64

/* A table that owns its list of columns, and so must not move. */
struct wide_table {
    struct table table;
    const char *columns[TABLE_COLUMNS_MAX + 1];
};

/* These start the table. It has a row for each policy, of the whole run or of one guest. */
void comparison_table(const struct comparison *comparison, size_t guest, struct wide_table *wide);
/* A row for each workload, with each policy's time against the fastest's. */
void overview_table(const struct comparison *comparisons, size_t count, struct wide_table *wide);

/* The verdict over several workloads. The caller frees it. NULL if memory runs out. */
char *overview_verdict(const struct comparison *comparisons, size_t count);

#endif
