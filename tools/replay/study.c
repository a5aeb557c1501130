#include "tools/replay/study.h"

#include <math.h>
#include <string.h>

#include "tools/output/doc.h"

bool study_play(struct study *study)
{
    const struct unit_costs *costs = &study->profile.costs;
    struct vfpu_policy eager;
    bool has_eager = false;

    for (size_t i = 0; i < study->policies->count; i++) {
        const struct named_policy *item = &study->policies->items[i];

        if (!play_policy(study->trace, &item->policy, costs, &study->plays[i]))
            return false;
        if (strcmp(item->name, "eager") == 0) {
            study->eager = study->plays[i];
            has_eager = true;
        }
    }
    (void)vfpu_policy_parse(&eager, "eager", NULL);
    return (has_eager || play_policy(study->trace, &eager, costs, &study->eager)) &&
           play_oracle(study->trace, &study->oracle);
}

void table_cost(struct table *table, double cost)
{
    if (cost == floor(cost) && cost < 0x1p53)
        table_count(table, (uint64_t)cost);
    else
        table_real(table, cost, 2);
}

static void add_row(const struct study *study, const char *name, const struct play *play,
                    struct table *table)
{
    const struct unit_costs *costs = &study->profile.costs;
    const struct vfpu_stats *stats = &play->stats;
    double cost = play_cost(play, costs);

    table_text(table, "%s", name);
    table_count(table, stats->traps);
    table_count(table, stats->saves);
    table_count(table, stats->restores);
    table_count(table, stats->preloads);
    table_count(table, stats->owner_hits);
    table_count(table, stats->remote_flushes);
    table_cost(table, cost);
    table_cost(table, cost - play_cost(&study->oracle, costs));
    table_real(table, cost / play_cost(&study->oracle, costs), 2);
    table_real(table, cost / play_cost(&study->eager, costs), 3);
    table_real(table, 100 * cost * study->profile.ns_per_unit / study->trace->ns, 4);
}

void study_table(const struct study *study, struct table *table)
{
    static const char *const columns[] = {
        "policy",     "traps",          "saves", "restores",    "preloads",
        "owner_hits", "remote_flushes", "cost",  "over_oracle", "vs_oracle",
        "vs_eager",   "percent_of_run", NULL};

    table_init(table, columns);
    for (size_t i = 0; i < study->policies->count; i++)
        add_row(study, study->policies->items[i].name, &study->plays[i], table);
    add_row(study, "oracle", &study->oracle, table);
}

size_t study_winner(const struct study *study)
{
    const struct unit_costs *costs = &study->profile.costs;
    size_t winner = 0;

    for (size_t i = 1; i < study->policies->count; i++)
        if (play_cost(&study->plays[i], costs) < play_cost(&study->plays[winner], costs))
            winner = i;
    return winner;
}

struct ranking study_ranking(const struct study *study)
{
    struct ranking ranking = {.policies = study->policies,
                              .profile = &study->profile,
                              .eager = study->eager.stats,
                              .switches = (double)study->eager.switches,
                              .run_ns = study->trace->ns > 0 ? study->trace->ns : NAN};

    for (size_t i = 0; i < study->policies->count; i++)
        ranking.counts[i] = study->plays[i].stats;
    return ranking;
}

char *study_verdict(const struct study *study)
{
    struct ranking ranking = study_ranking(study);
    struct prose prose;

    if (!prose_start(&prose))
        return NULL;
    ranking_describe(&ranking, prose.out);
    ranking_advise(&ranking, &study->trace->warnings, prose.out);
    return prose_end(&prose);
}
