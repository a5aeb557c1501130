/* A run as Chrome's trace-event JSON, which Perfetto opens: a track for each vCPU. */
#ifndef TOOLS_RUN_TIMELINE_H
#define TOOLS_RUN_TIMELINE_H

#include <stdio.h>

#include "vmm/config.h"

struct timeline {
    FILE *out;
    uint64_t origin_ns;
};

void timeline_begin(const struct timeline *timeline, unsigned vcpus);
void timeline_end(const struct timeline *timeline);

/* False, with errno set, if the event is lost. */
bool timeline_slice(const struct timeline *timeline, const struct trace_row *row);
bool timeline_mark(const struct timeline *timeline, const struct trace_row *row, enum mark mark,
                   uint64_t ns);

#endif
