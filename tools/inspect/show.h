#ifndef TOOLS_INSPECT_SHOW_H
#define TOOLS_INSPECT_SHOW_H

#include "tools/inspect/states.h"
#include "tools/output/table.h"

/* Prints every state. Unless `all`, a table leaves out unused registers. Reports a failure. */
bool states_show(const struct states *states, enum format format, bool all, FILE *out);

#endif
