/* What a trap, a save and a restore cost. */
#ifndef TOOLS_REPLAY_COSTS_H
#define TOOLS_REPLAY_COSTS_H

#include <vfpu/vfpu.h>

#include "tools/cli/cli.h"

/* In any one unit. A trap's cost leaves out the save and the restore. NAN means not known. */
struct unit_costs {
    double trap, save, restore;
};

struct cost_profile {
    const char *name;
    struct unit_costs costs;
    const char *unit;
    const char *source;
    const char *whose;  /* completes "at ... costs" */
    double ns_per_unit; /* NAN if the unit is not known */
};

/* The first is the default. Ends with a row of zeros. */
extern const struct cost_profile cost_profiles[];

/* The options that choose costs. They take the ids from `id` to `id` + 3. */
#define COST_OPTIONS(id, by_default)                                                        \
    {(id), "--costs", "SOURCE", "a profile, or doctor's [kernel:]FILE (" by_default ")"},   \
        {(id) + 1, "--trap-cost", "T", "the cost of a trap, without its save and restore"}, \
        {(id) + 2, "--save-cost", "S", "the cost of a save, in the same unit"},             \
    {                                                                                       \
        (id) + 3, "--restore-cost", "R", "the cost of a restore, likewise"                  \
    }
#define COST_OPTION_COUNT 4
#define COST_SOURCE_MAX   256

struct cost_options {
    const char *source;
    struct unit_costs given;
    char mixed_source[COST_SOURCE_MAX];
};

#define COST_OPTIONS_NONE ((struct cost_options){.given = {NAN, NAN, NAN}})

/* `index` counts from COST_OPTIONS()'s id. These three report their errors. */
bool cost_options_take(struct cost_options *options, const struct cli_parser *parser, int index);

/* Finds a profile by name, or else reads doctor's JSON: FILE, or kernel:FILE. */
bool costs_load(const char *name, struct cost_profile *profile);

/* Puts the single costs that were given over the profile's. It may then point into `options`. */
bool costs_override(struct cost_options *options, struct cost_profile *profile);

/* Whether the options leave no cost open. */
bool cost_options_complete(const struct cost_options *options);

/* The same profile in nanoseconds. Its unit must be known. */
struct cost_profile costs_in_ns(const struct cost_profile *profile);

double costs_total(const struct unit_costs *costs, const struct vfpu_stats *counts);

/* `policy`, with the costs that it lacks taken from `costs`. */
struct vfpu_policy costs_tell(const struct unit_costs *costs, const struct vfpu_policy *policy);

/* `costs`, with a trap that costs `pairs` times a save and a restore. */
struct unit_costs costs_with_trap(const struct unit_costs *costs, double pairs);

#endif
