/* A guest's standard streams. The first guest has the monitor's input, and the others an empty one.
 */
#ifndef VMM_STREAMS_H
#define VMM_STREAMS_H

#include "vmm/fs/descriptors.h"

/* A first process's streams, folder and umask. False if memory ran out. */
bool files_start(struct process *process);

/* When the run starts: ties them to the monitor's. */
void streams_connect(struct guest *guest);

/* Whether the file can become ready with no call of file_notify(). */
bool stream_is_input(const struct file *file);

#endif
