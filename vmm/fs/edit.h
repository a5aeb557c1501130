/* Changing what is in a folder: one that --dir shares with :rw, or a scratch one. 0 or -errno. */
#ifndef VMM_EDIT_H
#define VMM_EDIT_H

#include "vmm/fs/place.h"

int edit_make_folder(struct process *process, struct place *place, mode_t mode);
int edit_remove(struct process *process, struct place *place, bool folder);
int edit_rename(struct process *process, struct place *old, struct place *new);
int edit_link(struct process *process, struct place *old, struct place *new);
int edit_symlink(struct process *process, const char *target, struct place *new);
int edit_make_pipe(struct process *process, struct place *new, mode_t mode);

/* What chmod() and utimensat() set. */
struct attributes {
    const mode_t *mode;
    const struct timespec *times; /* two */
};

int edit_place(struct process *process, struct place *place, struct attributes attributes);
int edit_file(struct file *file, struct attributes attributes);

#endif
