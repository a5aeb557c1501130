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

/* How a run of preloads began. */
enum run_start {
    RUN_FIRST,     /* with the context */
    RUN_IN_BURST,  /* with a trap as soon as the gate closed */
    RUN_AFTER_GAP, /* with a trap after unused slices */
};

/* For each context. Starts as zeros, and takes at most 32 bytes. */
struct cost_history {
    int32_t debt;    /* what its traps have lost against preloading, in pairs */
    int32_t jitter;  /* the share by which this run is lengthened */
    uint32_t slices; /* its own, since its last trap */
    uint32_t last;   /* the vCPU's `slices` at its latest slice */
    enum run_start began;
    bool waited; /* some of `slices` were behind a closed gate */
};

/* For each vCPU. Takes at most 64 bytes. */
struct cost_model {
    int32_t trap;    /* its cost, in pairs of a save and a restore */
    int32_t debt;    /* what the vCPU has lost against `eager`, in pairs */
    uint32_t slices; /* of all contexts; it wraps */
};

void vfpu__cost_init(struct cost_model *model, const struct vfpu_policy *policy);

/* Starts a new context's history from what is known of the context that creates it. */
void vfpu__cost_inherit(struct cost_history *history, const struct cost_history *creator);

/* Asked on the way in. */
bool vfpu__cost_preloads(const struct cost_model *model, const struct cost_history *history);

/* Told at the end of every slice. */
void vfpu__cost_observe(struct cost_model *model, struct cost_history *history,
                        enum slice_outcome outcome);

#endif
