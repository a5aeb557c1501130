/* What exits, traps and moves of FPU state cost on this host. */
#ifndef VCPU_COSTS_H
#define VCPU_COSTS_H

struct failure;
struct gate;
struct probe;

#include <stdbool.h>

/* Medians, in nanoseconds. */
struct costs {
    double exit; /* a system call that changes nothing */
    double trap; /* what a trap adds to a switch; NAN with no gate */
    double save;
    double restore;
};

/* This monitor's. More rounds take longer, and are steadier. */
bool probe_costs(struct probe *probe, const struct gate *gate, unsigned rounds, struct costs *costs,
                 struct failure *failure);

/*
 * A kernel's, which needs no exit: entering ring 0; setting CR0.TS, the #NM and `clts`; XSAVE; and
 * XRSTOR. All are NAN unless ring 0 is native.
 */
bool probe_kernel_costs(struct probe *probe, unsigned rounds, struct costs *costs,
                        struct failure *failure);

#endif
