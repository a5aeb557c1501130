#include "vmm/fs/place.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "vmm/fs/dirs.h"
#include "vmm/fs/host_file.h"
#include "vmm/fs/played.h"
#include "vmm/fs/refusal.h"
#include "vmm/task/guest.h"

#define OWNER_SHIFT 6 /* from R_OK to S_IRUSR */

/* With nothing shown, a guest does not learn where the monitor runs, and starts here. */
static const char false_cwd[] = "/";

const char *place_cwd(const struct process *process)
{
    const struct dirs *dirs = process->guest->commons->dirs;

    if (process->files.cwd)
        return process->files.cwd;
    return dirs->shown.count || process->guest->life.view.shown.count ? dirs->cwd : false_cwd;
}

static int look_at_host(struct place *place, enum area area)
{
    place->area = area;
    place->exists = lstat(place->walk.path, &place->stat) == 0;
    if (!place->exists)
        return errno == ENOENT ? 0 : -errno;
    return S_ISLNK(place->stat.st_mode) ? host_read_link(place->walk.path, place->target) : 0;
}

static bool is_scratch_root(const struct file_view *view, const char *path)
{
    return strcmp(path, SCRATCH_SHM) == 0 || (view->shows_system && strcmp(path, SCRATCH_TMP) == 0);
}

static int look_at_scratch(struct guest *guest, struct place *place)
{
    int error = 0;

    place->area = AREA_SCRATCH;
    place->node = scratch_find(guest, place->walk.path);
    if (!place->node && is_scratch_root(&guest->life.view, place->walk.path))
        error = scratch_create(guest, place->walk.path, S_IFDIR | S_ISVTX | 0777, &place->node);
    place->exists = place->node;
    if (place->node)
        place->stat = place->node->stat;
    if (place->node && place->node->target)
        memcpy(place->target, place->node->target, strlen(place->node->target) + 1);
    return error;
}

/* Judges where the walk stands. `place` still describes where it stood before. */
static int look(struct process *process, struct place *place)
{
    const struct shown *dirs = &process->guest->commons->dirs->shown;
    const struct file_view *view = &process->guest->life.view;
    const char *path = place->walk.path;
    bool from_scratch = place->area == AREA_SCRATCH && !place->walk.by_dots;
    enum sight sight = path_is_within(path, "/proc") ? SIGHT_NONE : shown_sight(dirs, path);

    place->area = AREA_HIDDEN;
    place->exists = false;
    if (played_look(process, place) && !(sight && S_ISDIR(place->stat.st_mode)))
        return 0;
    if (path_is_within(path, "/proc"))
        return 0;
    /* --dir / does not take away the guest's own shared memory. */
    if (path_is_within(path, SCRATCH_SHM) && sight == shown_sight(dirs, "/") &&
        !shown_is_way(dirs, SCRATCH_SHM))
        sight = SIGHT_NONE;
    if (!sight && (is_scratch_root(view, path) || scratch_find(process->guest, path)))
        return look_at_scratch(process->guest, place);
    if (!sight)
        sight = shown_sight(&view->shown, path);

    bool is_way =
        sight <= SIGHT_PUBLIC && (shown_is_way(dirs, path) || shown_is_way(&view->shown, path));

    if (!sight && !is_way)
        return from_scratch ? look_at_scratch(process->guest, place) : 0;

    int error = look_at_host(place, sight == SIGHT_WRITE ? AREA_WRITE
                                    : sight              ? AREA_READ
                                                         : AREA_WAY);

    if (sight == SIGHT_PUBLIC && place->exists && !(place->stat.st_mode & S_IROTH))
        place->area = is_way && S_ISDIR(place->stat.st_mode) ? AREA_WAY : AREA_SECRET;
    return error;
}

static int refuse(struct process *process, const struct place *place, int flags, int error)
{
    const char *rest = place->walk.rest;

    refusal_note(process, place->walk.path, rest + strspn(rest, "/"), flags & FIND_CHANGE);
    return error;
}

/* Whether an open file is still at the path by which the guest found it. */
static bool is_at_its_path(const struct guest *guest, const struct file *file)
{
    struct stat st;

    if (file->node)
        return scratch_find(guest, file->path) == file->node;
    return file->path && file->seeking == SEEKS_ON_HOST && lstat(file->path, &st) == 0 &&
           st.st_dev == file->device && st.st_ino == file->inode;
}

