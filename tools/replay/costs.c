#include "tools/replay/costs.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "tools/input/text.h"

#define COST_LIMIT    1e15
#define KERNEL_PREFIX "kernel:"
#define NS_PER_CYCLE  0.4 /* 2.5 GHz, a server's clock */
#define REMEDY        "make the file with 'fpuvm doctor --format json'"

const struct cost_profile cost_profiles[] = {
    {"kernel",
     {1750, 175, 175},
     "cycles",
     "seL4 RFC-18: a trap takes 1,500 to 2,000 cycles, a save and a restore 300 to 400",
     "a kernel's",
     NS_PER_CYCLE},
    {"pvm",
     {70000, 750, 750},
     "ns",
     "a user-space monitor on PVM and AMD Zen 5: an exit takes 65 to 75 us, a save and a restore "
     "by ioctl 1.5 us",
     "PVM's",
     1},
    {0},
};

static bool is_cost(double cost)
{
    return cost >= 0 && cost <= COST_LIMIT;
}

static bool read_doctor(const json_t *report, const char *name, const char *group,
                        struct unit_costs *costs)
{
    static const char *const keys[] = {"trap_ns", "save_ns", "restore_ns"};
    double *const values[] = {&costs->trap, &costs->save, &costs->restore};

    if (json_is_null(json_object_get(report, group))) {
        cli_error("%s: doctor could not measure a kernel's costs on that host; use --costs kernel",
                  name);
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json_t *value = json_object_get(json_object_get(report, group), keys[i]);

        *values[i] = json_is_number(value) ? json_number_value(value) : NAN;
        if (!json_is_null(value) && !is_cost(*values[i])) {
            cli_error("%s: %s.%s is missing or is no cost; " REMEDY, name, group, keys[i]);
            return false;
        }
    }
    return true;
}

bool costs_load(const char *name, struct cost_profile *profile)
{
    for (const struct cost_profile *known = cost_profiles; known->name; known++) {
        if (strcasecmp(name, known->name) == 0) {
            *profile = *known;
            return true;
        }
    }

    bool kernel = strncmp(name, KERNEL_PREFIX, strlen(KERNEL_PREFIX)) == 0 && access(name, F_OK);

    name += kernel ? strlen(KERNEL_PREFIX) : 0;
    if (strcmp(name, "-") != 0 && access(name, R_OK)) {
        fprintf(stderr,
                "fpuvm: cannot read costs from %s: %s; give the JSON of 'fpuvm doctor', or "
                "a profile:",
                name, strerror(errno));
        for (const struct cost_profile *known = cost_profiles; known->name; known++)
            fprintf(stderr, "%s %s", known == cost_profiles ? "" : ",", known->name);
        fputc('\n', stderr);
        return false;
    }

    struct text_file file;
    json_t *report = text_open(&file, name, "the file of costs") ? text_json(&file, REMEDY) : NULL;

    text_close(&file);
    if (!report)
        return false;
    *profile = (struct cost_profile){.name = name,
                                     .unit = "ns",
                                     .source = "fpuvm doctor",
                                     .whose = kernel ? "the measured kernel's" : "doctor's",
                                     .ns_per_unit = 1};

    bool ok = read_doctor(report, name, kernel ? "kernel_costs" : "costs", &profile->costs);

    json_decref(report);
    return ok;
}

static bool read_cost(const struct cli_parser *parser, double *cost)
{
    char *end;

    *cost = fabs(strtod(parser->value, &end));
    if (end != parser->value && !*end && parser->value[0] != '-' && is_cost(*cost))
        return true;
    cli_error("%s: '%s' is not a cost; write a plain number, like 1750 or 1.8, and use one unit "
              "for all three",
              parser->name, parser->value);
    return false;
}

bool cost_options_take(struct cost_options *options, const struct cli_parser *parser, int index)
{
    double *const costs[] = {&options->given.trap, &options->given.save, &options->given.restore};

    if (index)
        return read_cost(parser, costs[index - 1]);
    options->source = parser->value;
    return true;
}

static bool all_given(const struct cost_options *options)
{
    return !isnan(options->given.trap + options->given.save + options->given.restore);
}

bool cost_options_complete(const struct cost_options *options)
{
    return options->source || all_given(options);
}

bool costs_override(struct cost_options *options, struct cost_profile *profile)
{
    static const char *const names[] = {"trap", "save", "restore"};
    double *const costs[] = {&profile->costs.trap, &profile->costs.save, &profile->costs.restore};
    const double given[] = {options->given.trap, options->given.save, options->given.restore};
    bool any = false;

    for (size_t i = 0; i < COUNT_OF(costs); i++) {
        if (!isnan(given[i])) {
            *costs[i] = given[i];
            any = true;
        } else if (isnan(*costs[i])) {
            cli_error("%s: doctor could not measure a %s; give --%s-cost, in ns", profile->name,
                      names[i], names[i]);
            return false;
        }
    }
    if (!any)
        return true;
    snprintf(options->mixed_source, sizeof(options->mixed_source),
             "the command line, and for the rest %s", profile->source);
    profile->name = "given";
    profile->whose = "the given";
    profile->source = options->mixed_source;
    if (all_given(options))
        *profile = (struct cost_profile){
            "given", profile->costs, "units", "the command line", "the given", NAN};
    return true;
}

struct cost_profile costs_in_ns(const struct cost_profile *profile)
{
    struct cost_profile in_ns = *profile;

    in_ns.costs.trap *= profile->ns_per_unit;
    in_ns.costs.save *= profile->ns_per_unit;
    in_ns.costs.restore *= profile->ns_per_unit;
    in_ns.unit = "ns";
    in_ns.ns_per_unit = 1;
    return in_ns;
}

double costs_total(const struct unit_costs *costs, const struct vfpu_stats *counts)
{
    return (double)counts->traps * costs->trap + (double)counts->saves * costs->save +
           (double)counts->restores * costs->restore;
}

struct vfpu_policy costs_tell(const struct unit_costs *costs, const struct vfpu_policy *policy)
{
    struct vfpu_policy told = *policy;
    uint32_t *const settings[] = {&told.trap_cost, &told.save_cost, &told.restore_cost};
    double values[] = {costs->trap, costs->save, costs->restore};
    double largest = 0;
    bool whole = true;

    for (size_t i = 0; i < COUNT_OF(values); i++) {
        values[i] = *settings[i] ? *settings[i] : values[i];
        largest = fmax(largest, values[i]);
        whole &= values[i] == floor(values[i]) && values[i] >= 1 && values[i] <= VFPU_COST_MAX;
    }
    /* The library takes whole numbers from 1, and only their ratios matter to it. */
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        double scaled = whole || largest == 0 ? values[i] : values[i] / largest * VFPU_COST_MAX;

        *settings[i] = (uint32_t)fmax(1, round(scaled));
    }
    return told;
}

struct unit_costs costs_with_trap(const struct unit_costs *costs, double pairs)
{
    return (struct unit_costs){pairs * (costs->save + costs->restore), costs->save, costs->restore};
}
