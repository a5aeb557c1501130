#include "tools/compare/export.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/compare/verdict.h"
#include "tools/output/doc.h"

#define COLUMN_NAME_MAX 32
#define COLUMNS_MAX     64

/* What programs get with its quartiles: the time, the switches or slices, and the counts. */
#define SPREAD_METRICS (COUNTS + 2)

static const struct metric *metric_at(size_t guest, size_t index)
{
    return index == 0 ? &metric_wall : index == 1 ? metric_turns(guest) : &metric_counts[index - 2];
}

static double cost_ns(const struct comparison *comparison, size_t policy, enum price price)
{
    struct ranking ranking = comparison_ranking(comparison, price);

    return ranking_cost(&ranking, policy);
}

static double cost_share(const struct comparison *comparison, size_t policy)
{
    return cost_ns(comparison, policy, PRICE_MAIN) /
           comparison_run_ns(comparison, comparison_typical(comparison, policy));
}

/* A guest has no cost of its own, since it pays for saving others' state. */
static void add_verdict(const struct comparison *comparison, size_t policy, size_t guest,
                        struct table *table)
{
    struct ranking ranking = comparison_ranking(comparison, PRICE_MAIN);
    char *warnings = warnings_to_line(&comparison->warnings);
    bool whole = guest == ALL_GUESTS;

    table_cost(table, whole ? cost_ns(comparison, policy, PRICE_MAIN) : NAN);
    table_real(table, whole ? cost_share(comparison, policy) : NAN, 6);
    table_cost(table, whole ? cost_ns(comparison, policy, PRICE_KERNEL) : NAN);
    table_count(table, ranking_same_counts(&ranking, policy, ranking_cheapest(&ranking)));
    table->failed |= !warnings;
    table_text(table, "%s", warnings ? warnings : "");
    free(warnings);
}

static void add_csv_row(const struct comparison *comparison, size_t policy, size_t guest,
                        struct table *table)
{
    char *name = guest == ALL_GUESTS ? strdup("all")
                                     : report_guest_name(comparison->reference, guest, SIZE_MAX);

    table->failed |= !name;
    table_text(table, "%s", comparison->name);
    table_text(table, "%s", comparison->policies->items[policy].name);
    table_text(table, "%s", name ? name : "");
    free(name);
    table_count(table, comparison_runs(comparison));
    table_count(table, comparison_is_pinned(comparison, policy, guest));
    table_count(table, comparison_behind(comparison, policy));
    table_real(table, comparison_trap_rate(comparison, policy, guest), 4);
    for (size_t i = 0; i < SPREAD_METRICS; i++) {
        struct summary summary = comparison_summary(comparison, policy, guest, metric_at(guest, i));

        /* A guest has no time of its own. */
        if (guest != ALL_GUESTS && i == 0)
            summary = (struct summary){NAN, NAN, NAN, NAN, NAN};
        table_cost(table, summary.median);
        table_cost(table, summary.lower_quartile);
        table_cost(table, summary.upper_quartile);
    }
    add_verdict(comparison, policy, guest, table);
}

bool export_csv(const struct comparison *comparisons, size_t count, bool per_guest, FILE *out)
{
    static const char *const suffixes[] = {"", "_q1", "_q3"};
    char names[SPREAD_METRICS][COUNT_OF(suffixes)][COLUMN_NAME_MAX];
    static const char *const last[] = {"fpu_cost_ns", "fpu_cost_share", "kernel_fpu_cost_ns",
                                       "cheapest", "warnings"};
    const char *columns[COLUMNS_MAX] = {"workload", "policy", "guest",           "runs",
                                        "pinned",   "slower", "traps_per_switch"};
    const char **column = columns;
    struct table table;

    while (*column)
        column++;
    for (size_t i = 0; i < SPREAD_METRICS; i++) {
        for (size_t j = 0; j < COUNT_OF(suffixes); j++) {
            snprintf(names[i][j], sizeof(names[i][j]), "%s%s", metric_at(ALL_GUESTS, i)->name,
                     suffixes[j]);
            *column++ = names[i][j];
        }
    }
    memcpy(column, last, sizeof(last));
    table_init(&table, columns);
    for (const struct comparison *one = comparisons; one < comparisons + count; one++) {
        for (size_t i = 0; i < one->policies->count; i++) {
            size_t guests = per_guest ? json_array_size(comparison_guests(one, i)) : 0;

            add_csv_row(one, i, ALL_GUESTS, &table);
            for (size_t guest = 0; guest < guests; guest++)
                add_csv_row(one, i, guest, &table);
        }
    }

    bool ok = table_print(&table, FORMAT_CSV, out);

    table_free(&table);
    return ok;
}

