/* SPDX-License-Identifier: MIT */
/*
 * After each trap a context is preloaded for a run of slices, and then waits behind a closed gate
 * for its next trap. That wait, the gap, is all that it learns.
 *
 * A preload costs one pair, a save and a restore, so costs and lengths share a unit: a trap that
 * costs 50 pairs is paid for by a gap of 50 slices. Both are fixed-point numbers, in which ONE
 * is 1. The constants were fitted to tuning_shapes in tools/replay/shapes.c and to random burst
 * patterns. After a change, run `fpuvm bench auto`.
 */
#include "freestanding.h"

#include "cost.h"

#define ONE                      64U
#define SIXTEENTHS(count, value) ((count) * (value) / 16)

#define DEFAULT_TRAP_COST 10
#define DEFAULT_MOVE_COST 1
#define TRAP_MAX          (1024 * ONE) /* keeps every product below within 32 bits */
#define RUN_MAX           64           /* traps' worth, so probing a steady user adds 1/64 */

/* Steady use. */
#define TRAPS_REMEMBERED 24
#define RUN_PER_TRAP     16
#define GAP_MAX          16 /* times the gap at which a trap breaks even */
#define SECOND_LOOK      12 /* sixteenths of that gap */
#define HIT_WEIGHT       10 /* sixteenths of an unused slice */

/* Bursts. */
#define DOUBT_MAX    12
#define DOUBT_LIMIT  4
#define DOUBT_RELIEF 4
#define REACH_STEP   20 /* the least step is a trap's cost divided by this */
#define BUSY_REACH   2  /* sixteenths of the break-even gap */

/* Sharing the registers. */
#define CONTENTION 21 /* sixteenths of a pair */

/* Truces. */
#define TRUCE_STAKE   4  /* trapped slices' worth */
#define TRUCE_SPACING 64 /* times the stake, so lost stakes add 1/64 */
#define TRUCE_MAX     4  /* times the spacing */

