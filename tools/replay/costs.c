#include "tools/replay/costs.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "tools/input/source.h"

#define COST_LIMIT 1e15
#define REMEDY     "make the file with 'fpuvm doctor --format json'"

const struct cost_profile cost_profiles[] = {
    {"kernel",
     {1750, 175, 175},
     "cycles",
     "seL4 RFC-18: a trap takes 1,500 to 2,000 cycles, a save and a restore 300 to 400"},
    {"pvm",
     {70000, 750, 750},
     "ns",
     "a user-space monitor on PVM and AMD Zen 5: an exit takes 65 to 75 us, a save and a restore "
     "by ioctl 1.5 us"},
    {0},
};

static bool is_cost(double cost)
{
    return cost >= 0 && cost <= COST_LIMIT;
}

static bool read_doctor(const json_t *report, const char *name, struct unit_costs *costs)
{
    static const char *const keys[] = {"trap_ns", "save_ns", "restore_ns"};
    double *const values[] = {&costs->trap, &costs->save, &costs->restore};

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json_t *value = json_object_get(json_object_get(report, "costs"), keys[i]);

        *values[i] = json_is_number(value) ? json_number_value(value) : NAN;
        if (!json_is_null(value) && !is_cost(*values[i])) {
            cli_error("%s: costs.%s is missing or is no cost; " REMEDY, name, keys[i]);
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

    struct source source;
    json_t *report =
        source_open(&source, name, "the file of costs") ? source_json(&source, REMEDY) : NULL;

    source_close(&source);
    if (!report)
        return false;
    *profile = (struct cost_profile){.name = name, .unit = "ns", .source = "fpuvm doctor"};

    bool ok = read_doctor(report, name, &profile->costs);

    json_decref(report);
    return ok;
}

bool cli_cost(const struct cli_parser *parser, double *cost)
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
