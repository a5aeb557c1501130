#ifndef TOOLS_RUN_SUMMARY_H
#define TOOLS_RUN_SUMMARY_H

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

/* What `run` tells people of its report. Reports lack of memory. */
bool print_summary(const json_t *report, FILE *out);

#endif
