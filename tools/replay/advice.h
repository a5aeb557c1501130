/* The answer that `compare` and `replay` give: the cheapest policy, its saving, and what to use. */
#ifndef TOOLS_REPLAY_ADVICE_H
#define TOOLS_REPLAY_ADVICE_H

#include <vfpu/vfpu.h>

#include "tools/launch/warnings.h"
#include "tools/replay/costs.h"

/* A smaller saving, of the run or else of eager's FPU cost, is not worth a gate. */
#define WORTHWHILE 0.01

/* Each policy's traps, saves and restores on one workload, and the costs to price them at. */
struct ranking {
    const struct policy_list *policies;
    const struct cost_profile *profile;
    struct vfpu_stats counts[CLI_POLICIES_MAX], eager;
    double switches;                       /* under eager */
    double own_switches[CLI_POLICIES_MAX]; /* under each policy, or 0 if they are the same */
    double run_ns;                         /* the vCPUs' time, or NAN if it is not known */
};

double ranking_cost(const struct ranking *ranking, size_t policy);

/* Cheapest first. Among equals eager leads, and then the list's order holds. */
void ranking_order(const struct ranking *ranking, size_t order[CLI_POLICIES_MAX]);
size_t ranking_cheapest(const struct ranking *ranking);

bool ranking_same_counts(const struct ranking *ranking, size_t a, size_t b);

/* What a policy saves against eager: in ns, and as a share of the run. Either may be NAN. */
double ranking_saving_ns(const struct ranking *ranking, size_t policy);
double ranking_saving_share(const struct ranking *ranking, size_t policy);

/* Its cost with eager's as 1. */
double ranking_against_eager(const struct ranking *ranking, size_t policy);

/* A timer makes fewer switches in a run that the host happened to disturb less. */
bool ranking_saves_by_chance(const struct ranking *ranking, size_t policy);

bool ranking_matters(const struct ranking *ranking, size_t policy);

/* The name of the policy to use, or NULL if the run is flawed. */
const char *ranking_advice(const struct ranking *ranking, const struct warnings *warnings);

/* These write lines: the cheapest and its saving, and then what to use. */
void ranking_describe(const struct ranking *ranking, FILE *out);
void ranking_advise(const struct ranking *ranking, const struct warnings *warnings, FILE *out);

bool policy_is_eager(const struct vfpu_policy *policy);

/* "a", "a and b" or "a, b and c". Returns how many. */
size_t list_policies(const struct policy_list *policies, const bool *chosen, FILE *out);

#endif
