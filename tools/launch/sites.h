/* Where guests trapped, by function and file. */
#ifndef TOOLS_LAUNCH_SITES_H
#define TOOLS_LAUNCH_SITES_H

#include "tools/output/table.h"
#include "vmm/result.h"

#define SITES_LISTED 100

/* A guest's `trap_sites` for a report, or NULL. */
json_t *sites_to_json(const struct guest_result *guest);

/* The `trap_sites` of one of a report's guests, or of ALL_GUESTS together. A new array, or NULL. */
json_t *sites_of_report(const json_t *report, size_t guest);

/* Adds two cells: the function or else the address, and the file's name. `site` may be NULL. */
void table_site(struct table *table, const json_t *site);

#endif
