/* From a path to an open file. */
#ifndef VMM_OPEN_H
#define VMM_OPEN_H

#include <limits.h>

#include "vmm/fs/descriptors.h"

struct place;

/* As openat(), from the real path `base`. */
int open_path(struct process *process, const char *base, const char *path, int flags, mode_t mode);

/* As truncate(). It takes no descriptor, so the process keeps its locks. */
int open_to_truncate(struct process *process, struct place *place, off_t size);

/* A scratch file with no name, as memfd_create() makes. */
int open_nameless(struct process *process, const char *label, bool close_on_exec);

/*
 * For exec: a new host descriptor, open for reading, or -errno. `real` gets the absolute path with
 * its links resolved. Every guest can open /proc/self/exe, and process->program_path.
 */
int view_open_program(struct process *process, const char *path, char real[PATH_MAX]);

#endif
