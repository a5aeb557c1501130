/* The names in /dev, /proc and /sys that the monitor plays itself. */
#ifndef VMM_PLAYED_H
#define VMM_PLAYED_H

#include "vmm/fs/place.h"

/* Fills in the place if its walk stands on such a name. */
bool played_look(const struct process *process, struct place *place);

/* Whether the path is a folder that holds only such names. */
bool played_is_folder(const char *path);

/* The operation that lists one. */
long played_list(struct thread *thread, struct file *file, struct listing *listing);

#endif
