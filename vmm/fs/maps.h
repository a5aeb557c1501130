/* /proc/self/maps, where run-time libraries find their stack and their code. */
#ifndef VMM_MAPS_H
#define VMM_MAPS_H

#include "vmm/fs/descriptors.h"

/* A prototype for a file that lists the mappings as they are now. 0 or -errno. */
int maps_open(struct process *process, struct file *file);

#endif
