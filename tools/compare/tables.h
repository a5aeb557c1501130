/* Comparisons for people, on a terminal or a page. */
#ifndef TOOLS_COMPARE_TABLES_H
#define TOOLS_COMPARE_TABLES_H

#include "tools/compare/comparison.h"
#include "tools/output/doc.h"

/* A row for each policy: the medians of the whole run, or of one guest. */
void show_counts(struct doc *doc, const struct comparison *comparison, size_t guest);

/* The policies by their FPU cost, with one row for those that have equal counts. */
void show_costs(struct doc *doc, const struct comparison *comparison);

/* A row for each workload, with each policy's FPU cost against eager's. */
void show_matrix(struct doc *doc, const struct comparison *comparisons, size_t count);

#endif
