#include "tools/bench/auto_patterns.h"

#include <math.h>
#include <stdlib.h>

/* clang-format off */
#define STEADY             {.chance = 1}
#define IDLE               {.chance = 0}
#define RANDOM(percent)    {.chance = (percent) / 100.0}
#define BURSTS(on, off)    {1, on, off, HABIT_STAGGERED}
#define IN_STEP(on, off)   {1, on, off, HABIT_IN_STEP}
#define IRREGULAR(on, off) {1, on, off, HABIT_IRREGULAR}
#define RELAY(on)          {1, on, 0, HABIT_RELAY}
#define FIRST(on)          {1, on, 1U << 30, HABIT_IN_STEP}
/* clang-format on */

static const struct pattern tuned_on[] = {
    {"steady", .rest = STEADY},
    {"idle", .rest = IDLE},
    {"one user among idle", .rest = IDLE, .leaders = 1, .lead = STEADY},
    {"random 0.3%", .rest = RANDOM(0.3)},
    {"random 1%", .rest = RANDOM(1)},
    {"random 2%", .rest = RANDOM(2)},
    {"random 3%", .rest = RANDOM(3)},
    {"random 5%", .rest = RANDOM(5)},
    {"random 10%", .rest = RANDOM(10)},
    {"random 20%", .rest = RANDOM(20)},
    {"random 30%", .rest = RANDOM(30)},
    {"random 45%", .rest = RANDOM(45)},
    {"random 60%", .rest = RANDOM(60)},
    {"one user among random 1%", .rest = RANDOM(1), .leaders = 1, .lead = STEADY},
    {"one user among random 3%", .rest = RANDOM(3), .leaders = 1, .lead = STEADY},
    {"one user among random 25%", .rest = RANDOM(25), .leaders = 1, .lead = STEADY},
    {"two users among random 3%", .rest = RANDOM(3), .leaders = 2, .lead = STEADY},
    {"bursts of 2 in 100", .rest = BURSTS(2, 98)},
    {"bursts of 4 in 20", .rest = BURSTS(4, 16)},
    {"bursts of 5 in 300", .rest = BURSTS(5, 295)},
    {"bursts of 10 in 50", .rest = BURSTS(10, 40)},
    {"bursts of 20 in 200 in step", .rest = IN_STEP(20, 180)},
    {"bursts of about 8 in 100", .rest = IRREGULAR(8, 92)},
    {"bursts of about 3 in 15", .rest = IRREGULAR(3, 12)},
    {"one user among bursts of 8 in 100", .rest = BURSTS(8, 92), .leaders = 1, .lead = STEADY},
    {"phases of 100 in 200", .rest = BURSTS(100, 100)},
    {"phases of 250 in 1,000 in step", .rest = IN_STEP(250, 750)},
    {"phases of 500 in 1,000", .rest = BURSTS(500, 500)},
    {"phases of 2,000 in 4,000", .rest = BURSTS(2000, 2000)},
    {"phases of 5,000 in 10,000 in step", .rest = IN_STEP(5000, 5000)},
    {"phases of about 1,000 in 2,000", .rest = IRREGULAR(1000, 1000)},
    {"one user among phases of 1,000", .rest = BURSTS(1000, 1000), .leaders = 1, .lead = STEADY},
    {"alternation in step", .rest = IN_STEP(1, 1)},
    {"two users among idle", .rest = IDLE, .leaders = 2, .lead = STEADY},
    {"random 0.5%", .rest = RANDOM(0.5)},
    {"random 1.5%", .rest = RANDOM(1.5)},
    {"random 2.5%", .rest = RANDOM(2.5)},
    {"random 4%", .rest = RANDOM(4)},
    {"random 7%", .rest = RANDOM(7)},
    {"random 15%", .rest = RANDOM(15)},
    {"random 25%", .rest = RANDOM(25)},
    {"random 40%", .rest = RANDOM(40)},
    {"random 50%", .rest = RANDOM(50)},
    {"one user among random 10%", .rest = RANDOM(10), .leaders = 1, .lead = STEADY},
    {"one user among random 40%", .rest = RANDOM(40), .leaders = 1, .lead = STEADY},
    {"one random 30% among random 2%", .rest = RANDOM(2), .leaders = 1, .lead = RANDOM(30)},
    {"bursts of 3 in 40", .rest = BURSTS(3, 37)},
    {"bursts of 8 in 64 in step", .rest = IN_STEP(8, 56)},
    {"bursts of 16 in 500", .rest = BURSTS(16, 484)},
    {"bursts of about 5 in 200", .rest = IRREGULAR(5, 195)},
    {"bursts of about 30 in 100", .rest = IRREGULAR(30, 70)},
    {"one user among bursts of 4 in 150", .rest = BURSTS(4, 146), .leaders = 1, .lead = STEADY},
    {"phases of 300 in 600 in step", .rest = IN_STEP(300, 300)},
    {"phases of 1,000 in 2,000 in step", .rest = IN_STEP(1000, 1000)},
    {"phases of 1,500 in 6,000", .rest = BURSTS(1500, 4500)},
    {"phases of about 3,000 in 5,000", .rest = IRREGULAR(3000, 2000)},
    {"phases of 2,000 at 70%", .rest = {0.7, 2000, 2000, HABIT_STAGGERED}},
    {"alternation, staggered", .rest = BURSTS(1, 1)},
    {"every third slice", .rest = BURSTS(1, 2)},
    {"one user among alternation", .rest = BURSTS(1, 1), .leaders = 1, .lead = STEADY},
    {"one user at a time, for 8", .rest = RELAY(8)},
    {"one user at a time, for 40", .rest = RELAY(40)},
    {"one user at a time, for 150", .rest = RELAY(150)},
    {0},
};

