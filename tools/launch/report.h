/* A run's report, as docs/formats.md describes it. Functions give NULL if memory ran out. */
#ifndef TOOLS_LAUNCH_REPORT_H
#define TOOLS_LAUNCH_REPORT_H

#include <jansson.h>

#include "tools/launch/options.h"

#define REPORT_FORMAT 1

struct report_source {
    const struct machine *machine; /* after machine_run() */
    const struct run_options *options;
    const struct named_policy *policy; /* with its costs, if it has any */
    uint64_t began_ns;                 /* when setting up began, on now_ns()'s clock */
    const uint64_t *fpu_slices; /* if every slice was watched, each guest's that used the FPU */
};

json_t *report_build(const struct report_source *source);

/* The `host` member. It reads no file, so it works in the sandbox. */
json_t *report_host(const struct host *host);

#endif
