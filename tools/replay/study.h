/* A list of policies on one trace: their costs, how those vary, and which to choose. */
#ifndef TOOLS_REPLAY_STUDY_H
#define TOOLS_REPLAY_STUDY_H

#include "tools/output/table.h"
#include "tools/replay/advice.h"
#include "tools/replay/play.h"

#define SWEEP_POINTS 13

/* The trap costs of the sweep, in pairs of a save and a restore. */
extern const double sweep_ratios[SWEEP_POINTS];

/* Set the first three members. Functions that return bool report their own errors. */
struct study {
    const struct trace *trace;
    const struct policy_list *policies;
    struct cost_profile profile;

    /* From study_play(). */
    struct play plays[CLI_POLICIES_MAX];
    struct play oracle, eager;
    /* From study_sweep(). */
    double swept[CLI_POLICIES_MAX][SWEEP_POINTS];
};

bool study_play(struct study *study);

/* The cost of each policy at each trap cost. Call it after study_play(). */
bool study_sweep(struct study *study);

/* These start `table`. It has a row for each policy, and then the oracle's. */
void study_table(const struct study *study, struct table *table);
/* A row for each trap cost. `columns` has room for CLI_POLICIES_MAX + 5, and must outlive it. */
void study_sweep_table(const struct study *study, const char **columns, struct table *table);
/* A row for each setting of the counter. Either may be left as the policy has it. */
bool study_counter_table(const struct study *study, bool thresholds, bool periods,
                         struct table *table);

/* A new array with an object for each trap cost at which the winner changes, or NULL. */
json_t *study_changes(const struct study *study);

/* The first of the cheapest policies. */
size_t study_winner(const struct study *study);

/* It points into the study. */
struct ranking study_ranking(const struct study *study);

/* Lines, as from prose_end(). */
char *study_verdict(const struct study *study);

/* A whole number in the table where it is one. */
void table_cost(struct table *table, double cost);

/* Charts, after study_sweep(). */
void study_draw_costs(const struct study *study, FILE *out);
bool study_draw_timeline(const struct study *study, FILE *out);

/* The whole page. `extra` is the table of a sweep that was asked for, or NULL. */
bool study_write_page(const struct study *study, const char *trace_name, const struct table *extra,
                      char *const *argv, FILE *out);

#endif
