#include "tools/compare/verdict.h"

#include <math.h>

#include "tools/output/doc.h"

static bool explain_untimed(const struct comparison *comparison, FILE *out)
{
    if (comparison->emulated)
        fputs("Wall time is no check, since times are emulated. The counts are exact.\n", out);
    else if (!comparison_is_timed(comparison))
        fprintf(out, "Wall time is no check, since it takes %d runs to tell a gap from noise.\n",
                RUNS_TO_JUDGE);
    return !comparison_is_timed(comparison);
}

/* Marks the policies that cost more than the cheapest, and that ran faster, or else slower. */
static size_t check_times(const struct comparison *comparison, bool faster, bool *marked)
{
    struct ranking ranking = comparison_ranking(comparison, PRICE_MAIN);
    size_t cheapest = ranking_cheapest(&ranking), count = 0;

    for (size_t i = 0; i < comparison->policies->count; i++) {
        marked[i] = ranking_cost(&ranking, i) > ranking_cost(&ranking, cheapest) &&
                    (faster ? comparison_slower(comparison, cheapest, i)
                            : comparison_slower(comparison, i, cheapest));
        count += marked[i];
    }
    return count;
}

static void cross_check(const struct comparison *comparison, FILE *out)
{
    bool marked[CLI_POLICIES_MAX];

    if (comparison->policies->count == 1 || explain_untimed(comparison, out))
        return;
    if (check_times(comparison, true, marked)) {
        fputs("Wall time disagrees: ", out);
        list_policies(comparison->policies, marked, out);
        fputs(" ran faster than the cheapest, by more than the noise.\n", out);
    } else if (check_times(comparison, false, marked)) {
        fputs("Wall time agrees that ", out);
        fputs(list_policies(comparison->policies, marked, out) > 1 ? " are" : " is", out);
        fputs(" slower. Any other gap is within the noise.\n", out);
    } else {
        fputs("Wall time is too noisy to tell these policies apart.\n", out);
    }
}

char *workload_verdict(const struct comparison *comparison)
{
    struct ranking ranking;
    struct prose prose;

    if (!prose_start(&prose))
        return NULL;
    for (enum price price = 0; price < comparison_prices(comparison); price++) {
        ranking = comparison_ranking(comparison, price);
        ranking_describe(&ranking, prose.out);
    }
    cross_check(comparison, prose.out);
    ranking = comparison_ranking(comparison, PRICE_MAIN);
    ranking_advise(&ranking, &comparison->warnings, prose.out);
    return prose_end(&prose);
}

/* One policy over the sound workloads, each of which weighs the same. */
struct standing {
    size_t policy, workloads, matters;
    double mean, worst; /* against eager's cost */
    double mean_share;  /* of the run, saved; NAN under emulation */
};

static struct standing best_standing(const struct comparison *comparisons, size_t count,
                                     enum price price)
{
    const struct policy_list *policies = comparisons->policies;
    struct standing all[CLI_POLICIES_MAX] = {0}, *best = all;

    for (const struct comparison *one = comparisons; one < comparisons + count; one++) {
        struct ranking ranking = comparison_ranking(one, price);

        for (size_t i = 0; !one->warnings.flaws && i < policies->count; i++) {
            bool chance = ranking_saves_by_chance(&ranking, i);
            double ratio = chance ? 1 : ranking_against_eager(&ranking, i);
            double share = ranking_saving_share(&ranking, i);

            all[i].policy = i;
            all[i].workloads++;
            all[i].matters += ranking_matters(&ranking, i);
            all[i].mean += ratio;
            all[i].worst = fmax(all[i].worst, ratio);
            all[i].mean_share += chance && !isnan(share) ? 0 : share;
        }
    }
    for (size_t i = 1; i < policies->count; i++)
        if (all[i].mean < best->mean ||
            (all[i].mean == best->mean && policy_is_eager(&policies->items[i].policy)))
            best = &all[i];
    best->mean /= (double)best->workloads;
    best->mean_share /= (double)best->workloads;
    return *best;
}

static void describe_standing(const struct comparison *comparisons, enum price price,
                              const struct standing *best, FILE *out)
{
    const struct named_policy *policy = &comparisons->policies->items[best->policy];

    fprintf(out, "Cheapest overall at %s costs: %s", comparisons->prices[price].whose,
            policy->name);
    if (!policy_is_eager(&policy->policy))
        fprintf(out, ", at %.2f of eager's FPU cost on average and %.2f at worst", best->mean,
                best->worst);
    fputs(".\n", out);
}

static void cross_check_all(const struct comparison *comparisons, size_t count, FILE *out)
{
    size_t agree = 0, disagree = 0, noisy = 0;
    bool marked[CLI_POLICIES_MAX];

    if (comparisons->policies->count == 1 || explain_untimed(comparisons, out))
        return;
    for (const struct comparison *one = comparisons; one < comparisons + count; one++) {
        if (one->warnings.flaws)
            continue;
        if (check_times(one, true, marked))
            disagree++;
        else if (check_times(one, false, marked))
            agree++;
        else
            noisy++;
    }
    fprintf(
        out,
        "Wall time agrees on %zu workloads, disagrees on %zu, and is too noisy to tell on %zu.\n",
        agree, disagree, noisy);
}

static void advise_all(const struct policy_list *policies, const struct standing *best, FILE *out)
{
    const char *name = policies->items[best->policy].name;

    if (isnan(best->mean_share) && 1 - best->mean >= WORTHWHILE)
        fprintf(out, "Use %s, if you switch often enough for its saving to matter.\n", name);
    else if (best->mean_share >= WORTHWHILE)
        fprintf(out, "Use %s: it saves %s%% of a run on average.\n", name,
                figure_of(100 * best->mean_share).text);
    else if (!isnan(best->mean_share) && best->matters)
        fprintf(out,
                "Use eager, which needs no gate, unless your work is like the %zu of %zu where %s "
                "saves %.0f%% of the run.\n",
                best->matters, best->workloads, name, 100 * WORTHWHILE);
    else
        fputs("Use eager, which needs no gate: no saving here matters.\n", out);
}

char *suite_verdict(const struct comparison *comparisons, size_t count)
{
    struct standing best = best_standing(comparisons, count, PRICE_MAIN);
    struct warnings all = {0};
    struct prose prose;

    if (!prose_start(&prose))
        return NULL;
    if (!best.workloads) {
        for (size_t i = 0; i < count; i++)
            all.flaws |= comparisons[i].warnings.flaws;
        warnings_explain(&all, prose.out);
        return prose_end(&prose);
    }
    for (enum price price = 0; price < comparison_prices(comparisons); price++) {
        struct standing standing = best_standing(comparisons, count, price);

        describe_standing(comparisons, price, &standing, prose.out);
    }
    cross_check_all(comparisons, count, prose.out);
    advise_all(comparisons->policies, &best, prose.out);
    return prose_end(&prose);
}
