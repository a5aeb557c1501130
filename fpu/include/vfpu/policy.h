/* SPDX-License-Identifier: MIT */
/* Policies: when a context's FPU state is saved, and when it is restored. */
#ifndef VFPU_POLICY_H
#define VFPU_POLICY_H

#include <vfpu/error.h>

VFPU_BEGIN_DECLS

enum vfpu_save {
    VFPU_SAVE_EXIT,   /* at every exit */
    VFPU_SAVE_SWITCH, /* at switch-out */
    VFPU_SAVE_DEMAND, /* when something else needs the registers */
};

enum vfpu_restore {
    VFPU_RESTORE_EAGER,   /* on the way in */
    VFPU_RESTORE_TRAP,    /* at the first FPU instruction */
    VFPU_RESTORE_COUNTER, /* on the way in while the counter is above the threshold, else by trap */
    VFPU_RESTORE_COST,    /* whichever the context's history and the costs favour */
};

#define VFPU_COST_MAX 1000000000

/* Start from vfpu_policy_parse(), and change what you like. */
struct vfpu_policy {
    enum vfpu_save save;
    enum vfpu_restore restore;
    uint32_t threshold; /* 0 to 255 */
    uint32_t period;    /* the counter wraps to 0 here: 1 to 256 */
    /*
     * In any one unit, up to VFPU_COST_MAX. A trap's cost leaves out the save and the restore.
     * 0 means not given, and stands for the ratio inside a kernel: 10 to 1 to 1.
     */
    uint32_t trap_cost;
    uint32_t save_cost;
    uint32_t restore_cost;
    uint32_t reserved[9]; /* zero */
};

/*
 * Reads NAME[:SETTING=VALUE]..., such as "adaptive:threshold=2:period=64". The settings are save,
 * restore, threshold, period, trap-cost, save-cost and restore-cost.
 *
 * Fails with VFPU_ENAME, VFPU_ESETTING or VFPU_EVALUE. Then `*policy` is unchanged, and `*where`,
 * unless `where` is NULL, points at the name or setting at fault.
 */
int vfpu_policy_parse(struct vfpu_policy *policy, const char *text, const char **where);

/* The names that vfpu_policy_parse() knows, from index 0. NULL past the last. */
const char *vfpu_policy_name(unsigned index);

/* A rule as vfpu_policy_parse() spells it, such as "demand" or "counter". NULL if it is none. */
const char *vfpu_policy_save_name(enum vfpu_save save);
const char *vfpu_policy_restore_name(enum vfpu_restore restore);

/* Whether the policy needs a back end with a gate. */
bool vfpu_policy_traps(const struct vfpu_policy *policy);

VFPU_END_DECLS

#endif
