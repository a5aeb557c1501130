/* The files in /proc and /sys whose text the monitor writes. */
#ifndef VMM_TEXTS_H
#define VMM_TEXTS_H

#include <stdio.h>

#include "vmm/fs/descriptors.h"

typedef void text_printer(FILE *out, const struct process *process);

/* /proc/self/maps, where run-time libraries find their stack and their code. */
text_printer text_of_maps;

/* /proc/self/stat, without which Node cannot tell its use of memory. */
text_printer text_of_stat;

/* The range of processors, which are the vCPUs. */
text_printer text_of_cpus;

/* A prototype for a file that holds the text as it is now. 0 or -errno. */
int played_text_open(struct process *process, text_printer *print, struct file *file);

#endif
