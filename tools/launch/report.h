/* A run's report, as docs/formats.md describes it. Functions give NULL if memory ran out. */
#ifndef TOOLS_RUN_REPORT_H
#define TOOLS_RUN_REPORT_H

#include <jansson.h>
#include <stdio.h>

#include "tools/launch/options.h"

#define REPORT_FORMAT 1

struct report_source {
    const struct machine *machine; /* after machine_run() */
    const struct run_options *options;
    const struct named_policy *policy; /* with its costs, if it has any */
    uint64_t began_ns;                 /* when setting up began, on now_ns()'s clock */
    bool probed;                       /* the run recorded a trace */
};

json_t *report_build(const struct report_source *source);

/* The `host` member. It reads no file, so it works in the sandbox. */
json_t *report_host(const struct host *host);

/* In summary.c: the few lines that `run` prints. */
void report_summary(const struct report_source *source, FILE *out);

/* For CUT_NONE, NULL. */
extern const char *const cut_names[];

#endif