static json_t *spread_json(const struct comparison *comparison, size_t policy, size_t guest)
{
    json_t *spread = json_object();

    for (size_t i = guest != ALL_GUESTS; i < SPREAD_METRICS; i++) {
        const struct metric *metric = metric_at(guest, i);
        struct summary is = comparison_summary(comparison, policy, guest, metric);

        if (json_object_set_new(spread, metric->name,
                                json_pack("{s:f, s:f, s:f, s:f, s:f}", "min", is.min, "q1",
                                          is.lower_quartile, "median", is.median, "q3",
                                          is.upper_quartile, "max", is.max))) {
            json_decref(spread);
            return NULL;
        }
    }
    return spread;
}

static json_t *real_or_null(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *run_json(const struct comparison *comparison, size_t policy)
{
    json_t *report = json_deep_copy(comparison_typical(comparison, policy)), *item;
    size_t i;
    int error = json_object_update_new(
        report, json_pack("{s:s, s:I, s:b, s:f, s:o, s:f, s:o}", "workload", comparison->name,
                          "repeats", (json_int_t)comparison_runs(comparison), "slower",
                          comparison_behind(comparison, policy), "fpu_cost_ns",
                          cost_ns(comparison, policy, PRICE_MAIN), "fpu_cost_share",
                          real_or_null(cost_share(comparison, policy)), "kernel_fpu_cost_ns",
                          cost_ns(comparison, policy, PRICE_KERNEL), "spread",
                          spread_json(comparison, policy, ALL_GUESTS)));

    json_array_foreach (json_object_get(report, "guests"), i, item)
        error |= json_object_set_new(item, "spread", spread_json(comparison, policy, i));
    if (error)
        json_decref(report);
    return error ? NULL : report;
}

static const char *cheapest_at(const struct comparison *comparison, enum price price)
{
    struct ranking ranking = comparison_ranking(comparison, price);

    return comparison->policies->items[ranking_cheapest(&ranking)].name;
}

/* By time alone: every other policy is slower. */
static const char *winner_of(const struct comparison *comparison)
{
    const struct policy_list *policies = comparison->policies;
    size_t slower = 0;

    for (size_t i = 0; i < policies->count; i++)
        slower += comparison_behind(comparison, i);
    return slower && slower + 1 == policies->count
               ? policies->items[comparison_fastest(comparison)].name
               : NULL;
}

static json_t *workload_json(const struct comparison *comparison)
{
    struct ranking ranking = comparison_ranking(comparison, PRICE_MAIN);
    size_t cheapest = ranking_cheapest(&ranking);

    return json_pack("{s:s, s:s?, s:s, s:f, s:o, s:s, s:s?, s:o, s:o, s:O?}", "name",
                     comparison->name, "winner", winner_of(comparison), "cheapest",
                     cheapest_at(comparison, PRICE_MAIN), "saving_ns",
                     ranking_saving_ns(&ranking, cheapest), "saving_share",
                     real_or_null(ranking_saving_share(&ranking, cheapest)), "kernel_cheapest",
                     cheapest_at(comparison, PRICE_KERNEL), "advice",
                     ranking_advice(&ranking, &comparison->warnings), "verdict",
                     prose_to_json(workload_verdict(comparison)), "warnings",
                     warnings_to_json(&comparison->warnings), "census", comparison->census);
}

static json_t *price_json(const struct cost_profile *price)
{
    return json_pack("{s:f, s:f, s:f, s:s}", "trap_ns", price->costs.trap, "save_ns",
                     price->costs.save, "restore_ns", price->costs.restore, "source",
                     price->source);
}

bool export_json(const struct comparison *comparisons, size_t count, FILE *out)
{
    json_t *all = json_pack("{s:i, s:o, s:o, s:[], s:[]}", "format", 1, "costs",
                            price_json(&comparisons->prices[PRICE_MAIN]), "kernel_costs",
                            price_json(&comparisons->prices[PRICE_KERNEL]), "runs", "workloads");
    int error = 0;

    for (const struct comparison *one = comparisons; one < comparisons + count; one++) {
        for (size_t i = 0; i < one->policies->count; i++)
            error |= json_array_append_new(json_object_get(all, "runs"), run_json(one, i));
        error |= json_array_append_new(json_object_get(all, "workloads"), workload_json(one));
    }
    if (error)
        json_decref(all);
    return print_json(error ? NULL : all, out);
}
