#include "tools/bench/auto_cell.h"

#include <math.h>

#include "tools/replay/play.h"

static const double trap_costs[AUTO_TRAP_COSTS] = {1.8, 5, 12, 50};
static const struct unit_costs pair = {.save = 0.5, .restore = 0.5};

static bool cost_policy(const struct trace *trace, const char *name, double costs[AUTO_TRAP_COSTS])
{
    struct vfpu_policy policy;
    struct play play;

    (void)vfpu_policy_parse(&policy, name, NULL);
    for (size_t i = 0; i < AUTO_TRAP_COSTS; i++) {
        struct unit_costs units = costs_with_trap(&pair, trap_costs[i]);

        /* The other policies do the same whatever the costs are. */
        if ((i == 0 || policy.restore == VFPU_RESTORE_COST) &&
            !play_policy(trace, &policy, &units, &play))
            return false;
        costs[i] = play_cost(&play, &units);
    }
    return true;
}

static bool judge(const struct trace *trace, unsigned allowed_traps, struct auto_cell *cells)
{
    double eager[AUTO_TRAP_COSTS], own[AUTO_TRAP_COSTS], other[AUTO_TRAP_COSTS];
    /* `always` never costs less than `eager`, nor `semi-lazy` less than `lazy`. */
    static const char *const rivals[] = {"lazy", "sleazy", "adaptive"};

    if (!cost_policy(trace, "eager", eager) || !cost_policy(trace, "auto", own))
        return false;
    for (size_t i = 0; i < AUTO_TRAP_COSTS; i++)
        cells[i] = (struct auto_cell){trap_costs[i], own[i] / eager[i], "eager", 1, NAN};
    for (size_t rival = 0; rival < COUNT_OF(rivals); rival++) {
        if (!cost_policy(trace, rivals[rival], other))
            return false;
        for (size_t i = 0; i < AUTO_TRAP_COSTS; i++) {
            if (other[i] / eager[i] < cells[i].rival_cost) {
                cells[i].rival = rivals[rival];
                cells[i].rival_cost = other[i] / eager[i];
            }
        }
    }
    for (size_t i = 0; i < AUTO_TRAP_COSTS; i++)
        cells[i].excess =
            cells[i].cost - cells[i].rival_cost - allowed_traps * trap_costs[i] / eager[i];
    return true;
}

bool auto_judge(const struct pattern *pattern, unsigned contexts, unsigned slices, uint64_t seed,
                struct auto_cell cells[AUTO_TRAP_COSTS])
{
    struct trace trace = {0};
    bool ok = pattern_generate(&trace, pattern, contexts, slices, seed) &&
              judge(&trace, slices < AUTO_LONG_LIFE ? contexts : 0, cells);

    trace_free(&trace);
    return ok;
}
