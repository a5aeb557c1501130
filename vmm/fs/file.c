#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "vmm/task/guest.h"

#define DOTS        2 /* `.` and `..` come first in a listing */
#define ALWAYS_TOLD (POLLERR | POLLHUP)

struct file file_prototype(struct guest *guest, const struct file_ops *ops, mode_t mode, int flags)
{
    return (struct file){.ops = ops,
                         .flags = flags,
                         .host_fd = -1,
                         .mode = mode,
                         .device = view_device(guest->index),
                         .inode = ++guest->life.view.inodes};
}

void file_release(struct guest *guest, struct file *file)
{
    if (file->ops->close)
        file->ops->close(guest, file);
    free(file->path);
}

struct file *file_create(struct guest *guest, struct file *prototype)
{
    struct file *file = malloc(sizeof(*file));

    if (!file) {
        file_release(guest, prototype);
        return NULL;
    }
    *file = *prototype;
    TAILQ_INIT(&file->readers);
    TAILQ_INIT(&file->writers);
    return file;
}

void file_destroy(struct guest *guest, struct file *file)
{
    for (struct watch *watch; (watch = LIST_FIRST(&file->watches));) {
        watch_stop(watch);
        watch->notify(watch);
    }
    file_notify(file, POLLHUP);
    file_release(guest, file);
    free(file);
}

int file_stat(const struct file *file, struct stat *st)
{
    if (file->ops->stat)
        return file->ops->stat(file, st);
    *st = (struct stat){.st_mode = file->mode,
                        .st_dev = file->device,
                        .st_ino = file->inode,
                        .st_nlink = 1,
                        .st_uid = getuid(),
                        .st_gid = getgid(),
                        .st_blksize = PAGE};
    return 0;
}

int file_truncate(struct guest *guest, struct file *file, off_t size)
{
    return file->ops->truncate ? file->ops->truncate(guest, file, size) : -EINVAL;
}

static off_t seek_here(struct file *file, off_t offset, int whence)
{
    struct stat st = {0};

    file_stat(file, &st);
    if (whence >= SEEK_DATA && (offset < 0 || offset >= st.st_size))
        return -ENXIO;
    if (whence == SEEK_HOLE)
        offset = st.st_size;

    off_t from = whence == SEEK_CUR ? file->position : whence == SEEK_END ? st.st_size : 0;

    if (__builtin_add_overflow(from, offset, &offset) || offset < 0)
        return -EINVAL;
    return file->position = offset;
}

off_t file_seek(struct file *file, off_t offset, int whence)
{
    if (whence < SEEK_SET || whence > SEEK_HOLE)
        return -EINVAL;
    switch (file->seeking) {
    case SEEKS_ON_HOST:
        offset = lseek(file->host_fd, offset, whence);
        return offset < 0 ? -errno : offset;
    case SEEKS_HERE:
        return seek_here(file, offset, whence);
    case SEEKS_IN_VAIN:
        return 0;
    default:
        return -ESPIPE;
    }
}

static void put_entry(struct listing *listing, struct file *folder, off_t position,
                      const char *name, ino_t inode, mode_t mode)
{
    size_t head = offsetof(struct dirent, d_name), size = round_up(head + strlen(name) + 1, 8);
    char *at = listing->entries + listing->used;

    if (position < folder->position ||
        (listing->is_full |= size > listing->capacity - listing->used))
        return;

    const struct dirent entry = {.d_ino = inode,
                                 .d_off = position + 1,
                                 .d_reclen = (unsigned short)size,
                                 .d_type = (unsigned char)IFTODT(mode)};

    memcpy(memset(at, 0, size), &entry, head);
    memcpy(at + head, name, strlen(name) + 1);
    listing->used += size;
    folder->position = position + 1;
}

static void put_dots(struct listing *listing, struct file *folder)
{
    put_entry(listing, folder, 0, ".", folder->inode, S_IFDIR);
    put_entry(listing, folder, 1, "..", folder->inode, S_IFDIR);
}

void listing_add(struct listing *listing, struct file *folder, off_t serial, const char *name,
                 ino_t inode, mode_t mode)
{
    put_dots(listing, folder);
    put_entry(listing, folder, DOTS + serial, name, inode, mode);
}

long listing_end(struct listing *listing, struct file *folder)
{
    put_dots(listing, folder);
    return listing->is_full && !listing->used ? -EINVAL : (long)listing->used;
}

static int with_synonyms(int events)
{
    return events | (events & POLLIN ? POLLRDNORM : 0) | (events & POLLOUT ? POLLWRNORM : 0);
}

int file_poll(struct thread *thread, const struct file *file, int asked)
{
    return with_synonyms(file->ops->poll ? file->ops->poll(thread, file) : POLLIN | POLLOUT) &
           (asked | ALWAYS_TOLD);
}

long file_wait(struct thread *thread, struct file *file, int event)
{
    if (file->flags & O_NONBLOCK)
        return -EAGAIN;
    return call_wait_restartable(thread, WAIT_IO, S_ISFIFO(file->mode),
                                 event == POLLIN ? &file->readers : &file->writers);
}

void file_notify(struct file *file, int events)
{
    struct watch *watch;

    if (!file)
        return;
    if (events & ~POLLOUT)
        sched_wake_all(&file->readers);
    if (events & ~POLLIN)
        sched_wake_all(&file->writers);
    LIST_FOREACH (watch, &file->watches, link)
        if (with_synonyms(events) & (watch->events | ALWAYS_TOLD))
            watch->notify(watch);
}

void watch_start(struct watch *watch, struct file *file)
{
    watch->file = file;
    LIST_INSERT_HEAD(&file->watches, watch, link);
}

void watch_stop(struct watch *watch)
{
    if (watch->file)
        LIST_REMOVE(watch, link);
    watch->file = NULL;
}

void watches_clear(struct watches *watches)
{
    while (watches->count)
        watch_stop(&watches->items[--watches->count]);
    free(watches->items);
    watches->items = NULL;
}
