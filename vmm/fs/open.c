#include "vmm/fs/open.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "vmm/fs/host_file.h"
#include "vmm/fs/pipe.h"
#include "vmm/fs/played.h"
#include "vmm/fs/refusal.h"
#include "vmm/mm/code.h"
#include "vmm/task/guest.h"

#define KEPT_FLAGS       (ACCESS_MODE | O_APPEND | O_DIRECTORY | O_NOFOLLOW | O_SYNC | O_NONBLOCK)
#define MAKING_FLAGS     (O_CREAT | O_EXCL | O_TRUNC)
#define PATH_FLAGS       (O_PATH | O_DIRECTORY | O_NOFOLLOW)
#define KERNEL_LARGEFILE 0100000

static long list_way(struct thread *thread, struct file *file, struct listing *listing)
{
    if (played_is_folder(file->path))
        return played_list(thread, file, listing);
    /* An empty listing would be a lie. */
    refusal_note(thread->process, file->path, "", false);
    return -EACCES;
}

static const struct file_ops way_ops = {.list = list_way};

static struct file bare_file(const struct place *place, const struct file_ops *ops)
{
    return (struct file){.ops = ops,
                         .host_fd = -1,
                         .seeking = ops == &way_ops ? SEEKS_HERE : SEEKS_IN_VAIN,
                         .mode = place->stat.st_mode,
                         .device = place->stat.st_dev,
                         .inode = place->stat.st_ino};
}

/* Takes `fd`, which may be -errno. */
static int host_file(struct place *place, int fd, enum seeking seeking, struct file *file)
{
    if (fd < 0)
        return fd;
    if (fstat(fd, &place->stat))
        return (int)host_closing(fd, -1);
    *file = bare_file(place, &host_file_ops);
    file->host_fd = fd;
    file->seeking = seeking;
    file->in_writable_dir = place->area == AREA_WRITE;
    return 0;
}

