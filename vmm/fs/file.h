/* Open files, and what each kind must be able to do. Results are Linux's: a count or -errno. */
#ifndef VMM_FILE_H
#define VMM_FILE_H

#include <poll.h>
#include <sys/stat.h>

#include "vmm/mm/access.h"
#include "vmm/task/call.h"

/* Linux's O_ACCMODE. musl's has O_PATH too. */
#define ACCESS_MODE (O_WRONLY | O_RDWR)

#define AT_POSITION (-1) /* an offset that means the file's own position */
#define PERMISSIONS 0777 /* a guest makes no set-user-ID file */

struct guest;
struct file;

/* Room for a folder's entries. */
struct listing {
    char *entries;
    size_t capacity, used;
    bool is_full;
};

/* Any may be NULL. `read` and `write` may block the thread, as a system call does. */
struct file_ops {
    long (*read)(struct thread *thread, struct file *file, const struct transfer *to, off_t offset);
    long (*write)(struct thread *thread, struct file *file, const struct transfer *from,
                  off_t offset);
    /* POLL* bits. If it could become ready by the host's doing, sets the call's `wants_input`. */
    int (*poll)(struct thread *thread, const struct file *file);
    /* As getdents64(). */
    long (*list)(struct thread *thread, struct file *file, struct listing *listing);
    int (*truncate)(struct guest *guest, struct file *file, off_t size);
    int (*stat)(const struct file *file, struct stat *st);
    void (*close)(struct guest *guest, struct file *file);
};

/* Somebody's wish to hear of a file's events. */
struct watch {
    LIST_ENTRY(watch) link;
    struct file *file; /* NULL once it has stopped */
    int events;
    /* With `file` NULL, the file is gone, and the callee may free the watch. */
    void (*notify)(struct watch *watch);
    void *owner;
};

/* What Linux calls an open file description. */
struct file {
    const struct file_ops *ops;
    unsigned references;
    int flags;   /* as F_GETFL gives them */
    int host_fd; /* or -1 */
    enum seeking {
        SEEKS_NOT,
        SEEKS_ON_HOST,
        SEEKS_HERE, /* others use the same host descriptor, so we keep `position` */
        SEEKS_IN_VAIN,
    } seeking;
    off_t position;
    mode_t mode;
    dev_t device;
    ino_t inode;
    char *path;           /* the real path by which it was opened, or NULL */
    bool in_writable_dir; /* a host file whose mode and times may change */
    struct node *node;    /* a scratch file's */
    union {
        struct {
            struct pipe *in, *out;
            LIST_ENTRY(file) in_link, out_link;
            int socket_type; /* 0 for a pipe */
            bool is_alone;   /* a named pipe's other end has not been open since this one was */
        };
        struct epoll *epoll;
        struct {
            uint64_t counter;
            bool is_semaphore;
        };
        int stream;
    };
    struct thread_list readers, writers;
    LIST_HEAD(, watch) watches;
};

/* A prototype for a file that only the monitor knows, with an inode number of its own. */
struct file file_prototype(struct guest *guest, const struct file_ops *ops, mode_t mode, int flags);

/* Frees what a prototype holds, or a file that nobody waits on. */
void file_release(struct guest *guest, struct file *file);

/* A copy with no references. If memory ran out, it releases the prototype and gives NULL. */
struct file *file_create(struct guest *guest, struct file *prototype);
void file_destroy(struct guest *guest, struct file *file);

int file_stat(const struct file *file, struct stat *st);
int file_truncate(struct guest *guest, struct file *file, off_t size);
off_t file_seek(struct file *file, off_t offset, int whence);

/*
 * For a folder that the monitor lists: offer each entry, with `serial` rising, and return
 * listing_end(). These keep the file's position, and add `.` and `..`.
 */
void listing_add(struct listing *listing, struct file *folder, off_t serial, const char *name,
                 ino_t inode, mode_t mode);
long listing_end(struct listing *listing, struct file *folder);

/* The events that have happened, of those asked for and those that are always told. */
int file_poll(struct thread *thread, const struct file *file, int asked);

/* Blocks until POLLIN or POLLOUT may have come; or gives -EAGAIN if the file does not block. */
long file_wait(struct thread *thread, struct file *file, int event);

/* Wakes whoever waits for these events. Takes NULL. */
void file_notify(struct file *file, int events);

void watch_start(struct watch *watch, struct file *file);
void watch_stop(struct watch *watch);

/* The watches of a thread that is blocked in poll() or select(). It starts from zeros. */
struct watches {
    struct watch *items;
    size_t count;
};

void watches_clear(struct watches *watches);

#endif
