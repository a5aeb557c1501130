/* The costs at which `compare` prices counts. */
#ifndef TOOLS_COMPARE_PRICES_H
#define TOOLS_COMPARE_PRICES_H

#include "tools/compare/comparison.h"
#include "vmm/machine.h"

struct prices {
    struct cost_options options;
    struct cost_profile at[PRICES]; /* in ns, once they are settled */
};

/* Reads the file that the options name, if any. Reports a failure. */
bool prices_load(struct prices *prices);

/*
 * Measures what the options leave open. Only the first call does anything, so that all workloads
 * have the same prices. Returns 0, or the command's status after reporting why.
 */
int prices_settle(struct prices *prices, struct machine *machine, bool emulated);

#endif
