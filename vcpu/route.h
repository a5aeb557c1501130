/*
 * The two routes by which a context enters ring 3 and leaves it. Both give the same events.
 *
 *                  ROUTE_RING0, where ring 0 is native   ROUTE_PORT, where it is emulated
 *     in           STUB_RESUME sets CR0 and CR3          the monitor writes them, if they change
 *     a call       `hlt` in ring 0                       `out` in ring 3
 *     a patch      #UD, and `hlt` in ring 0              `out` in ring 3
 *     an exception `hlt` in ring 0                       the same
 */
#ifndef VCPU_ROUTE_H
#define VCPU_ROUTE_H

#include "vcpu/vcpu.h"

/* How ring 3 is to run. */
struct entry {
    bool ts;          /* with CR0.TS set */
    bool closed_view; /* on the patched copies of its code */
};

/* Makes the next KVM_RUN go on with the current context. */
void route_enter(struct vcpu *vcpu, struct entry entry);

/* After a signal: whether the context is on its way into a stub, which it must reach first. */
bool route_is_midway(const struct vcpu *vcpu);

/*
 * After KVM_RUN, which gave the errno `error` or 0: recovers the context's registers, and says why
 * it left. A patched instruction shows as a #UD, and no event is a trap yet.
 */
bool route_leave(struct vcpu *vcpu, struct entry entry, int error, struct event *event,
                 struct failure *failure);

#endif
