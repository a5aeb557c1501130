/* SPDX-License-Identifier: MIT */
/*
 * Rent or buy. A context is preloaded for a run of slices, and then waits behind a closed gate for
 * its next trap. Against preloading all along, that loses a trap and saves a pair (a save and a
 * restore) in each slice of the wait. The losses add up to a debt, which sets the next run.
 *
 * Costs and debts are fixed-point numbers, in which ONE is 1. After changing a constant, run
 * `fpuvm bench auto`.
 */
#include "freestanding.h"

#include "cost.h"

#define ONE 256

#define DEFAULT_TRAP_COST 10
#define DEFAULT_MOVE_COST 1
#define TRAP_MAX          (1024 * ONE) /* keeps every product below within 32 bits */

/* In traps. These say how soon old behaviour is forgotten. */
#define DEBT_MAX      (8 * ONE) /* either way */
#define DEBT_DECAY    16        /* a debt loses this part of itself at each trap */
#define GAP_MAX       (ONE * 11 / 2)
#define VCPU_DEBT_MAX 3 /* either way */
#define TRUCE_MAX     4

#define TRUCE_STAKE   2   /* what a regular truce may lose, in traps */
#define TRUCE_SPACING 256 /* the preloads between regular truces, in traps */

#define HEAD_START (2 * ONE)     /* added to a debt, since most traps are followed by more */
#define BURST_RUN  (ONE * 3 / 8) /* the least run after a trap with no gap, in traps */

/* A saved pair counts for a little more than one, because a preload also hides what is used. */
#define SAVED_PAIR (ONE * 19 / 16)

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

/* The new context may be of another kind, so it takes two traps' worth of evidence at most. */
void vfpu__cost_inherit(struct cost_history *history, const struct cost_history *creator)
{
    bool seldom_used = creator->gap || creator->debt < 0;

    *history = (struct cost_history){.debt = seldom_used ? 0 : within(creator->debt, 0, 2 * ONE),
                                     .planned = seldom_used};
}

/* The number of preloads that cost as much as `traps`. */
static uint32_t slices_for(const struct cost_model *model, int32_t traps)
{
    return (uint32_t)((uint64_t)traps * (uint64_t)model->trap / ONE / ONE);
}

/* The square keeps a run short while chance could explain the debt, and makes it long after. */
static int32_t run_for(int32_t debt)
{
    return debt > 0 ? debt * debt / (4 * ONE) : 0;
}

/* Runs of equal lengths fall into step with bursts, so each differs by up to a third. */
static int32_t jitter(const struct cost_model *model, int32_t run)
{
    int32_t fraction = (int32_t)(model->slices * GOLDEN_RATIO / (UINT32_MAX / ONE + 1));

    return run * 2 * (ONE + fraction) / (3 * ONE);
}

/* Nearly every program uses the FPU as it starts, so the first run comes before any trap. */
static bool in_run(const struct cost_model *model, const struct cost_history *history)
{
    return history->slices < (history->planned
                                  ? history->run
                                  : slices_for(model, run_for(HEAD_START + history->debt)));
}

bool vfpu__cost_preloads(const struct cost_model *model, const struct cost_history *history)
{
    return !model->truce && in_run(model, history);
}

/*
 * What the gap saved, in traps. When n contexts take turns, one of them can stay the owner for
 * nothing, so the n pairs of an eager round are saved by the n - 1 slices behind a closed gate.
 */
static int32_t gap_saving(const struct cost_model *model, const struct cost_history *history)
{
    if (!history->gap)
        return 0;
    if (history->gap > slices_for(model, GAP_MAX))
        return GAP_MAX;

    uint32_t contexts = (model->slices - history->began) / history->slices;
    uint32_t saving = history->gap * ONE * ONE / (uint32_t)model->trap;

    return within((int32_t)(saving + saving / (contexts > 2 ? contexts - 1 : 1)), 0, GAP_MAX);
}

/* Accounts for a preload that the truce withheld. An owner hit might have been one anyway. */
static void keep_truce(struct cost_model *model, enum slice_outcome outcome)
{
    int32_t gain = outcome == SLICE_TRAPPED     ? -model->trap
                   : outcome == SLICE_UNUSED    ? ONE
                   : outcome == SLICE_OWNER_HIT ? ONE * 3 / 4
                                                : 0;

    model->truce = within(model->truce + gain, 0, TRUCE_MAX * model->trap);
}

static void plan_run(struct cost_model *model, struct cost_history *history)
{
    int32_t loss = ONE - gap_saving(model, history) * SAVED_PAIR / ONE;
    int32_t debt = within(history->debt - history->debt / DEBT_DECAY + loss, -DEBT_MAX, DEBT_MAX);
    /* A few traps say little about one context, so the whole vCPU's debt counts as well. */
    int32_t run = run_for(HEAD_START + debt + model->debt * ONE / model->trap);

    if (!history->gap && run < BURST_RUN)
        run = BURST_RUN;
    /*
     * Contexts that preload take each other's owner hits, and so confirm each other's need to
     * preload. When a trap unexpectedly pays for itself, a truce tries the vCPU with no preloads.
     */
    if (loss <= 0 && history->debt >= 0 && !model->truce)
        model->truce = 1;
    *history = (struct cost_history){
        .debt = debt, .run = slices_for(model, jitter(model, run)), .planned = true};
}

void vfpu__cost_observe(struct cost_model *model, struct cost_history *history,
                        enum slice_outcome outcome)
{
    int32_t loss = outcome == SLICE_PRELOADED ? 0 : -SAVED_PAIR;

    if (model->truce && in_run(model, history))
        keep_truce(model, outcome);
    /* Contexts that preload may never see a gap that pays, so some truces need no reason. */
    if (outcome == SLICE_PRELOADED && (model->preloaded += ONE) >= TRUCE_SPACING * model->trap) {
        model->preloaded = 0;
        model->truce = TRUCE_STAKE * model->trap;
    }
    if (outcome == SLICE_TRAPPED) {
        plan_run(model, history);
        loss = model->trap;
    } else if (history->slices < UINT32_MAX) {
        if (history->slices++ == 0)
            history->began = model->slices;
        history->gap += outcome == SLICE_UNUSED;
    }
    model->debt =
        within(model->debt + loss, -VCPU_DEBT_MAX * model->trap, VCPU_DEBT_MAX * model->trap);
    model->slices++;
}
