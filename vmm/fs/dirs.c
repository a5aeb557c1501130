#include "vmm/fs/dirs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define RENAME_RACE_RETRIES 16

/* Applies the component at `*path` to the normal path of `*length` bytes in `normal`. */
static void step(char *normal, size_t *length, const char **path)
{
    size_t size = strcspn(*path, "/");

    if (size == 2 && memcmp(*path, "..", 2) == 0) {
        const char *slash = memrchr(normal, '/', *length);

        *length = slash ? (size_t)(slash - normal) : 0;
    } else if (size > 1 || (size == 1 && **path != '.')) {
        normal[(*length)++] = '/';
        memmove(normal + *length, *path, size);
        *length += size;
    }
    *path += size;
    *path += strspn(*path, "/");
}

void path_normalize(char *path)
{
    size_t length = 0;

    for (const char *rest = path; *rest;)
        step(path, &length, &rest);
    path[length] = '\0';
}

static bool open_dir(struct dir *dir, const char *cwd, const char *path, struct failure *failure)
{
    dir->fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir->fd < 0 || !(dir->paths[1] = realpath(path, NULL)))
        return fail(failure, "--dir %s: %m", path);
    if (asprintf(&dir->paths[0], "%s/%s", path[0] == '/' ? "" : cwd, path) < 0) {
        dir->paths[0] = NULL;
        return fail_memory(failure);
    }
    path_normalize(dir->paths[0]);
    path_normalize(dir->paths[1]);
    return true;
}

bool dirs_open(struct dirs *dirs, const struct shared_dir *wanted, size_t count,
               struct failure *failure)
{
    dirs->real_cwd = getcwd(NULL, 0);
    dirs->root.fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    /* With nothing shared, a guest does not learn where the monitor runs. */
    dirs->cwd = count ? getcwd(NULL, 0) : strdup("/");
    if (!dirs->cwd)
        return fail(failure, "cannot tell the current folder: %m");
    while (dirs->count < count) {
        struct dir *dir = &dirs->items[dirs->count];

        dir->writable = wanted[dirs->count].writable;
        if (!open_dir(dir, dirs->cwd, wanted[dirs->count++].path, failure))
            return false;
    }
    return true;
}

void dirs_close(struct dirs *dirs)
{
    for (size_t i = 0; i < dirs->count; i++) {
        if (dirs->items[i].fd >= 0)
            close(dirs->items[i].fd);
        free(dirs->items[i].paths[0]);
        free(dirs->items[i].paths[1]);
    }
    if (dirs->root.fd > 0)
        close(dirs->root.fd);
    free(dirs->real_cwd);
    free(dirs->cwd);
}

static const struct dir *dir_named(const struct dirs *dirs, const char *path, size_t length)
{
    for (size_t i = dirs->count; i-- > 0;)
        for (size_t j = 0; j < COUNT_OF(dirs->items[i].paths); j++)
            if (strlen(dirs->items[i].paths[j]) == length &&
                memcmp(dirs->items[i].paths[j], path, length) == 0)
                return &dirs->items[i];
    return NULL;
}

static void select_innermost(struct place *place)
{
    place->dir = place->inside[place->depth - 1].dir;
    place->rest = place->path + place->inside[place->depth - 1].rest;
}

int dirs_locate(const struct dirs *dirs, const char *base, const char *path, struct place *place)
{
    char normal[sizeof(place->path)];
    size_t depth = 0, length = 0;

    if ((size_t)snprintf(place->path, sizeof(place->path), "%s/%s", path[0] == '/' ? "" : base,
                         path) >= sizeof(place->path))
        return -ENAMETOOLONG;
    for (const char *rest = place->path; *rest;) {
        step(normal, &length, &rest);
        while (depth && place->inside[depth - 1].length > length)
            depth--;

        const struct dir *dir = dir_named(dirs, normal, length);

        if (dir && (!depth || place->inside[depth - 1].length < length)) {
            place->inside[depth].dir = dir;
            place->inside[depth].length = (uint16_t)length;
            place->inside[depth++].rest = (uint16_t)(rest - place->path);
        }
    }
    if (!depth)
        return -ENOENT;
    place->depth = depth;
    select_innermost(place);
    return 0;
}

static int open_beneath(const struct dir *dir, const char *path, int flags, mode_t mode)
{
    struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC,
                           .mode = flags & O_CREAT ? mode : 0,
                           .resolve = (dir->paths[0] ? RESOLVE_BENEATH : RESOLVE_IN_ROOT) |
                                      RESOLVE_NO_MAGICLINKS};
    struct statfs fs;
    int fd, tries = 0;

    do
        fd = (int)syscall(SYS_openat2, dir->fd, *path ? path : ".", &how, sizeof(how));
    while (fd < 0 && (errno == EAGAIN || errno == EINTR) && tries++ < RENAME_RACE_RETRIES);
    if (fd < 0)
        return errno == EXDEV ? -EACCES : -errno;
    /* /proc/self is the monitor. */
    if (fstatfs(fd, &fs) == 0 && fs.f_type != PROC_SUPER_MAGIC)
        return fd;
    close(fd);
    return -EACCES;
}

/* 0 if `fd` is a file or a folder. Closes it otherwise, and if `keep` is false. */
static int check_kind(int fd, bool keep)
{
    struct stat st;
    int error = -EACCES;

    if (fstat(fd, &st) == 0)
        error = S_ISREG(st.st_mode) || S_ISDIR(st.st_mode) ? 0
                : S_ISLNK(st.st_mode)                      ? -ELOOP
                                                           : -EACCES;
    if (error || !keep)
        close(fd);
    return error;
}

int place_open(struct place *place, int flags, mode_t mode)
{
    /* Opening a device can act on it, and opening a FIFO can block. So look before opening. */
    int look = O_PATH | (flags & (O_NOFOLLOW | O_DIRECTORY));
    int fd = open_beneath(place->dir, place->rest, look, 0);

    /* A link may lead out of one shared folder, and stay inside another around it. */
    while (fd == -EACCES && place->depth > 1) {
        place->depth--;
        select_innermost(place);
        fd = open_beneath(place->dir, place->rest, look, 0);
    }
    if (flags & O_PATH)
        return fd;

    int error = fd < 0 ? fd : check_kind(fd, false);

    if (error && !(error == -ENOENT && (flags & O_CREAT)))
        return error;
    if (!place->dir->writable && (error || (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC)))
        return -EROFS;
    if (!place->dir->writable && (flags & O_CREAT)) {
        if (flags & O_EXCL)
            return -EEXIST;
        flags &= ~O_CREAT;
    }
    fd = open_beneath(place->dir, place->rest, flags | O_NONBLOCK | O_NOCTTY, mode);
    error = fd < 0 ? fd : check_kind(fd, true);
    return error ? error : fd;
}

int place_open_parent(struct place *place, const char **name)
{
    char *rest = place->rest;

    for (size_t length = strlen(rest); length && rest[length - 1] == '/';)
        rest[--length] = '\0';

    char *slash = strrchr(rest, '/');

    *name = slash ? slash + 1 : rest;
    if (!**name || strcmp(*name, "..") == 0)
        *name = ".";
    if (slash)
        *slash = '\0';
    if (!place->dir->writable)
        return -EROFS;
    return open_beneath(place->dir, slash ? rest : "", O_PATH | O_DIRECTORY, 0);
}
