/* The files that a command line's guests stand for, seen before the sandbox closes. */
#ifndef TOOLS_LAUNCH_INPUTS_H
#define TOOLS_LAUNCH_INPUTS_H

#include <limits.h>

#include "vmm/machine.h"

/* Finds an executable file in `folders`, which is a list as in PATH, or NULL. */
bool find_program(const char *name, const char *folders, char path[PATH_MAX]);

/*
 * Keeps outputs from replacing the programs, files that their arguments name, or standard input.
 * Reports a failure.
 */
bool inputs_spare(const struct machine_config *config);

/* Lets trap sites be named from the programs' debug files, even if no file can be opened later. */
void inputs_open_debug_files(const struct machine *machine);

#endif
