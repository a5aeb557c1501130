/* SPDX-License-Identifier: MIT */
/* The rule behind VFPU_RESTORE_COST. docs/auto.md explains it. */
#ifndef FPU_CORE_COST_H
#define FPU_CORE_COST_H

#include <vfpu/policy.h>

/* All that a host can learn from a slice. */
enum slice_outcome {
    SLICE_UNUSED,    /* the gate stayed closed */
    SLICE_TRAPPED,   /* the context used the FPU */
    SLICE_PRELOADED, /* nothing is known of use */
    SLICE_OWNER_HIT, /* nothing is known of use */
};

/* For each context. Starts as zeros, and takes at most 32 bytes. */
struct cost_history {
    uint32_t run;     /* slices left in which to preload */
    uint16_t unused;  /* slices behind a closed gate since the last trap */
    uint16_t hits;    /* owner hits since the run ended */
    uint32_t gap_sum; /* of the gaps before the last `traps` traps */
    uint32_t reach;   /* how long a run its bursts call for */
    uint32_t seen;    /* the vCPU's `demand` after this context's last slice */
    uint8_t traps;
    uint8_t doubt; /* that its use comes in bursts */
    uint8_t gain;  /* what preloading saves it in a slice, up to one pair */
};

/* For each vCPU. Takes at most 64 bytes. */
struct cost_model {
    uint32_t trap;    /* its cost, in pairs of a save and a restore */
    uint32_t demand;  /* the gains of all slices, summed; it wraps */
    uint32_t peak;    /* the largest gain in the last round of contexts */
    uint32_t peak_at; /* `demand` after the slice that had it */
    uint32_t slices;  /* since the last truce began or ended */
    uint32_t spent;   /* on those slices, outside a truce */
    uint32_t rate;    /* the mean cost of a slice before this truce */
    uint32_t credit;  /* what this truce may yet lose; 0 outside one */
};

void vfpu__cost_init(struct cost_model *model, const struct vfpu_policy *policy);

/* Starts a new context's history from what is known of the context that creates it. */
void vfpu__cost_inherit(struct cost_history *history, const struct cost_history *creator);

/* Asked on the way in. `displaces` says that a preload would evict an owner. */
bool vfpu__cost_preloads(struct cost_model *model, struct cost_history *history, bool displaces);

/* Told at the end of every slice. */
void vfpu__cost_observe(struct cost_model *model, struct cost_history *history,
                        enum slice_outcome outcome);

#endif
