/* Comparisons for programs, as docs/compare.md describes them. These report their own errors. */
#ifndef TOOLS_COMPARE_EXPORT_H
#define TOOLS_COMPARE_EXPORT_H

#include "tools/compare/comparison.h"

bool export_csv(const struct comparison *comparisons, size_t count, bool per_guest, FILE *out);
bool export_json(const struct comparison *comparisons, size_t count, FILE *out);

#endif