static const struct pattern start_up[] = {
    {"the first slice", .rest = FIRST(1)},
    {"the first 2 slices", .rest = FIRST(2)},
    {"the first 3 slices", .rest = FIRST(3)},
    {"the first 6 slices", .rest = FIRST(6)},
    {"the first 10 slices", .rest = FIRST(10)},
    {"the first 20 slices", .rest = FIRST(20)},
    {"the first 60 slices", .rest = FIRST(60)},
    {"half of the first 8 slices", .rest = {0.5, 8, 1U << 30, HABIT_IN_STEP}},
    {"one user among the first slice", .rest = FIRST(1), .leaders = 1, .lead = STEADY},
    {"two users among the first 3 slices", .rest = FIRST(3), .leaders = 2, .lead = STEADY},
    {0},
};

/* What a pattern's `chance` function may depend on. */
struct moment {
    unsigned context, contexts;
    unsigned slice;  /* of this context */
    double progress; /* of the trace, from 0 to 1 */
    double trait;    /* from 0 to 1: drawn once for each context */
    double weather;  /* from 0 to 1: drawn once for each round */
};

static double rising(const struct moment *now)
{
    return now->progress * now->progress;
}

static double fading(const struct moment *now)
{
    return 1.0 / (1 + now->slice);
}

static double tides(const struct moment *now)
{
    return 0.3 * pow(sin(M_PI * (now->trait + now->slice / 400.0)), 2);
}

static double first_and_last(const struct moment *now)
{
    return now->slice == 0 || now->progress >= 0.98;
}

static double own_rate(const struct moment *now)
{
    return pow(0.002, now->trait);
}

static double swapped_roles(const struct moment *now)
{
    return now->context % 2 == (now->progress < 0.5) ? 0.8 : 0.01;
}

static double backing_off(const struct moment *now)
{
    return __builtin_popcount(now->slice % 256 + 1) == 1;
}

static double all_at_once(const struct moment *now)
{
    return now->weather < 0.08;
}

static double nested_bursts(const struct moment *now)
{
    unsigned at = now->slice + (unsigned)(1000 * now->trait);

    return at % 7 < 2 && at % 170 < 60;
}

static double timer(const struct moment *now)
{
    return now->slice % (10 + (unsigned)(60 * now->trait)) == 0;
}

