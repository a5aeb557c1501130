/* What all guests share of the host's files: the folders of --dir, and the locks on files. */
#ifndef VMM_DIRS_H
#define VMM_DIRS_H

#include <sys/queue.h>

#include "vcpu/failure.h"
#include "vmm/config.h"
#include "vmm/fs/shown.h"

/* It starts from zeros. */
struct dirs {
    char *cwd; /* the monitor's */
    struct shown shown;
    LIST_HEAD(, locked_file) locked_files;
};

/* Release with dirs_close() in any case. */
bool dirs_open(struct dirs *dirs, const struct shared_dir *wanted, size_t count,
               struct failure *failure);
void dirs_close(struct dirs *dirs);

#endif
