#include "tools/replay/advice.h"

#include <math.h>
#include <string.h>

#include "tools/output/doc.h"

#define NS_PER_SECOND 1e9

double ranking_cost(const struct ranking *ranking, size_t policy)
{
    return costs_total(&ranking->profile->costs, &ranking->counts[policy]);
}

static double eager_cost(const struct ranking *ranking)
{
    return costs_total(&ranking->profile->costs, &ranking->eager);
}

bool policy_is_eager(const struct vfpu_policy *policy)
{
    return policy->save == VFPU_SAVE_SWITCH && policy->restore == VFPU_RESTORE_EAGER;
}

static bool is_eager(const struct ranking *ranking, size_t policy)
{
    return policy_is_eager(&ranking->policies->items[policy].policy);
}

static bool leads(const struct ranking *ranking, size_t policy, size_t earlier)
{
    double cost = ranking_cost(ranking, policy), other = ranking_cost(ranking, earlier);

    return cost < other || (cost == other && is_eager(ranking, policy));
}

void ranking_order(const struct ranking *ranking, size_t order[CLI_POLICIES_MAX])
{
    order[0] = 0;
    for (size_t policy = 1; policy < ranking->policies->count; policy++) {
        size_t place = policy;

        for (; place && leads(ranking, policy, order[place - 1]); place--)
            order[place] = order[place - 1];
        order[place] = policy;
    }
}

size_t ranking_cheapest(const struct ranking *ranking)
{
    size_t order[CLI_POLICIES_MAX];

    ranking_order(ranking, order);
    return order[0];
}

bool ranking_same_counts(const struct ranking *ranking, size_t a, size_t b)
{
    const struct vfpu_stats *x = &ranking->counts[a], *y = &ranking->counts[b];

    return x->traps == y->traps && x->saves == y->saves && x->restores == y->restores;
}

double ranking_saving_ns(const struct ranking *ranking, size_t policy)
{
    return (eager_cost(ranking) - ranking_cost(ranking, policy)) * ranking->profile->ns_per_unit;
}

double ranking_saving_share(const struct ranking *ranking, size_t policy)
{
    return ranking_saving_ns(ranking, policy) / ranking->run_ns;
}

double ranking_against_eager(const struct ranking *ranking, size_t policy)
{
    double cost = ranking_cost(ranking, policy);

    return cost == eager_cost(ranking) ? 1 : cost / eager_cost(ranking);
}

bool ranking_saves_by_chance(const struct ranking *ranking, size_t policy)
{
    double ratio = ranking_against_eager(ranking, policy), own = ranking->own_switches[policy];

    return ratio < 1 && own > 0 && ratio * ranking->switches >= own;
}

bool ranking_matters(const struct ranking *ranking, size_t policy)
{
    double share = ranking_saving_share(ranking, policy);

    return !ranking_saves_by_chance(ranking, policy) &&
           (isnan(share) ? 1 - ranking_against_eager(ranking, policy) : share) >= WORTHWHILE;
}

const char *ranking_advice(const struct ranking *ranking, const struct warnings *warnings)
{
    size_t cheapest = ranking_cheapest(ranking);

    if (warnings->flaws)
        return NULL;
    return ranking_matters(ranking, cheapest) ? ranking->policies->items[cheapest].name : "eager";
}

size_t list_policies(const struct policy_list *policies, const bool *chosen, FILE *out)
{
    size_t count = 0, listed = 0;

    for (size_t i = 0; i < policies->count; i++)
        count += chosen[i];
    for (size_t i = 0; i < policies->count; i++)
        if (chosen[i])
            fprintf(out, "%s%s",
                    listed++ == 0     ? ""
                    : listed == count ? " and "
                                      : ", ",
                    policies->items[i].name);
    return count;
}

static double two_digits(double value)
{
    double unit = pow(10, floor(log10(value)) - 1);

    return ceil(round(value / unit) * unit);
}

static void describe_saving(const struct ranking *ranking, size_t policy, FILE *out)
{
    double ns = ranking_saving_ns(ranking, policy), share = ranking_saving_share(ranking, policy);

    if (isnan(ns))
        return;
    fprintf(out, "  That saves %s", figure_of_time(ns).text);
    if (!isnan(share))
        fprintf(out, ", which is %s%% of the run", figure_of(100 * share).text);
    /* This holds on any host, however long its own exits make the run. */
    if (ranking->switches > 0)
        fprintf(out, ". At %s a switch, it is %.0f%% of a CPU at %.0f switches a second",
                figure_of_time(ns / ranking->switches).text, 100 * WORTHWHILE,
                two_digits(WORTHWHILE * NS_PER_SECOND * ranking->switches / ns));
    fputs(".\n", out);
}

void ranking_describe(const struct ranking *ranking, FILE *out)
{
    size_t cheapest = ranking_cheapest(ranking);
    double ratio = ranking_against_eager(ranking, cheapest);
    bool same[CLI_POLICIES_MAX] = {false};

    for (size_t i = 0; i < ranking->policies->count; i++)
        same[i] = ranking_same_counts(ranking, i, cheapest);
    fprintf(out, "Cheapest at %s costs: ", ranking->profile->whose);
    if (list_policies(ranking->policies, same, out) > 1)
        fputs(", with equal counts", out);
    if (!is_eager(ranking, cheapest) && isfinite(ratio))
        fprintf(out, ", at %s%% of eager's FPU cost", figure_of(100 * ratio).text);
    fputs(".\n", out);
    if (ranking_saves_by_chance(ranking, cheapest))
        fprintf(out, "  That is only because it ran with %.0f switches, and eager with %.0f.\n",
                ranking->own_switches[cheapest], ranking->switches);
    else if (ratio < 1)
        describe_saving(ranking, cheapest, out);
}

void ranking_advise(const struct ranking *ranking, const struct warnings *warnings, FILE *out)
{
    size_t cheapest = ranking_cheapest(ranking);
    bool timed = !isnan(ranking_saving_share(ranking, cheapest));

    if (warnings->flaws)
        warnings_explain(warnings, out);
    else if (ranking_matters(ranking, cheapest))
        fprintf(out, "Use %s%s.\n", ranking->policies->items[cheapest].name,
                timed ? ": its saving matters"
                      : ", if you switch often enough for its saving to matter");
    else if (ranking_saves_by_chance(ranking, cheapest))
        fprintf(out, "Use eager, which needs no gate: %s costs no less for each switch.\n",
                ranking->policies->items[cheapest].name);
    else if (ranking_against_eager(ranking, cheapest) < 1)
        fprintf(out,
                "Use eager, which needs no gate: a saving of under %.0f%% of %s does not matter.\n",
                100 * WORTHWHILE, timed ? "the run" : "its cost");
    else
        fputs("Use eager, which needs no gate: no policy here costs less.\n", out);
}
