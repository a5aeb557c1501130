/* Choosing a gate. One that does not trap corrupts guests silently, so none is used unproven. */
#ifndef VCPU_PROOF_H
#define VCPU_PROOF_H

#include "vcpu/probe/probe.h"

/*
 * Tries a gate or, for GATE_AUTO, finds the best. Leaves `gate->kind` as GATE_NONE if it does not
 * trap, and fails only if it could not be tried.
 */
bool gate_prove(struct probe *probe, enum gate_kind kind, struct gate *gate,
                struct failure *failure);

/* The same, for guests, whose vCPUs come after. It fails unless the gate traps. */
bool gate_choose(struct probe *probe, enum gate_kind wanted, struct gate *gate,
                 struct failure *failure);

#endif
