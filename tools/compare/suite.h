/* The bundled workloads. */
#ifndef TOOLS_COMPARE_SUITE_H
#define TOOLS_COMPARE_SUITE_H

#include <limits.h>

#include "tools/output/table.h"

#define WORKLOADS_MAX      32
#define WORKLOAD_WORDS_MAX 32
#define STATUS_SKIPPED     77 /* from a bundled guest that the processor cannot run */

enum {
    WORKLOAD_IN_DEMO = 1 << 0, /* the default for those that need nothing installed */
    WORKLOAD_TIMER = 1 << 1,   /* its guests would not take turns without one */
    WORKLOAD_PRINTS_TIMES = 1 << 2,
    WORKLOAD_NOT_IN_DEMO = 1 << 3,
};

struct workload {
    const char *name, *group, *summary;
    /* As for `run`. Single quotes hold a word together. */
    const char *guests;
    /* The installed programs that a real workload runs. NULL if its guests are bundled ones. */
    const char *needs;
    unsigned flags;
};

/* That of the real workloads. */
extern char *const suite_environment[];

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
/* If not, says that it is skipped. */
bool suite_is_installed(const struct workload *workload);
bool suite_words(const struct workload *workload, struct workload_words *words);

#endif
