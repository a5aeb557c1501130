/* What tools/launch/sandbox-rules.c and the code that loads its filters agree on. */
#ifndef TOOLS_RUN_SANDBOX_H
#define TOOLS_RUN_SANDBOX_H

#include <stdbool.h>

/* By what guests may do to the host's files. */
enum sandbox_level {
    SANDBOX_NO_FILES,
    SANDBOX_READS,
    SANDBOX_WRITES,
    SANDBOX_LEVELS,
};

/* sandbox_enter() at a given level. */
bool sandbox_load(enum sandbox_level level);

/* Stands in a filter for the monitor's process id. */
#define SANDBOX_OWN_PID 0x5e1f5e1f

#endif
