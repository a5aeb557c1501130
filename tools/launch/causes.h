/* Who took a report's traps, for people: its guests' trap sites, and their processes. */
#ifndef TOOLS_LAUNCH_CAUSES_H
#define TOOLS_LAUNCH_CAUSES_H

#include "tools/launch/metrics.h"
#include "tools/output/doc.h"

/* The share of slices that use the FPU. NAN unless the report is of a watched run. */
double report_fpu_share(const json_t *report, size_t guest);

/* A table of trap sites. It must not move. */
struct causes {
    const char *columns[7];
    bool watched;
    struct table table;
};

/* `subject` heads the first column. Watched runs also show report_fpu_share(). */
void causes_init(struct causes *causes, const char *subject, bool watched);

/* Adds the first few sites of one guest, or of ALL_GUESTS together. */
void causes_add(struct causes *causes, const char *name, const json_t *report, size_t guest);

/* Frees the table, and shows it unless it is empty. */
void causes_show(struct causes *causes, struct doc *doc);

/* Both tables, for `all` guests and processes or for the first few. */
void show_causes(struct doc *doc, const json_t *report, bool all);

#endif
