/* What comparisons show, in sentences. Each function gives lines, as prose_end() does. */
#ifndef TOOLS_COMPARE_VERDICT_H
#define TOOLS_COMPARE_VERDICT_H

#include "tools/compare/comparison.h"

/* The cheapest policy at each price, whether wall time bears it out, and what to use. */
char *workload_verdict(const struct comparison *comparison);

/* The same over several workloads. Flawed ones have no say. */
char *suite_verdict(const struct comparison *comparisons, size_t count);

#endif
