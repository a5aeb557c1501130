#include "tools/compare/tables.h"

#include <math.h>
#include <stdlib.h>

#include "tools/launch/causes.h"

#define NS_PER_US      1e3
#define NS_PER_MS      1e6
#define COLUMNS_MAX    64
#define SHOWN_MAX      (COUNTS + 1)
#define PRICE_TEXT_MAX 256

/* A count in the table, and whether it has a column for its spread. */
struct count_column {
    const struct metric *metric;
    bool varies;
};

static double half_spread(struct summary summary)
{
    return (summary.upper_quartile - summary.lower_quartile) / 2;
}

static size_t choose_counts(const struct comparison *comparison, size_t guest,
                            struct count_column *shown)
{
    static const enum count counts[] = {COUNT_EXITS,    COUNT_TRAPS,       COUNT_ASSUMED,
                                        COUNT_SYSCALLS, COUNT_PREEMPTIONS, COUNT_FAULTS,
                                        COUNT_SAVES,    COUNT_RESTORES};
    size_t count = 0;

    for (size_t i = 0; i <= COUNT_OF(counts); i++) {
        const struct metric *metric = i ? &metric_counts[counts[i - 1]] : metric_turns(guest);
        bool varies = false, any = false;

        for (size_t policy = 0; policy < comparison->policies->count; policy++) {
            struct summary summary = comparison_summary(comparison, policy, guest, metric);

            varies |= half_spread(summary) > 0;
            any |= summary.max > 0;
        }
        if (any || metric != &metric_counts[COUNT_ASSUMED])
            shown[count++] = (struct count_column){metric, varies};
    }
    return count;
}

static void add_rate_and_time(const struct comparison *comparison, size_t policy, size_t guest,
                              struct table *table)
{
    bool slower = guest == ALL_GUESTS && comparison_behind(comparison, policy);
    bool pinned = comparison_is_pinned(comparison, policy, guest);

    table_real(table, comparison_trap_rate(comparison, policy, guest), 3);
    if (guest == ALL_GUESTS) {
        struct summary wall = comparison_summary(comparison, policy, guest, &metric_wall);

        table_real(table, wall.median / NS_PER_MS, 2);
        table_real(table, comparison_runs(comparison) > 1 ? half_spread(wall) / NS_PER_MS : NAN, 2);
    }
    table_text(table, "%s%s%s", slower ? "slower" : "", slower && pinned ? ", " : "",
               pinned ? "pinned" : "");
}

void show_counts(struct doc *doc, const struct comparison *comparison, size_t guest)
{
    const char *columns[COLUMNS_MAX] = {"policy"}, **column = columns + 1;
    struct count_column shown[SHOWN_MAX];
    size_t count = choose_counts(comparison, guest, shown);
    struct table table;

    for (size_t i = 0; i < count; i++) {
        *column++ = shown[i].metric->name;
        if (shown[i].varies)
            *column++ = "±";
    }
    *column++ = guest == ALL_GUESTS ? "traps/switch" : "traps/slice";
    if (guest == ALL_GUESTS) {
        *column++ = "ms";
        *column++ = "±";
    }
    *column = "";
    table_init(&table, columns);
    for (size_t policy = 0; policy < comparison->policies->count; policy++) {
        table_text(&table, "%s", comparison->policies->items[policy].name);
        for (size_t i = 0; i < count; i++) {
            struct summary summary = comparison_summary(comparison, policy, guest, shown[i].metric);

            table_real(&table, summary.median, 0);
            if (shown[i].varies)
                table_real(&table, ceil(half_spread(summary)), 0);
        }
        add_rate_and_time(comparison, policy, guest, &table);
    }
    doc_table(doc, &table);
}

static const char *describe_price(const struct cost_profile *price, char text[PRICE_TEXT_MAX])
{
    snprintf(text, PRICE_TEXT_MAX, "%s costs (trap %s, save %s, restore %s)", price->whose,
             price->costs.trap > 0 ? figure_of_time(price->costs.trap).text : "not priced",
             figure_of_time(price->costs.save).text, figure_of_time(price->costs.restore).text);
    return text;
}