static int duplicate_host(int fd)
{
    return (int)host_result(fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

static int rights_for(int flags)
{
    return ((flags & ACCESS_MODE) != O_WRONLY ? R_OK : 0) |
           (flags & (ACCESS_MODE | O_TRUNC) ? W_OK : 0);
}

static int open_scratch(struct process *process, struct place *place, int flags, mode_t mode,
                        struct file *file)
{
    struct guest *guest = process->guest;
    int error = place->exists
                    ? place_access(process, place, flags & O_PATH ? F_OK : rights_for(flags))
                    : scratch_create(guest, place->walk.path, S_IFREG | mode, &place->node);

    if (error)
        return error;
    *file = scratch_open(place->node, 0);
    if ((flags & O_TRUNC) && (error = file_truncate(guest, file, 0)))
        file_release(guest, file);
    return error;
}

static int open_place(struct process *process, struct place *place, int flags, mode_t mode,
                      struct file *file)
{
    switch (place->area) {
    case AREA_READ:
    case AREA_WRITE:
        if (place->exists && (flags & O_TRUNC))
            code_distrust(process->guest->commons->memory, place->stat.st_dev, place->stat.st_ino);
        if (place->area == AREA_READ)
            flags &= ~MAKING_FLAGS;
        return host_file(place, host_file_open(place->walk.path, flags, mode), SEEKS_ON_HOST, file);
    case AREA_SCRATCH:
        return open_scratch(process, place, flags, mode, file);
    case AREA_PROGRAM:
        return host_file(place, duplicate_host(process->program->fd), SEEKS_HERE, file);
    case AREA_TEXT:
        return played_text_open(process, place->print, file);
    case AREA_DEVICE:
    case AREA_WAY:
        *file = bare_file(place, place->area == AREA_WAY ? &way_ops : place->device);
        return 0;
    default:
        refusal_note(process, place->walk.path, "", false);
        return -EACCES;
    }
}

static int check_open(struct process *process, const struct place *place, int flags)
{
    bool writes = flags & (ACCESS_MODE | O_TRUNC);

    if (!place->exists)
        return *place->walk.rest ? -EISDIR : place_check_change(process, place);
    if ((flags & O_CREAT) && (flags & O_EXCL))
        return -EEXIST;
    if ((flags & O_DIRECTORY) && !S_ISDIR(place->stat.st_mode))
        return -ENOTDIR;
    if (S_ISLNK(place->stat.st_mode) && !(flags & O_PATH))
        return -ELOOP;
    if (S_ISDIR(place->stat.st_mode) && (writes || (flags & O_CREAT)))
        return -EISDIR;
    return writes && place->area != AREA_DEVICE && place->area != AREA_DESCRIPTOR
               ? place_check_change(process, place)
               : 0;
}

/* Linux fails for want of a descriptor before it creates or empties a file. */
static bool has_free_descriptor(const struct process *process)
{
    uint32_t fd = 0;

    while (file_get_any(process, (int)fd))
        fd++;
    return fd < files_limit(process);
}

static int add_named(struct process *process, struct file *file, const char *path,
                     bool close_on_exec)
{
    if ((file->path = strdup(path)))
        return file_add(process, file, close_on_exec);
    file_release(process->guest, file);
    return -ENOMEM;
}

int open_path(struct process *process, const char *base, const char *path, int asked, mode_t mode)
{
    int flags = asked & (asked & O_PATH ? PATH_FLAGS : KEPT_FLAGS | MAKING_FLAGS);
    bool follows = !(flags & O_NOFOLLOW) && !((flags & O_CREAT) && (flags & O_EXCL));
    int finding = (follows ? FIND_FOLLOW : 0) | (flags & O_CREAT ? FIND_NEW : 0) |
                  (flags & (ACCESS_MODE | O_CREAT | O_TRUNC) ? FIND_CHANGE : 0);
    struct place place;
    struct file file;

    if (!has_free_descriptor(process))
        return -EMFILE;
    /* Callers make a name, and remove it, on this error. */
    if ((asked & O_TMPFILE) == O_TMPFILE)
        return -EOPNOTSUPP;

    int error = place_find(process, base, path, finding, &place);

    if (error || (error = check_open(process, &place, flags)))
        return error;
    if (place.area == AREA_DESCRIPTOR && place.file->node && S_ISREG(place.file->mode)) {
        place.area = AREA_SCRATCH;
        place.node = place.file->node;
        memcpy(place.walk.path, place.target, sizeof(place.target));
    }
    if (place.area == AREA_DESCRIPTOR)
        return file_duplicate(process, place.file, 0, false, asked & O_CLOEXEC);
    if (place.area == AREA_SCRATCH && place.exists && S_ISFIFO(place.stat.st_mode) &&
        !(flags & O_PATH))
        return place_access(process, &place, rights_for(flags))
                   ?: pipe_open_named(process, place.node, place.walk.path,
                                      (flags & ~MAKING_FLAGS) | KERNEL_LARGEFILE,
                                      asked & O_CLOEXEC);
    error = open_place(process, &place, flags, mode & PERMISSIONS & ~process->files.umask, &file);
    if (error)
        return error;
    file.flags = (flags & ~MAKING_FLAGS) | (flags & O_PATH ? 0 : KERNEL_LARGEFILE);
    return add_named(process, &file,
                     place.area == AREA_PROGRAM ? process->program_path : place.walk.path,
                     asked & O_CLOEXEC);
}

int open_to_truncate(struct process *process, struct place *place, off_t size)
{
    struct file file;
    int error = check_open(process, place, O_WRONLY);

    if (error || S_ISFIFO(place->stat.st_mode) ||
        (place->area != AREA_WRITE && place->area != AREA_SCRATCH))
        return error ? error : -EINVAL;
    if ((error = open_place(process, place, O_WRONLY, 0, &file)))
        return error;
    error = file_truncate(process->guest, &file, size);
    file_release(process->guest, &file);
    return error;
}

int open_nameless(struct process *process, const char *label, bool close_on_exec)
{
    char path[PATH_MAX];
    struct node *node;
    int error = scratch_create(process->guest, NULL, S_IFREG | PERMISSIONS, &node);

    if (error)
        return error;

    struct file file = scratch_open(node, O_RDWR | KERNEL_LARGEFILE);

    snprintf(path, sizeof(path), "/memfd:%s (deleted)", label);
    return add_named(process, &file, path, close_on_exec);
}

int view_open_program(struct process *process, const char *path, char real[PATH_MAX])
{
    struct place place;
    struct file file = {0};
    int error = place_find(process, place_cwd(process), path, FIND_FOLLOW, &place);

    if (error ? strcmp(path, process->program_path) == 0 : place.area == AREA_PROGRAM) {
        snprintf(real, PATH_MAX, "%s", process->program_path);
        return duplicate_host(process->program->fd);
    }
    if (error)
        return error;
    if (!S_ISREG(place.stat.st_mode))
        return -EACCES;
    if ((error = place_access(process, &place, X_OK)))
        return error;
    if (place.area == AREA_DESCRIPTOR) {
        snprintf(real, PATH_MAX, "%s", place.target);
        return duplicate_host(place.file->host_fd);
    }
    if ((error = open_place(process, &place, O_RDONLY, 0, &file)))
        return error;

    int fd = duplicate_host(file.host_fd);

    file_release(process->guest, &file);
    snprintf(real, PATH_MAX, "%s", place.walk.path);
    return fd;
}
