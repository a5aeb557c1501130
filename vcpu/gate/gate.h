/* Choosing a gate. One that does not trap corrupts guests silently, so none is used unproven. */
#ifndef VCPU_GATE_H
#define VCPU_GATE_H

#include "vcpu/kvm/host.h"

enum gate_kind {
    GATE_AUTO,
    GATE_TS,
    GATE_PATCH,
    GATE_NONE,
};

extern const char *const gate_names[]; /* indexed by kind */

struct gate {
    enum gate_kind kind;                   /* never GATE_AUTO */
    int (*set_ts)(void *kvm, bool closed); /* libvfpu's, for GATE_TS */
    const char *unguarded; /* why every guest must be pinned, as "it ..." goes on; or NULL */
};

/*
 * Tries a gate in a VM of its own. Leaves `gate->kind` as GATE_NONE if it does not trap, and fails
 * only if the trial could not be made.
 */
bool gate_prove(const struct host *host, enum gate_kind kind, struct gate *gate,
                struct failure *failure);

/* A gate that traps: the one asked for or, for GATE_AUTO, the best. */
bool gate_choose(const struct host *host, enum gate_kind wanted, struct gate *gate,
                 struct failure *failure);

#endif
