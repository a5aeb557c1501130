/* Running a machine as a command does: with a time-out, Ctrl-C, and an exit status. */
#ifndef TOOLS_LAUNCH_SUPERVISE_H
#define TOOLS_LAUNCH_SUPERVISE_H

#include "vmm/machine.h"

/*
 * Call first. Ignores SIGPIPE, makes room for descriptors, and from then on notes SIGINT, SIGTERM
 * and SIGHUP: they cut the present run short, and every later one at its start.
 */
void supervise_start(void);

/* The signal that has been noted, or 0. */
int supervise_signal(void);

/*
 * machine_run() with a time-out (0 for none). Reports a failure or a time-out. Returns 0 if every
 * guest ended, whatever their statuses, and else the command's status.
 */
int supervise_run(struct machine *machine, struct run_config *run, uint64_t timeout_ns);

/* The first status that is not 0, in command-line order. */
int guests_status(const struct run_result *result);

/* Prints the failure, and returns the command's status for it. */
int report_failure(const struct failure *failure);

/*
 * In sandbox.c. Confines the process to the system calls that running machines and writing open
 * outfiles need: after this it opens no file, and creates no machine. Reports a failure.
 */
bool sandbox_enter(const struct machine *machine);

#endif
