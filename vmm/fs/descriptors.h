/* A process's descriptors, current folder and umask. Results are Linux's: a number or -errno. */
#ifndef VMM_DESCRIPTORS_H
#define VMM_DESCRIPTORS_H

#include "vmm/fs/file.h"

#define DESCRIPTORS_MAX 1024

struct process;

struct files {
    struct descriptor {
        struct file *file;
        bool close_on_exec;
    } * table;
    int size;
    char *cwd; /* a real path; NULL for the folder in which the guest started */
    mode_t umask;
};

/* A copy of the parent's. False if memory ran out. */
bool files_inherit(struct process *child, const struct process *parent);
void files_close_on_exec(struct process *process);

/* Releases everything. Also after a failure, on zeros, and a second time. */
void files_close_all(struct process *process);

/* No new descriptor is this high. */
uint32_t files_limit(const struct process *process);

/* NULL if `fd` is not open. file_get() does not count one that was opened with O_PATH. */
struct file *file_get(const struct process *process, int fd);
struct file *file_get_any(const struct process *process, int fd);

/* Gives a copy of `prototype` the lowest free descriptor. On failure it releases the prototype. */
int file_add(struct process *process, struct file *prototype, bool close_on_exec);

/* The lowest free descriptor from `fd` up or, if `exact`, that one, after closing it. */
int file_duplicate(struct process *process, struct file *file, uint32_t fd, bool exact,
                   bool close_on_exec);

int file_close(struct process *process, int fd);

/* What mmap() needs of a descriptor. It is valid until the descriptor is closed. */
struct mappable {
    int host_fd;      /* a regular file, open for reading; or -1 for /dev/zero */
    const char *path; /* as the guest sees it */
    bool writable;    /* it is open for writing too */
};

/* 0, -EBADF, -EACCES or -ENODEV. */
int file_mappable(struct process *process, int fd, struct mappable *mappable);

#endif