static void add_equals(const struct ranking *rankings, size_t policy, bool *done,
                       struct table *table)
{
    const struct policy_list *policies = rankings->policies;
    bool same[CLI_POLICIES_MAX];
    struct prose names;
    char *text = NULL;

    for (size_t i = 0; i < policies->count; i++) {
        same[i] = ranking_same_counts(&rankings[PRICE_MAIN], i, policy) &&
                  ranking_same_counts(&rankings[PRICE_KERNEL], i, policy);
        done[i] |= same[i];
    }
    if (prose_start(&names)) {
        list_policies(policies, same, names.out);
        text = prose_end(&names);
    }
    table->failed |= !text;
    table_text(table, "%s", text ? text : "");
    free(text);
}

void show_costs(struct doc *doc, const struct comparison *comparison)
{
    const char *columns[] = {"policy",    "FPU us",   "vs eager", "% of run",
                             "kernel us", "vs eager", "% of run", NULL};
    const struct ranking rankings[PRICES] = {comparison_ranking(comparison, PRICE_MAIN),
                                             comparison_ranking(comparison, PRICE_KERNEL)};
    size_t order[CLI_POLICIES_MAX], prices = comparison_prices(comparison);
    bool done[CLI_POLICIES_MAX] = {false};
    char text[PRICE_TEXT_MAX];
    struct table table;

    doc_caption(doc, "FPU cost, which is counts times %s%s",
                describe_price(comparison->prices, text), prices > 1 ? "," : ":");
    if (prices > 1)
        doc_more(doc, "and times %s:", describe_price(&comparison->prices[PRICE_KERNEL], text));
    columns[1 + 3 * prices] = NULL;
    table_init(&table, columns);
    ranking_order(rankings, order);
    for (size_t i = 0; i < comparison->policies->count; i++) {
        double run_ns = comparison_run_ns(comparison, comparison_typical(comparison, order[i]));

        if (done[order[i]])
            continue;
        add_equals(rankings, order[i], done, &table);
        for (const struct ranking *ranking = rankings; ranking < rankings + prices; ranking++) {
            table_real(&table, ranking_cost(ranking, order[i]) / NS_PER_US, 1);
            table_real(&table, ranking_against_eager(ranking, order[i]), 2);
            table_real(&table, 100 * ranking_cost(ranking, order[i]) / run_ns, 3);
        }
    }
    doc_table(doc, &table);
}

static void add_workload(const struct comparison *comparison, struct table *table)
{
    const struct policy_list *policies = comparison->policies;
    struct ranking ranking = comparison_ranking(comparison, PRICE_MAIN);
    size_t cheapest = ranking_cheapest(&ranking);
    bool flawed = comparison->warnings.flaws;

    table_text(table, "%s", comparison->name);
    table_real(table, 100 * report_fpu_share(comparison->census, ALL_GUESTS), 0);
    for (size_t i = 0; i < policies->count; i++)
        table_real(table, ranking_against_eager(&ranking, i), 2);
    table_text(table, "%s", flawed ? "no advice" : policies->items[cheapest].name);
    table_real(table, flawed ? NAN : 100 * ranking_saving_share(&ranking, cheapest), 2);
    if (comparison_prices(comparison) > 1) {
        ranking = comparison_ranking(comparison, PRICE_KERNEL);
        table_text(table, "%s", flawed ? "" : policies->items[ranking_cheapest(&ranking)].name);
    }
}

void show_matrix(struct doc *doc, const struct comparison *comparisons, size_t count)
{
    const char *columns[COLUMNS_MAX] = {"workload", "FPU %"}, **column = columns + 2;
    char text[PRICE_TEXT_MAX];
    struct table table;

    doc_caption(doc, "FPU cost against eager's, at %s.", describe_price(comparisons->prices, text));
    doc_more(doc,
             "FPU %% is the share of slices that use the FPU, and saves %% is a share of the run.");
    for (size_t i = 0; i < comparisons->policies->count; i++)
        *column++ = comparisons->policies->items[i].name;
    *column++ = "cheapest";
    *column++ = "saves %";
    *column = comparison_prices(comparisons) > 1 ? "in a kernel" : NULL;
    table_init(&table, columns);
    for (size_t i = 0; i < count; i++)
        add_workload(&comparisons[i], &table);
    doc_table(doc, &table);
}