/* The links in /proc can lead straight to an open file, which need not be visible by any path. */
static int follow(const struct process *process, struct place *place)
{
    if (place->area == AREA_DESCRIPTOR &&
        (S_ISLNK(place->file->mode) || !is_at_its_path(process->guest, place->file)))
        return file_stat(place->file, &place->stat);
    if (place->area == AREA_PROGRAM)
        return (int)host_result(fstat(process->program->fd, &place->stat));
    return walk_follow(&place->walk, place->target);
}

static int find(struct process *process, const char *base, const char *path, int flags,
                struct place *place)
{
    struct walk *walk = &place->walk;
    int hidden = -ENOENT, error = *path ? walk_start(walk, base, path) : -ENOENT;

    place->area = AREA_HIDDEN;
    if (error)
        return error;
    do {
        if ((error = walk_step(walk)) || (error = look(process, place)))
            return error;

        bool is_last = walk_is_over(walk);

        if (place->area == AREA_HIDDEN)
            return refuse(process, place, flags, hidden);
        if (place->area == AREA_SECRET && !is_last)
            return refuse(process, place, flags, -EACCES);
        if (!place->exists && is_last && (flags & FIND_NEW))
            return 0;
        if (!place->exists)
            return place->area == AREA_SCRATCH ? refuse(process, place, flags, -ENOENT) : -ENOENT;
        if (S_ISLNK(place->stat.st_mode) && (*walk->rest || (flags & FIND_FOLLOW))) {
            /* The guest can see this link, so it may know that it leads out. */
            if (place->area == AREA_READ || place->area == AREA_WRITE)
                hidden = -EACCES;
            if ((error = follow(process, place)))
                return error;
            /* Look again at the folder from which the target starts. */
            if (walk->by_dots && (error = look(process, place)))
                return error;
        }
        if (*walk->rest && !S_ISDIR(place->stat.st_mode))
            return -ENOTDIR;
    } while (!walk_is_over(walk));
    /* A static program passes through the folders above a --dir, and sees nothing of them. */
    if (place->area == AREA_WAY && S_ISDIR(place->stat.st_mode) &&
        !process->guest->life.view.shown.count && strcmp(walk->path, "/proc/self/fd") != 0)
        return refuse(process, place, flags, hidden);
    return 0;
}

int place_find(struct process *process, const char *base, const char *path, int flags,
               struct place *place)
{
    int error = find(process, base, path, flags, place);

    if (error == -ENOENT && base == false_cwd && path[0] && path[0] != '/')
        refusal_note(process, process->commons->dirs->cwd, path, flags & FIND_CHANGE);
    return error;
}

int place_check_change(struct process *process, const struct place *place)
{
    const char *path = place->walk.path;
    struct stat st;

    if (place->area == AREA_WRITE)
        return 0;
    if (place->area != AREA_SCRATCH)
        return refuse(process, place, FIND_CHANGE, -EROFS);
    /* A program that means the host's file must not get an empty one of its own. */
    if (!place->exists && path_is_within(path, SCRATCH_TMP) && stat(path, &st) == 0 &&
        !S_ISDIR(st.st_mode))
        return refuse(process, place, FIND_CHANGE, -EACCES);
    return 0;
}

int place_access(struct process *process, const struct place *place, int mode)
{
    mode_t wanted = (mode_t)mode << OWNER_SHIFT;

    switch (place->area) {
    case AREA_SECRET:
        return mode ? refuse(process, place, 0, -EACCES) : 0;
    case AREA_READ:
    case AREA_WRITE:
        if (syscall(SYS_faccessat2, AT_FDCWD, place->walk.path, mode, AT_SYMLINK_NOFOLLOW))
            return -errno;
        /* fall through */
    case AREA_WAY:
        return mode & W_OK ? place_check_change(process, place) : 0;
    default:
        if (place->area == AREA_SCRATCH && geteuid() == 0)
            wanted &= S_IXUSR;
        return (place->stat.st_mode & wanted) == wanted ? 0 : -EACCES;
    }
}
