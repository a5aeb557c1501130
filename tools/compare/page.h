/* What people get from `compare`, in the order in which they get it. */
#ifndef TOOLS_COMPARE_PAGE_H
#define TOOLS_COMPARE_PAGE_H

#include "tools/compare/comparison.h"
#include "tools/output/doc.h"

/* One workload's counts, costs and causes, and its verdict: last on a terminal, first on a page. */
void show_workload(struct doc *doc, const struct comparison *comparison, bool per_guest);

/* The matrix of several workloads, the real ones' causes, and the verdict on all. */
void show_suite(struct doc *doc, const struct comparison *comparisons, size_t count);

void show_warnings(struct doc *doc, const struct comparison *comparison);

/* All of those, with charts. Reports its own errors. */
bool write_page(const struct comparison *comparisons, size_t count, bool per_guest,
                char *const *argv, FILE *out);

#endif
