/* A guest's open files and descriptors. Results are Linux's: a count or -errno. */
#ifndef VMM_FILE_H
#define VMM_FILE_H

#include <sys/stat.h>

#include "vmm/mm/access.h"

#define DESCRIPTORS_MAX 1024
#define AT_POSITION     (-1) /* an offset that means the file's own position */

struct device;
struct guest;
struct thread;
struct file;

/* `read` and `write` may block the thread, as a system call does. */
struct file_ops {
    long (*read)(struct thread *thread, struct file *file, const struct transfer *to, off_t offset);
    long (*write)(struct thread *thread, struct file *file, const struct transfer *from,
                  off_t offset);
    /* POLL* bits. If it could become ready by the host's doing, sets the call's `wants_input`. */
    int (*poll)(struct thread *thread, const struct file *file);
    /* The host descriptor that can be asked about it, or -1. May be NULL. */
    int (*host_fd)(const struct guest *guest, const struct file *file);
    void (*close)(struct guest *guest, struct file *file); /* may be NULL */
    bool seekable;                                         /* if the host descriptor is */
};

struct file {
    const struct file_ops *ops;
    unsigned references;
    int flags; /* as F_GETFL gives them */
    int fd;    /* a host file's descriptor, or a stream's number */
    bool in_writable_dir;
    char *path; /* a host file's, as the guest sees it */
    struct pipe *pipe;
};

struct files {
    struct descriptor {
        struct file *file;
        bool close_on_exec;
    } * table;
    int size;
};

/* NULL if `fd` is not open. Like Linux, it looks at the low 32 bits only. */
struct file *file_get(const struct guest *guest, uint64_t fd);

/* The file's host descriptor, or -1. */
int file_host_fd(const struct guest *guest, const struct file *file);

int file_stat(const struct guest *guest, const struct file *file, struct stat *st);

/* Gives a copy of `prototype` the lowest free descriptor. On failure it closes the prototype. */
int file_add(struct guest *guest, struct file *prototype, bool close_on_exec);

/* The lowest free descriptor from `fd` up or, if `exact`, that one, after closing it. */
int file_duplicate(struct guest *guest, struct file *file, uint32_t fd, bool exact,
                   bool close_on_exec);

int file_close(struct guest *guest, uint64_t fd);
void files_close_all(struct guest *guest);

/* In streams.c: descriptors 0 to 2. */
bool streams_open(struct guest *guest);

/* In devices.c: /dev/null and its like, which the monitor plays itself. NULL for any other path. */
const struct device *device_at(const char *path);
int device_open(struct guest *guest, const struct device *device, int flags);
extern const struct file_ops device_ops;
extern const struct stat device_stat;

/* In pipe.c. */
int pipe_open(struct guest *guest, int flags, int fds[2]);

/* In host_file.c: a file or folder under --dir. */
extern const struct file_ops host_file_ops;
long host_read(int fd, const struct transfer *to, off_t offset);
int poll_always_ready(struct thread *thread, const struct file *file);

#endif
