/* What tools/launch/sandbox-rules.c and the code that loads its filters agree on. */
#ifndef TOOLS_RUN_SANDBOX_H
#define TOOLS_RUN_SANDBOX_H

/* By what --dir lets guests do. */
enum sandbox_level {
    SANDBOX_NO_FILES,
    SANDBOX_READS,
    SANDBOX_WRITES,
    SANDBOX_LEVELS,
};

/* Stands in a filter for the monitor's process id. */
#define SANDBOX_OWN_PID 0x5e1f5e1f

#endif
