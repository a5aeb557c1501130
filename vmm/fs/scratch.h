/*
 * A guest's own /tmp and /dev/shm. They hold files, folders, links and pipes, live in memory that
 * is charged to the guest, and end with it. Paths are real ones, and the caller has checked that a
 * new name's folder exists. Results are 0 or -errno.
 */
#ifndef VMM_SCRATCH_H
#define VMM_SCRATCH_H

#include "vmm/fs/file.h"

#define SCRATCH_TMP       "/tmp"
#define SCRATCH_SHM       "/dev/shm"
#define SCRATCH_NAMES_MAX 4096

/* A file, a folder, a symbolic link or a named pipe, under any number of names. */
struct node {
    struct stat stat;  /* st_nlink counts its names */
    int fd;            /* a file's bytes, or -1 */
    char *target;      /* a link's, or NULL */
    struct pipe *pipe; /* a named pipe's, while it is open */
    unsigned opens;
};

/* It starts from zeros. */
struct scratch_files {
    struct name {
        char *path;
        struct node *node;
        off_t serial; /* its place in a listing */
    } * names;        /* the oldest first */
    size_t count;
    off_t serials;
};

/* NULL if there is none. */
struct node *scratch_find(const struct guest *guest, const char *path);

/* `mode` has the type. With no path the node has no name, and must be opened at once. */
int scratch_create(struct guest *guest, const char *path, mode_t mode, struct node **node);

int scratch_symlink(struct guest *guest, const char *path, const char *target);
int scratch_link(struct guest *guest, struct node *node, const char *path);

/* These check that a folder which goes is empty. */
int scratch_remove(struct guest *guest, const char *path);
int scratch_rename(struct guest *guest, const char *old, const char *new);

/* A prototype that holds the node open. */
struct file scratch_open(struct node *node, int flags);

/* The operations of that name, for any file that has a node. */
int scratch_stat(const struct file *file, struct stat *st);
void scratch_close(struct guest *guest, struct file *file);

/* Gives an empty file these contents. */
int scratch_fill(struct guest *guest, struct node *node, const char *bytes, size_t size);

/* Says so if the guest, which has ended, leaves in /tmp what its user may have wanted. */
void scratch_tell_losses(const struct guest *guest);

/* No node is open. */
void scratch_clear(struct guest *guest);

#endif
