/* A guest's open files and descriptors. Results are Linux's: a count or -errno. */
#ifndef VMM_FILE_H
#define VMM_FILE_H

#include <poll.h>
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
    char *cwd; /* NULL for the monitor's */
    mode_t umask;
};

struct process;

/* A first process's streams, folder and umask; or a copy of its parent's. False if memory ran out.
 */
bool files_start(struct process *process);
bool files_inherit(struct process *child, const struct process *parent);
void files_close_on_exec(struct process *process);
/* Releases everything. Also after a failure of the first two, on zeros, and a second time. */
void files_close_all(struct process *process);

/* What mmap() needs of a descriptor. It is valid until the descriptor is closed. */
struct mappable {
    int host_fd;      /* a regular file, open for reading; or -1 for /dev/zero */
    const char *path; /* as the guest sees it */
    bool writable;    /* it is open for writing too */
};

/* 0, -EBADF, -EACCES or -ENODEV. */
int file_mappable(struct process *process, int fd, struct mappable *mappable);

/* NULL if `fd` is not open. */
struct file *file_get(const struct process *process, int fd);

/* The file's host descriptor, or -1. */
int file_host_fd(const struct guest *guest, const struct file *file);

int file_stat(const struct guest *guest, const struct file *file, struct stat *st);

/* Gives a copy of `prototype` the lowest free descriptor. On failure it closes the prototype. */
int file_add(struct process *process, struct file *prototype, bool close_on_exec);

/* The lowest free descriptor from `fd` up or, if `exact`, that one, after closing it. */
int file_duplicate(struct process *process, struct file *file, uint32_t fd, bool exact,
                   bool close_on_exec);

int file_close(struct process *process, int fd);

/* In streams.c: standard input, output and error. */
extern const struct file standard_streams[3];

/* In devices.c: /dev/null and its like, which the monitor plays itself. NULL for any other path. */
const struct device *device_at(const char *path);
int device_open(struct process *process, const struct device *device, int flags);
bool device_is_zero(const struct file *file);
extern const struct file_ops device_ops;
extern const struct stat device_stat;

/* In pipe.c. */
int pipe_open(struct process *process, int flags, int fds[2]);

/* In host_file.c: a file or folder under --dir. */
extern const struct file_ops host_file_ops;
long host_read(int fd, const struct transfer *to, off_t offset);
int poll_always_ready(struct thread *thread, const struct file *file);

#endif
