/* Why slices need the FPU: the trap sites in a survey, which is a report of a probed run. */
#ifndef TOOLS_COMPARE_CAUSES_H
#define TOOLS_COMPARE_CAUSES_H

#include "tools/compare/comparison.h"
#include "tools/output/doc.h"

/* The share of slices that use the FPU. NAN with no survey. */
double survey_fpu_share(const json_t *survey, size_t guest);

/* For each guest of one workload, or with `all` false for the first few. */
void show_guests_causes(struct doc *doc, const struct comparison *comparison, bool all);

/* For each of the real workloads among these. */
void show_real_causes(struct doc *doc, const struct comparison *comparisons, size_t count);

#endif
