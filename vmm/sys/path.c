/* Calls on a path. Each finds its folder with dirs_locate(), and acts only beneath it. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "vmm/sys/path.h"

#define OPEN_FLAGS \
    (O_ACCMODE | O_CREAT | O_EXCL | O_TRUNC | O_APPEND | O_DIRECTORY | O_NOFOLLOW | O_SYNC)
#define PATH_FLAGS       (O_PATH | O_DIRECTORY | O_NOFOLLOW)
#define STAT_FLAGS       (AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE)
#define KERNEL_LARGEFILE 0100000

int path_locate(struct thread *thread, int dirfd, guest_addr from, struct place *place)
{
    const struct file *dir = file_get(thread->process, dirfd);
    const char *base = view_cwd(thread->process);
    char path[PATH_MAX];
    int error = guest_read_string(thread->space, path, from, sizeof(path));

    place->path[0] = '\0';
    if (error || !path[0])
        return error ? error : -ENOENT;
    if (path[0] != '/' && dirfd != AT_FDCWD) {
        if (!dir || !dir->path)
            return dir ? -ENOTDIR : -EBADF;
        base = dir->path;
    }
    return view_locate(thread->guest, base, path, place);
}

int path_look_up(struct thread *thread, int dirfd, guest_addr path, int flags, struct place *place)
{
    int error = path_locate(thread, dirfd, path, place);

    return error ? error : place_open(place, O_PATH | flags, 0);
}

long closing(int fd, long result)
{
    result = result < 0 ? -errno : result;
    close(fd);
    return result;
}

SYSCALL(openat, int dirfd, guest_addr path, int asked, mode_t mode)
{
    int flags = asked & (asked & O_PATH ? PATH_FLAGS : OPEN_FLAGS);
    struct place place;
    int error = path_locate(thread, dirfd, path, &place);
    const struct device *device = device_at(place.path);

    if (device)
        return device_open(thread->process, device, asked);
    if (error || (asked & O_TMPFILE) == O_TMPFILE)
        return error ? error : -EOPNOTSUPP;

    struct file file = {
        .ops = &host_file_ops,
        .flags = (flags & ~(O_CREAT | O_EXCL | O_TRUNC)) | (asked & O_NONBLOCK) | KERNEL_LARGEFILE,
        .fd = place_open(&place, flags, mode & PERMISSIONS & ~thread->process->files.umask),
    };

    if (file.fd < 0)
        return file.fd;
    file.in_writable_dir = place.dir->writable;
    if (!(file.path = strdup(place.path)))
        return closing(file.fd, -1);
    return file_add(thread->process, &file, asked & O_CLOEXEC);
}

static int stat_at(struct thread *thread, int dirfd, guest_addr path, int flags, struct stat *st)
{
    struct place place;
    char first = '\0';

    if (flags & ~STAT_FLAGS)
        return -EINVAL;
    if ((flags & AT_EMPTY_PATH) && (!path || get_value(thread, path, &first) == 0) && !first) {
        const struct file *file = file_get(thread->process, dirfd);

        return file ? file_stat(thread->guest, file, st) : -EBADF;
    }

    int fd =
        path_look_up(thread, dirfd, path, flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0, &place);

    if (fd == -ENOENT && device_at(place.path)) {
        *st = device_stat;
        return 0;
    }
    return fd < 0 ? fd : (int)closing(fd, fstat(fd, st));
}

SYSCALL(newfstatat, int dirfd, guest_addr path, guest_addr to, int flags)
{
    struct stat st;
    int error = stat_at(thread, dirfd, path, flags, &st);

    return error ? error : put_value(thread, to, &st);
}

static struct statx_timestamp stamp_of(struct timespec time)
{
    return (struct statx_timestamp){.tv_sec = time.tv_sec, .tv_nsec = (uint32_t)time.tv_nsec};
}

SYSCALL(statx, int dirfd, guest_addr path, int flags, unsigned mask, guest_addr to)
{
    struct stat st = {0};
    int error = stat_at(thread, dirfd, path, flags, &st);
    const struct statx answer = {
        .stx_mask = STATX_BASIC_STATS,
        .stx_blksize = (uint32_t)st.st_blksize,
        .stx_nlink = (uint32_t)st.st_nlink,
        .stx_uid = st.st_uid,
        .stx_gid = st.st_gid,
        .stx_mode = (uint16_t)st.st_mode,
        .stx_ino = st.st_ino,
        .stx_size = (uint64_t)st.st_size,
        .stx_blocks = (uint64_t)st.st_blocks,
        .stx_atime = stamp_of(st.st_atim),
        .stx_ctime = stamp_of(st.st_ctim),
        .stx_mtime = stamp_of(st.st_mtim),
        .stx_dev_major = major(st.st_dev),
        .stx_dev_minor = minor(st.st_dev),
    };

    (void)mask;
    return error ? error : put_value(thread, to, &answer);
}

SYSCALL(faccessat, int dirfd, guest_addr path, int mode)
{
    struct place place = {.dir = NULL};
    int fd = mode & ~(R_OK | W_OK | X_OK) ? -EINVAL : path_look_up(thread, dirfd, path, 0, &place);

    if (fd < 0 || !place.dir)
        return fd == -ENOENT && device_at(place.path) ? 0 : fd;

    long result = closing(fd, syscall(SYS_faccessat2, fd, "", mode, AT_EMPTY_PATH));

    return !result && (mode & W_OK) && !place.dir->writable ? -EROFS : result;
}

SYSCALL(readlinkat, int dirfd, guest_addr path, guest_addr to, int capacity)
{
    struct place place;
    char target[PATH_MAX];
    int fd = capacity <= 0 ? -EINVAL : path_look_up(thread, dirfd, path, O_NOFOLLOW, &place);

    if (fd < 0)
        return fd;

    long size =
        closing(fd, readlinkat(fd, "", target, min_u64((uint32_t)capacity, sizeof(target))));

    if (size < 0)
        return size == -ENOENT ? -EINVAL : size;
    return guest_write(thread->space, to, target, (uint64_t)size) ? -EFAULT : size;
}

SYSCALL(getcwd, guest_addr to, uint64_t capacity)
{
    const char *cwd = *view_cwd(thread->process) ? view_cwd(thread->process) : "/";
    size_t size = strlen(cwd) + 1;

    if (capacity < size)
        return -ERANGE;
    return guest_write(thread->space, to, cwd, size) ? -EFAULT : (long)size;
}

SYSCALL(chdir, guest_addr path)
{
    struct place place;
    int fd = path_look_up(thread, AT_FDCWD, path, O_DIRECTORY, &place);

    if (fd < 0)
        return fd;
    close(fd);
    path_normalize(place.path);

    char *cwd = strdup(place.path);

    if (!cwd)
        return -ENOMEM;
    free(thread->process->files.cwd);
    thread->process->files.cwd = cwd;
    return 0;
}

SYSCALL(umask, mode_t mask)
{
    mode_t old = thread->process->files.umask;

    thread->process->files.umask = mask & PERMISSIONS;
    return old;
}

SYSCALL(open, guest_addr path, int flags, mode_t mode)
{
    return sys_openat(thread, AT_FDCWD, path, flags, mode);
}

SYSCALL(creat, guest_addr path, mode_t mode)
{
    return sys_open(thread, path, O_CREAT | O_WRONLY | O_TRUNC, mode);
}

SYSCALL(stat, guest_addr path, guest_addr to)
{
    return sys_newfstatat(thread, AT_FDCWD, path, to, 0);
}

SYSCALL(lstat, guest_addr path, guest_addr to)
{
    return sys_newfstatat(thread, AT_FDCWD, path, to, AT_SYMLINK_NOFOLLOW);
}

SYSCALL(access, guest_addr path, int mode)
{
    return sys_faccessat(thread, AT_FDCWD, path, mode);
}

SYSCALL(readlink, guest_addr path, guest_addr to, int capacity)
{
    return sys_readlinkat(thread, AT_FDCWD, path, to, capacity);
}

const struct syscall path_calls[] = {
    CALL(openat),
    CALL(open),
    CALL(creat),
    CALL(newfstatat),
    CALL(stat),
    CALL(lstat),
    CALL(statx),
    CALL(faccessat),
    CALL_AS(faccessat2, faccessat),
    CALL(access),
    CALL(readlinkat),
    CALL(readlink),
    CALL(getcwd),
    CALL(chdir),
    CALL(umask),
    {0},
};
