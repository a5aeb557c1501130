#include "vmm/fs/edit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "vmm/fs/dirs.h"
#include "vmm/fs/host_file.h"
#include "vmm/task/guest.h"

static int open_parent(const struct place *place)
{
    char folder[PATH_MAX];

    memcpy(folder, place->walk.path, sizeof(folder));
    path_cut(folder);
    return host_file_open(folder, O_PATH | O_DIRECTORY, 0);
}

static const char *name_of(const struct place *place)
{
    return basename(place->walk.path);
}

/* What is shown is known by its path, so it stays there, as a mount point does. */
static int check_moving(struct process *process, const struct place *place)
{
    const struct shown *dirs = &process->guest->commons->dirs->shown;
    const char *path = place->walk.path;
    int error = place_check_change(process, place);

    if (error || !place->exists)
        return error;
    if (place->walk.by_dots)
        return -EINVAL;
    if (place->area == AREA_SCRATCH)
        return place->stat.st_mode & S_ISVTX ? -EBUSY : 0;
    for (size_t i = 0; i < dirs->count; i++)
        if (dirs->items[i].sight != SIGHT_WAY && path_is_within(dirs->items[i].path, path))
            return -EBUSY;
    return 0;
}

int edit_make_folder(struct process *process, struct place *place, mode_t mode)
{
    /* EEXIST comes before EROFS, for `mkdir -p`. */
    int error = place->exists ? -EEXIST : place_check_change(process, place);

    if (error)
        return error;
    mode &= PERMISSIONS & ~process->files.umask;
    if (place->area == AREA_SCRATCH)
        return scratch_create(process->guest, place->walk.path, S_IFDIR | mode, &place->node);

    int fd = open_parent(place);

    return fd < 0 ? fd : (int)host_closing(fd, mkdirat(fd, name_of(place), mode));
}

int edit_remove(struct process *process, struct place *place, bool folder)
{
    int error = check_moving(process, place);

    if (error != -EROFS && folder != S_ISDIR(place->stat.st_mode))
        error = folder ? -ENOTDIR : -EISDIR;
    if (error)
        return error;
    if (place->area == AREA_SCRATCH)
        return scratch_remove(process->guest, place->walk.path);

    int fd = open_parent(place);

    return fd < 0 ? fd
                  : (int)host_closing(fd, unlinkat(fd, name_of(place), folder ? AT_REMOVEDIR : 0));
}

static int link_at(int from, const char *old, int to, const char *new)
{
    return linkat(from, old, to, new, 0);
}

static int between_parents(int (*call)(int, const char *, int, const char *),
                           const struct place *old, const struct place *new)
{
    int from = open_parent(old);

    if (from < 0)
        return from;

    int to = open_parent(new);
    long result = to < 0 ? to : host_closing(to, call(from, name_of(old), to, name_of(new)));

    close(from);
    return (int)result;
}

int edit_rename(struct process *process, struct place *old, struct place *new)
{
    bool is_folder = S_ISDIR(old->stat.st_mode);
    int error = check_moving(process, old);

    if (error || (error = check_moving(process, new)))
        return error;
    if (old->area != new->area)
        return -EXDEV;
    if (*new->walk.rest && !is_folder)
        return -ENOTDIR;
    if (old->area == AREA_WRITE)
        return between_parents(renameat, old, new);
    if (old->node == new->node)
        return 0;
    if (path_is_within(new->walk.path, old->walk.path))
        return -EINVAL;
    if (new->exists && is_folder != S_ISDIR(new->stat.st_mode))
        return is_folder ? -ENOTDIR : -EISDIR;
    return scratch_rename(process->guest, old->walk.path, new->walk.path);
}

static int check_new_link(struct process *process, const struct place *new)
{
    return new->exists ? -EEXIST : *new->walk.rest ? -ENOENT : place_check_change(process, new);
}

int edit_link(struct process *process, struct place *old, struct place *new)
{
    int error = check_new_link(process, new);

    if (error)
        return error;
    /* A second name must not make a read-only file writable. */
    if (old->area != new->area)
        return -EXDEV;
    if (old->area == AREA_WRITE)
        return between_parents(link_at, old, new);
    return S_ISDIR(old->stat.st_mode) ? -EPERM
                                      : scratch_link(process->guest, old->node, new->walk.path);
}

int edit_symlink(struct process *process, const char *target, struct place *new)
{
    int error = check_new_link(process, new);

    if (error)
        return error;
    return new->area == AREA_SCRATCH ? scratch_symlink(process->guest, new->walk.path, target)
                                     : -EPERM;
}

int edit_make_pipe(struct process *process, struct place *new, mode_t mode)
{
    int error = check_new_link(process, new);

    if (error || new->area != AREA_SCRATCH)
        return error ? error : -EPERM;
    return scratch_create(process->guest, new->walk.path,
                          S_IFIFO | (mode & PERMISSIONS & ~process->files.umask), &new->node);
}

static void set_time(struct timespec *time, struct timespec given, struct timespec now)
{
    if (given.tv_nsec != UTIME_OMIT)
        *time = given.tv_nsec == UTIME_NOW ? now : given;
}

static int edit_node(struct node *node, struct attributes attributes)
{
    struct stat *st = &node->stat;

    clock_gettime(CLOCK_REALTIME, &st->st_ctim);
    if (attributes.mode)
        st->st_mode = (st->st_mode & ~(mode_t)PERMISSIONS) | (*attributes.mode & PERMISSIONS);
    if (attributes.times) {
        set_time(&st->st_atim, attributes.times[0], st->st_ctim);
        set_time(&st->st_mtim, attributes.times[1], st->st_ctim);
    }
    return 0;
}

static int edit_host(int fd, struct attributes attributes)
{
    return attributes.mode ? fchmod(fd, *attributes.mode & PERMISSIONS)
                           : futimens(fd, attributes.times);
}

int edit_place(struct process *process, struct place *place, struct attributes attributes)
{
    int error = place_check_change(process, place);

    if (error)
        return error;
    if (attributes.mode && S_ISLNK(place->stat.st_mode))
        return -EOPNOTSUPP;
    if (place->area == AREA_SCRATCH)
        return edit_node(place->node, attributes);

    int fd = attributes.mode ? host_file_open(place->walk.path, O_RDONLY, 0) : open_parent(place);

    if (fd < 0)
        return fd;
    return (int)host_closing(
        fd, attributes.mode ? edit_host(fd, attributes)
                            : utimensat(fd, name_of(place), attributes.times, AT_SYMLINK_NOFOLLOW));
}

int edit_file(struct file *file, struct attributes attributes)
{
    if (file->node)
        return edit_node(file->node, attributes);
    return file->in_writable_dir ? (int)host_result(edit_host(file->host_fd, attributes)) : -EROFS;
}
