/* SPDX-License-Identifier: MIT */
/* The named policies, and their settings as text. */
#include "freestanding.h"

#include <vfpu/policy.h>

#include "count_of.h"

#define DEFAULT_THRESHOLD 5
#define DEFAULT_PERIOD    256

static const struct {
    const char *name;
    enum vfpu_save save;
    enum vfpu_restore restore;
} policies[] = {
    {"always", VFPU_SAVE_EXIT, VFPU_RESTORE_EAGER},
    {"eager", VFPU_SAVE_SWITCH, VFPU_RESTORE_EAGER},
    {"semi-lazy", VFPU_SAVE_SWITCH, VFPU_RESTORE_TRAP},
    {"lazy", VFPU_SAVE_DEMAND, VFPU_RESTORE_TRAP},
    {"sleazy", VFPU_SAVE_SWITCH, VFPU_RESTORE_COUNTER},
    {"adaptive", VFPU_SAVE_DEMAND, VFPU_RESTORE_COUNTER},
    {"auto", VFPU_SAVE_DEMAND, VFPU_RESTORE_COST},
};

static const char *const save_names[] = {"exit", "switch", "demand"};
static const char *const restore_names[] = {"eager", "trap", "counter", "cost"};

/* Moves `*text` past `word` if that stands there, followed by `end`, a colon or nothing. */
static bool take(const char **text, const char *word, char end)
{
    const char *at = *text;

    while (*word && *at == *word)
        at++, word++;
    if (*word || (*at && *at != end && *at != ':'))
        return false;
    *text = at;
    return true;
}

static int take_choice(const char **text, const char *const *names, size_t count, uint32_t *value)
{
    if (**text != '=')
        return VFPU_EVALUE;
    ++*text;
    for (*value = 0; *value < count; ++*value)
        if (take(text, names[*value], ':'))
            return 0;
    return VFPU_EVALUE;
}

static int take_number(const char **text, uint32_t least, uint32_t most, uint32_t *value)
{
    if (**text != '=')
        return VFPU_EVALUE;

    const char *start = ++*text;
    uint64_t number = 0;

    while (**text >= '0' && **text <= '9' && number <= most)
        number = number * 10 + (uint64_t)(*(*text)++ - '0');
    if (*text == start || (**text && **text != ':') || number < least || number > most)
        return VFPU_EVALUE;
    *value = (uint32_t)number;
    return 0;
}

static int take_setting(const char **text, struct vfpu_policy *policy)
{
    uint32_t choice = 0;
    int error;

    if (take(text, "save", '=')) {
        error = take_choice(text, save_names, COUNT_OF(save_names), &choice);
        policy->save = (enum vfpu_save)choice;
        return error;
    }
    if (take(text, "restore", '=')) {
        error = take_choice(text, restore_names, COUNT_OF(restore_names), &choice);
        policy->restore = (enum vfpu_restore)choice;
        return error;
    }
    if (take(text, "threshold", '='))
        return take_number(text, 0, UINT8_MAX, &policy->threshold);
    if (take(text, "period", '='))
        return take_number(text, 1, UINT8_MAX + 1, &policy->period);
    if (take(text, "trap-cost", '='))
        return take_number(text, 1, VFPU_COST_MAX, &policy->trap_cost);
    if (take(text, "save-cost", '='))
        return take_number(text, 1, VFPU_COST_MAX, &policy->save_cost);
    if (take(text, "restore-cost", '='))
        return take_number(text, 1, VFPU_COST_MAX, &policy->restore_cost);
    return VFPU_ESETTING;
}

int vfpu_policy_parse(struct vfpu_policy *policy, const char *text, const char **where)
{
    struct vfpu_policy parsed = {.threshold = DEFAULT_THRESHOLD, .period = DEFAULT_PERIOD};
    const char *start = text;
    int error = VFPU_ENAME;

    for (size_t i = 0; error && i < COUNT_OF(policies); i++) {
        if (take(&text, policies[i].name, ':')) {
            parsed.save = policies[i].save;
            parsed.restore = policies[i].restore;
            error = 0;
        }
    }
    while (!error && *text) {
        start = ++text;
        error = take_setting(&text, &parsed);
    }
    if (!error)
        *policy = parsed;
    else if (where)
        *where = start;
    return error;
}

const char *vfpu_policy_name(unsigned index)
{
    return index < COUNT_OF(policies) ? policies[index].name : NULL;
}

const char *vfpu_policy_save_name(enum vfpu_save save)
{
    return (unsigned)save < COUNT_OF(save_names) ? save_names[save] : NULL;
}

const char *vfpu_policy_restore_name(enum vfpu_restore restore)
{
    return (unsigned)restore < COUNT_OF(restore_names) ? restore_names[restore] : NULL;
}

bool vfpu_policy_traps(const struct vfpu_policy *policy)
{
    return policy->restore != VFPU_RESTORE_EAGER;
}