/* These had no part in choosing the rule of `auto` or its constants. Keep it so. */
static const struct pattern held_out[] = {
    {"use that rises", .chance = rising},
    {"use that fades", .chance = fading},
    {"use that ebbs and flows", .chance = tides},
    {"at start-up and at exit", .chance = first_and_last},
    {"a rate for each context", .chance = own_rate},
    {"light and heavy users swap", .chance = swapped_roles},
    {"retries that back off", .chance = backing_off},
    {"all in the same random rounds", .chance = all_at_once},
    {"bursts within bursts", .chance = nested_bursts},
    {"a timer for each context", .chance = timer},
    {"random order, steady", .rest = STEADY, .order = ORDER_RANDOM},
    {"random order, a rate for each", .chance = own_rate, .order = ORDER_RANDOM},
    {"a steady server of random 5%", .rest = RANDOM(5), .leaders = 1, .lead = STEADY,
     .order = ORDER_SERVER},
    {"an idle server of random 20%", .rest = RANDOM(20), .leaders = 1, .lead = IDLE,
     .order = ORDER_SERVER},
    {"overlapping lives, a rate for each", .chance = own_rate, .order = ORDER_OVERLAPPING},
    {"two vCPUs, a rate for each", .chance = own_rate, .order = ORDER_MIGRATING},
    {0},
};

const struct pattern_family pattern_families[] = {
    {"tuned on", tuned_on},
    {"start-up", start_up},
    {"held out", held_out},
    {0},
};

struct actor {
    const struct habit *habit;
    unsigned position; /* in the cycle; for an irregular habit, 0 when on and `on` when off */
    struct moment now;
};

static bool act(struct actor *actor, unsigned short *random)
{
    const struct habit *habit = actor->habit;
    bool on = !habit->off || actor->position < habit->on;

    if (habit->timing == HABIT_RELAY) {
        on = actor->now.slice / habit->on % actor->now.contexts == actor->now.context;
    } else if (habit->timing == HABIT_IRREGULAR) {
        if (erand48(random) * (on ? habit->on : habit->off) < 1)
            actor->position = on ? habit->on : 0;
    } else if (habit->off) {
        actor->position = (actor->position + 1) % (habit->on + habit->off);
    }
    return on && erand48(random) < habit->chance;
}

static unsigned whose_turn(enum pattern_order order, unsigned contexts, unsigned row,
                           double progress, unsigned short *random)
{
    switch (order) {
    case ORDER_RANDOM:
        return (unsigned)(erand48(random) * contexts);
    case ORDER_SERVER:
        return row % 2 && contexts > 1 ? 1 + row / 2 % (contexts - 1) : 0;
    case ORDER_OVERLAPPING:
        return (unsigned)(progress * (contexts - 1)) + row % 2;
    default:
        return row % contexts;
    }
}

bool pattern_generate(struct trace *trace, const struct pattern *pattern, unsigned contexts,
                      unsigned slices, uint64_t seed)
{
    const uint64_t mixed = (seed + 1) * 0x9e3779b97f4a7c15U;
    unsigned short random[] = {(unsigned short)(mixed >> 16), (unsigned short)(mixed >> 32),
                               (unsigned short)(mixed >> 48)};
    const unsigned rows = contexts * slices;
    struct actor actors[PATTERN_CONTEXTS_MAX];
    double weather = 0;

    for (unsigned i = 0; i < contexts; i++) {
        const struct habit *habit = i < pattern->leaders ? &pattern->lead : &pattern->rest;
        double trait = habit->timing == HABIT_IN_STEP ? 0 : erand48(random);

        actors[i] = (struct actor){habit,
                                   (unsigned)(trait * (habit->on + habit->off)),
                                   {.context = i, .contexts = contexts, .trait = trait}};
    }
    for (unsigned at = 0; at < rows; at++) {
        double progress = (double)at / rows;
        unsigned context = whose_turn(pattern->order, contexts, at, progress, random);
        struct actor *actor = &actors[context];
        struct packed_row row = {.context = context % PATTERN_CONTEXTS_MAX, .exits = 1};

        if (pattern->chance && at % contexts == 0)
            weather = erand48(random);
        actor->now.progress = progress;
        actor->now.weather = weather;
        row.used =
            pattern->chance ? erand48(random) < pattern->chance(&actor->now) : act(actor, random);
        row.vcpu = pattern->order == ORDER_MIGRATING && erand48(random) < 0.5;
        actor->now.slice++;
        if (!trace_add(trace, row, 0))
            return false;
    }
    return true;
}
