/* The bundled workloads. */
#ifndef TOOLS_COMPARE_SUITE_H
#define TOOLS_COMPARE_SUITE_H

#include <limits.h>

#include "tools/output/table.h"

#define WORKLOADS_MAX      32
#define WORKLOAD_WORDS_MAX 32
#define STATUS_SKIPPED     77 /* from a bundled guest that the processor cannot run */

struct workload {
    const char *name, *group, *summary;
    const char *guests; /* as for `run`, with each program's name in the suite's folder */
};

/* Ends with a row of zeros. */
extern const struct workload workloads[];

/* A workload's guests as arguments. It points into itself, and must not move. */
struct workload_words {
    char *words[WORKLOAD_WORDS_MAX + 1];
    char text[WORKLOAD_WORDS_MAX][PATH_MAX];
};

/* These report their own errors. `names` has workloads and groups, with commas between them. */
bool suite_choose(const char *names, bool chosen[WORKLOADS_MAX]);
bool suite_list(enum format format);
bool suite_words(const struct workload *workload, struct workload_words *words);

#endif
