/* SPDX-License-Identifier: MIT */
/*
 * Rent or buy. A context is preloaded for a run of slices, and then waits behind a closed gate for
 * its next trap. Against preloading all along, that loses a trap and saves a pair (a save and a
 * restore) in each slice of the wait. The losses add up to a debt, which sets the length of a run.
 *
 * Costs and debts are in pairs, as fixed-point numbers in which ONE is 1. After changing a
 * constant, run `fpuvm bench auto`.
 */
#include "freestanding.h"

#include "cost.h"

#define ONE 256

#define DEFAULT_TRAP_COST 10
#define DEFAULT_MOVE_COST 1

/* These keep every product below within its type. No run is as long as SLICES_MAX. */
#define TRAP_MAX   (1024 * ONE)
#define SLICES_MAX (1U << 20)

/* In traps. These say how soon old behaviour is forgotten. */
#define DEBT_MAX        12 /* beyond the doubt */
#define CREDIT_MAX      2
#define VCPU_DEBT_MAX   6
#define VCPU_CREDIT_MAX 12

#define DOUBT       (8 * ONE)     /* with half a trap, the debt that chance could explain */
#define VCPU_WEIGHT (ONE * 7 / 4) /* of the vCPU's debt, beside the context's own */
#define OWNER_BONUS (3 * ONE)     /* for leaving the registers to their owner */
#define BURST_RUN   8             /* a trap with no gap earns a run of this part of its cost */

/* A preload hides what a context does, so the rule leans towards doing without. */
#define NO_PRELOAD_BONUS (ONE / 8)
#define PRELOAD_CREDIT   (ONE / 16)

#define GOLDEN_RATIO 0x9e3779b9U /* times 2^32: its multiples spread evenly */

static int32_t within(int32_t value, int32_t least, int32_t most)
{
    return value < least ? least : value > most ? most : value;
}

void vfpu__cost_init(struct cost_model *model, const struct vfpu_policy *policy)
{
    uint32_t trap = policy->trap_cost ? policy->trap_cost : DEFAULT_TRAP_COST;
    uint32_t pair = (policy->save_cost ? policy->save_cost : DEFAULT_MOVE_COST) +
                    (policy->restore_cost ? policy->restore_cost : DEFAULT_MOVE_COST);
    int32_t ratio = 0;

    /* A bit at a time, because 64-bit division may call the compiler's library. */
    for (int32_t bit = TRAP_MAX; bit; bit /= 2)
        if ((uint64_t)(ratio + bit) * pair <= (uint64_t)trap * ONE)
            ratio += bit;
    *model = (struct cost_model){.trap = within(ratio, 1, TRAP_MAX)};
}

/* The new context may be of another kind, so it takes only a third of the evidence. */
void vfpu__cost_inherit(struct cost_history *history, const struct cost_history *creator)
{
    *history = (struct cost_history){0};
    /* Credit alone does not show that the creator seldom uses the FPU: owner hits earn it too. */
    if (creator->waited || (creator->began == RUN_AFTER_GAP && creator->debt < 0))
        history->began = RUN_AFTER_GAP;
    else if (creator->debt > 0)
        history->debt = creator->debt / 3;
}

static int32_t doubt(const struct cost_model *model)
{
    return DOUBT + model->trap / 2;
}

/* A few traps say little about one context, so what the whole vCPU has lost counts as well. */
static uint64_t evidence(const struct cost_model *model, const struct cost_history *history)
{
    int32_t shared = model->debt > 0 ? model->debt * VCPU_WEIGHT / ONE : 0;
    int32_t sum = history->debt + shared - doubt(model);

    return sum > 0 ? (uint64_t)sum : 0;
}

/* Nearly every program uses the FPU as it starts, so the first run comes before any trap. */
static uint64_t least_run(const struct cost_model *model, const struct cost_history *history)
{
    if (history->began == RUN_AFTER_GAP)
        return 0;
    return (uint64_t)(history->began == RUN_FIRST ? model->trap : model->trap / BURST_RUN);
}

/*
 * A run is evidence^2 / (4 * trap) slices: short while chance could explain the debt, and long
 * after. It is judged anew in each slice, so one context's trap can spare the others theirs.
 */
bool vfpu__cost_preloads(const struct cost_model *model, const struct cost_history *history)
{
    const uint64_t slices = (uint64_t)(history->slices + 1) * ONE * ONE;
    const uint64_t stretch = (uint32_t)(ONE + history->jitter);
    const uint64_t debt = evidence(model, history);

    return slices <= least_run(model, history) * stretch ||
           slices * 4 * (uint64_t)model->trap <= debt * debt * stretch;
}

/* Runs of equal lengths fall into step with bursts, so each differs by up to a third. */
static int32_t jitter(const struct cost_model *model)
{
    int32_t fraction = (int32_t)(model->slices * GOLDEN_RATIO / (UINT32_MAX / ONE + 1));

    return (2 * fraction - ONE) / 3;
}

/*
 * A closed gate may give the owner a hit, and the fewer contexts take turns, the likelier that is.
 * Just after a move between vCPUs `others` is arbitrary, which costs at most one bonus.
 */
static int32_t closed_gate_saving(const struct cost_model *model,
                                  const struct cost_history *history)
{
    uint32_t others = model->slices - history->last - 1;

    return ONE + (int32_t)(OWNER_BONUS / (others ? others : 1));
}

void vfpu__cost_observe(struct cost_model *model, struct cost_history *history,
                        enum slice_outcome outcome)
{
    int32_t loss = 0, vcpu_loss = 0;

    if (history->slices < SLICES_MAX)
        history->slices++;
    switch (outcome) {
    case SLICE_TRAPPED:
        loss = vcpu_loss = model->trap;
        *history = (struct cost_history){.debt = history->debt,
                                         .jitter = jitter(model),
                                         .began = history->waited ? RUN_AFTER_GAP : RUN_IN_BURST};
        break;
    case SLICE_UNUSED:
        loss = -NO_PRELOAD_BONUS - closed_gate_saving(model, history);
        vcpu_loss = -NO_PRELOAD_BONUS - ONE;
        history->waited = true;
        break;
    case SLICE_OWNER_HIT:
        loss = -NO_PRELOAD_BONUS;
        vcpu_loss = -NO_PRELOAD_BONUS - ONE;
        break;
    case SLICE_PRELOADED:
        vcpu_loss = -PRELOAD_CREDIT;
        break;
    }
    history->debt = within(history->debt + loss, -CREDIT_MAX * model->trap,
                           DEBT_MAX * model->trap + doubt(model));
    model->debt = within(model->debt + vcpu_loss, -VCPU_CREDIT_MAX * model->trap,
                         VCPU_DEBT_MAX * model->trap);
    history->last = model->slices++;
}
