#include "tools/compare/comparison.h"

#include <math.h>
#include <string.h>

#define Z_ONE_PERCENT 2.576 /* two-sided */
#define UNEVEN        0.1
#define LEAST_GAP     0.01

size_t comparison_runs(const struct comparison *comparison)
{
    return json_array_size(comparison->reports[0]);
}

const json_t *comparison_guests(const struct comparison *comparison, size_t policy)
{
    return json_object_get(json_array_get(comparison->reports[policy], 0), "guests");
}

bool comparison_is_pinned(const struct comparison *comparison, size_t policy, size_t guest)
{
    const json_t *guests = comparison_guests(comparison, policy);

    for (size_t i = 0; i < json_array_size(guests); i++)
        if ((guest == ALL_GUESTS || guest == i) &&
            json_is_string(json_object_get(json_array_get(guests, i), "pinned")))
            return true;
    return false;
}

static double value_at(const struct comparison *comparison, size_t policy, size_t run, size_t guest,
                       const struct metric *metric)
{
    return metric_value(metric, json_array_get(comparison->reports[policy], run), guest);
}

struct summary comparison_summary(const struct comparison *comparison, size_t policy, size_t guest,
                                  const struct metric *metric)
{
    double values[RUNS_MAX];

    for (size_t run = 0; run < comparison_runs(comparison); run++)
        values[run] = value_at(comparison, policy, run, guest, metric);
    return summarize(values, comparison_runs(comparison));
}

double comparison_median(const struct comparison *comparison, size_t policy,
                         const struct metric *metric)
{
    return comparison_summary(comparison, policy, ALL_GUESTS, metric).median;
}

size_t comparison_fastest(const struct comparison *comparison)
{
    size_t fastest = 0;

    for (size_t i = 1; i < comparison->policies->count; i++)
        if (comparison_median(comparison, i, &metric_wall) <
            comparison_median(comparison, fastest, &metric_wall))
            fastest = i;
    return fastest;
}

bool comparison_is_timed(const struct comparison *comparison)
{
    return !comparison->emulated && comparison_runs(comparison) >= RUNS_TO_JUDGE;
}

/* Mann and Whitney's test: times have long tails, and it asks only how the runs rank. */
bool comparison_slower(const struct comparison *comparison, size_t policy, size_t other)
{
    size_t runs = comparison_runs(comparison);
    double others[RUNS_MAX], n = (double)runs, losses = 0;

    for (size_t i = 0; i < runs; i++)
        others[i] = value_at(comparison, other, i, ALL_GUESTS, &metric_wall);
    for (size_t run = 0; run < runs; run++) {
        double time = value_at(comparison, policy, run, ALL_GUESTS, &metric_wall);

        for (size_t i = 0; i < runs; i++)
            losses += time > others[i] ? 1 : time == others[i] ? 0.5 : 0;
    }
    return comparison_is_timed(comparison) &&
           losses - n * n / 2 > Z_ONE_PERCENT * n * sqrt((2 * n + 1) / 12) &&
           comparison_median(comparison, policy, &metric_wall) >
               comparison_median(comparison, other, &metric_wall) * (1 + LEAST_GAP);
}

bool comparison_behind(const struct comparison *comparison, size_t policy)
{
    return comparison_slower(comparison, policy, comparison_fastest(comparison));
}

double comparison_trap_rate(const struct comparison *comparison, size_t policy, size_t guest)
{
    return comparison_summary(comparison, policy, guest, &metric_counts[COUNT_TRAPS]).median /
           comparison_summary(comparison, policy, guest, metric_turns(guest)).median;
}

const json_t *comparison_typical(const struct comparison *comparison, size_t policy)
{
    double median = comparison_median(comparison, policy, &metric_wall);
    size_t typical = 0;

    for (size_t run = 1; run < comparison_runs(comparison); run++)
        if (fabs(value_at(comparison, policy, run, ALL_GUESTS, &metric_wall) - median) <
            fabs(value_at(comparison, policy, typical, ALL_GUESTS, &metric_wall) - median))
            typical = run;
    return json_array_get(comparison->reports[policy], typical);
}

static struct vfpu_stats counts_of(const json_t *report)
{
    return (struct vfpu_stats){
        .traps = (uint64_t)metric_value(&metric_counts[COUNT_TRAPS], report, ALL_GUESTS),
        .saves = (uint64_t)metric_value(&metric_counts[COUNT_SAVES], report, ALL_GUESTS),
        .restores = (uint64_t)metric_value(&metric_counts[COUNT_RESTORES], report, ALL_GUESTS)};
}

double comparison_run_ns(const struct comparison *comparison, const json_t *report)
{
    return comparison->emulated ? NAN
                                : metric_value(&metric_wall, report, ALL_GUESTS) *
                                      json_number_value(json_object_get(report, "vcpus"));
}

struct ranking comparison_ranking(const struct comparison *comparison, enum price price)
{
    struct ranking ranking = {.policies = comparison->policies,
                              .profile = &comparison->prices[price]};
    const json_t *eager = comparison->reference;

    for (size_t i = 0; i < comparison->policies->count; i++) {
        const json_t *report = comparison_typical(comparison, i);

        if (policy_is_eager(&comparison->policies->items[i].policy))
            eager = report;
        if (price == PRICE_KERNEL && comparison->as_kernel[i])
            report = comparison->as_kernel[i];
        ranking.counts[i] = counts_of(report);
        ranking.own_switches[i] = metric_value(&metric_switches, report, ALL_GUESTS);
    }
    ranking.eager = counts_of(eager);
    ranking.switches = metric_value(&metric_switches, eager, ALL_GUESTS);
    ranking.run_ns = comparison_run_ns(comparison, eager);
    return ranking;
}

size_t comparison_prices(const struct comparison *comparison)
{
    return strcmp(comparison->prices[PRICE_MAIN].name, comparison->prices[PRICE_KERNEL].name) == 0
               ? 1
               : PRICES;
}

/* A timer makes more switches in a run that the host happened to slow down, and so a higher cost.
 */
static void warn_of_uneven_runs(struct comparison *comparison)
{
    double least = INFINITY, most = 0;

    for (size_t i = 0; i < comparison->policies->count; i++) {
        double switches =
            metric_value(&metric_switches, comparison_typical(comparison, i), ALL_GUESTS);

        least = fmin(least, switches);
        most = fmax(most, switches);
    }
    if (most > least * (1 + UNEVEN) && !(comparison->warnings.flaws & FLAW_FEW_SWITCHES))
        warnings_add(&comparison->warnings, 0,
                     "the policies' runs had from %.0f to %.0f switches, so costs that are as "
                     "close as that may be in either order.",
                     least, most);
}

void comparison_warn(struct comparison *comparison)
{
    warn_of_report(&comparison->warnings,
                   comparison->census ? comparison->census : comparison->reference, ~0U);
    warn_of_uneven_runs(comparison);
}

void comparison_free(struct comparison *comparison)
{
    for (size_t i = 0; i < CLI_POLICIES_MAX; i++) {
        json_decref(comparison->reports[i]);
        json_decref(comparison->as_kernel[i]);
    }
    json_decref(comparison->reference);
    json_decref(comparison->census);
    warnings_free(&comparison->warnings);
    trace_free(&comparison->trace);
    *comparison = (struct comparison){0};
}