static uint32_t least(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static uint32_t most(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

/* By how much `a` exceeds `b`, if it does. */
static uint32_t excess(uint32_t a, uint32_t b)
{
    return a - least(a, b);
}

void vfpu__cost_init(struct cost_model *model, const struct vfpu_policy *policy)
{
    uint32_t trap = policy->trap_cost ? policy->trap_cost : DEFAULT_TRAP_COST;
    uint32_t pair = (policy->save_cost ? policy->save_cost : DEFAULT_MOVE_COST) +
                    (policy->restore_cost ? policy->restore_cost : DEFAULT_MOVE_COST);
    uint32_t ratio = 0;

    /* The largest ratio that fits, a bit at a time: 64-bit division may call the compiler's
     * library. */
    for (uint32_t bit = TRAP_MAX; bit; bit /= 2)
        if ((uint64_t)(ratio + bit) * pair <= (uint64_t)trap * ONE)
            ratio += bit;
    *model = (struct cost_model){.trap = most(1, least(ratio, TRAP_MAX))};
}

void vfpu__cost_inherit(struct cost_history *history, const struct cost_history *creator)
{
    *history = *creator;
    /* The new context may be of another kind, so it waits for a trap of its own. */
    history->run = history->unused = history->hits = 0;
}

/* A context that uses the FPU once in this many slices costs the same trapped or preloaded. */
static uint32_t break_even(const struct cost_model *model)
{
    return model->trap + ONE;
}

/* Whether another context has set the peak since this one last ran. */
static bool peak_is_anothers(const struct cost_model *model, const struct cost_history *history)
{
    return model->demand - model->peak_at < model->demand - history->seen;
}

/* What the contexts that ran since this one gain by preloading, the heaviest user aside. */
static uint32_t others_gain(const struct cost_model *model, const struct cost_history *history)
{
    return excess(model->demand - history->seen, model->peak);
}

/* Returns the mean gap, raised while there are few traps to judge by. */
static uint32_t learn_gap(const struct cost_model *model, struct cost_history *history,
                          uint32_t gap)
{
    if (history->traps < TRAPS_REMEMBERED)
        history->traps++;
    else
        history->gap_sum -= history->gap_sum / TRAPS_REMEMBERED;
    history->gap_sum += least(gap, GAP_MAX * break_even(model));
    return (history->gap_sum + model->trap / 2) / history->traps;
}

/* The run grows with what each trap loses against preloading, and with the traps that show it. */
static uint32_t steady_run(const struct cost_model *model, const struct cost_history *history,
                           uint32_t gap, uint32_t mean_gap)
{
    uint32_t preloading = mean_gap;

    /* A run may end anywhere in a pause, so the gap after it is only a part. Measure a whole one.
     */
    if (gap > SIXTEENTHS(SECOND_LOOK, break_even(model)))
        return 0;
    /* A preload also costs the heaviest user a pair, unless the others displace it anyway. */
    if (peak_is_anothers(model, history))
        preloading += (mean_gap + ONE / 2) *
                      least(model->peak, excess(ONE, others_gain(model, history))) / ONE;
    /* The first trap earns nothing: nearly every program uses the FPU as it starts. */
    return least(RUN_PER_TRAP * (history->traps - 1U), RUN_MAX) * excess(model->trap, preloading);
}

/* A trap with no gap says that the last run was too short. Any other says that the burst ended. */
static uint32_t burst_run(const struct cost_model *model, struct cost_history *history)
{
    uint32_t reach = history->reach;

    if (history->unused) {
        history->doubt = (uint8_t)least(history->doubt + 1U, DOUBT_MAX);
        reach -= reach / 3;
    } else {
        history->doubt = (uint8_t)excess(history->doubt, DOUBT_RELIEF);
        if (history->doubt < DOUBT_LIMIT)
            reach += least(reach / 2 + ONE + model->trap / REACH_STEP, model->trap / 2);
    }
    history->reach = least(reach, RUN_MAX * model->trap);
    return history->doubt < DOUBT_LIMIT ? history->reach : 0;
}

static void plan_run(const struct cost_model *model, struct cost_history *history)
{
    /* An owner hit is free without a preload, though the slice may have used the FPU. */
    uint32_t gap = history->unused * ONE + SIXTEENTHS(HIT_WEIGHT, history->hits * ONE);
    uint32_t mean_gap = learn_gap(model, history, gap);
    uint32_t steady = steady_run(model, history, gap, mean_gap);
    uint32_t burst = burst_run(model, history);
    /* Left to trap, each use costs a trap and a pair, and one more pair for whom it displaces. */
    uint32_t gain = excess((model->trap + 2 * ONE) * ONE / (mean_gap + ONE), ONE);

    if (burst > steady && burst >= SIXTEENTHS(BUSY_REACH, break_even(model)))
        gain = ONE;
    history->gain = (uint8_t)least(gain, ONE);
    history->run = most(steady, burst) / ONE;
    history->unused = history->hits = 0;
}

/*
 * While only the heaviest user preloads, it stays the owner and pays nothing. As soon as another
 * does, it pays a pair in every round. So the others hold back until together they gain more.
 */
bool vfpu__cost_preloads(struct cost_model *model, struct cost_history *history, bool displaces)
{
    if (!history->run || model->credit)
        return false;
    if (!displaces || !peak_is_anothers(model, history) || history->gain >= model->peak)
        return true;
    return others_gain(model, history) >= excess(SIXTEENTHS(CONTENTION, ONE), history->gain);
}

static void add_demand(struct cost_model *model, struct cost_history *history)
{
    bool new_peak = history->gain > model->peak || !peak_is_anothers(model, history);

    history->seen = model->demand += history->gain;
    if (new_peak) {
        model->peak = history->gain;
        model->peak_at = model->demand;
    }
}

/*
 * Contexts that preload take each other's owner hits, and so confirm each other's need to preload.
 * So now and then the vCPU tries a truce, with no preloads, for as long as that costs no more.
 */
static void keep_truce(struct cost_model *model, enum slice_outcome outcome)
{
    uint32_t stake = TRUCE_STAKE * break_even(model), spacing = TRUCE_SPACING * stake / ONE;
    uint32_t cost = outcome == SLICE_TRAPPED     ? break_even(model)
                    : outcome == SLICE_PRELOADED ? ONE
                                                 : 0;

    model->slices++;
    if (model->credit) {
        model->credit = least(excess(model->credit + model->rate, cost), 2 * stake);
        if (!model->credit || model->slices == TRUCE_MAX * spacing)
            model->credit = model->slices = 0;
    } else if (model->slices < spacing) {
        model->spent = least(model->spent + cost, UINT32_MAX / 2);
    } else {
        model->rate = model->spent / model->slices;
        model->credit = stake;
        model->spent = model->slices = 0;
    }
}

void vfpu__cost_observe(struct cost_model *model, struct cost_history *history,
                        enum slice_outcome outcome)
{
    if (outcome == SLICE_UNUSED && history->unused < UINT16_MAX)
        history->unused++;
    if (outcome == SLICE_TRAPPED)
        plan_run(model, history);
    else if (history->run)
        history->run--;
    else if (outcome == SLICE_OWNER_HIT && history->hits < UINT16_MAX)
        history->hits++;
    add_demand(model, history);
    keep_truce(model, outcome);
}
