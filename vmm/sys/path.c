/* Calls that open a path, or ask about one. */
#include "vmm/sys/path.h"

#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "vmm/fs/host_file.h"
#include "vmm/fs/open.h"
#include "vmm/fs/pipe.h"

#ifndef STATX_BASIC_STATS /* musl before 1.2.5 */
#include <linux/stat.h>
#endif

#define RESERVED_FIELD 0x80000000U /* STATX__RESERVED, which musl lacks */

#define STAT_FLAGS (AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE)

static int get_path(struct thread *thread, int dirfd, guest_addr from, char path[PATH_MAX],
                    const char **base)
{
    const struct file *dir = file_get_any(thread->process, dirfd);
    int error = guest_read_string(thread->space, path, from, PATH_MAX);

    *base = place_cwd(thread->process);
    if (error || !path[0] || path[0] == '/' || dirfd == AT_FDCWD)
        return error;
    if (!dir || !dir->path || !S_ISDIR(dir->mode))
        return dir ? -ENOTDIR : -EBADF;
    *base = dir->path;
    return 0;
}

int path_find(struct thread *thread, int dirfd, guest_addr from, int flags, struct place *place)
{
    char path[PATH_MAX];
    const char *base;
    int error = get_path(thread, dirfd, from, path, &base);

    return error ? error : place_find(thread->process, base, path, flags, place);
}

static int open_at_once(struct thread *thread, int dirfd, guest_addr from, int flags, mode_t mode)
{
    char path[PATH_MAX];
    const char *base;
    int error = get_path(thread, dirfd, from, path, &base);

    return error ? error : open_path(thread->process, base, path, flags, mode);
}

SYSCALL(openat, int dirfd, guest_addr from, int flags, mode_t mode)
{
    uint64_t *opened = &thread->call.done; /* 1 more than the descriptor, if the call has waited */
    int fd = *opened ? (int)*opened - 1 : open_at_once(thread, dirfd, from, flags, mode);
    long result = fd < 0 ? fd : pipe_await_other_end(thread, fd);

    *opened = result == CALL_BLOCKED ? (uint64_t)fd + 1 : 0;
    return result;
}

int path_stat(struct thread *thread, int dirfd, guest_addr path, int flags, struct stat *st)
{
    struct place place;
    char first = '\0';
    int error;

    if (flags & ~STAT_FLAGS)
        return -EINVAL;
    if (!(flags & AT_EMPTY_PATH) || (path && (get_value(thread, path, &first) || first))) {
        error = path_find(thread, dirfd, path, follow_unless(flags), &place);
    } else if (dirfd == AT_FDCWD) {
        error = place_find(thread->process, place_cwd(thread->process), ".", 0, &place);
    } else {
        const struct file *file = file_get_any(thread->process, dirfd);

        return file ? file_stat(file, st) : -EBADF;
    }
    if (!error)
        *st = place.stat;
    return error;
}

SYSCALL(newfstatat, int dirfd, guest_addr path, guest_addr to, int flags)
{
    struct stat st;
    int error = path_stat(thread, dirfd, path, flags, &st);

    return error ? error : put_value(thread, to, &st);
}

static struct statx_timestamp stamp_of(struct timespec time)
{
    return (struct statx_timestamp){.tv_sec = time.tv_sec, .tv_nsec = (uint32_t)time.tv_nsec};
}

SYSCALL(statx, int dirfd, guest_addr path, int flags, uint32_t wanted, guest_addr to)
{
    struct stat st = {0};
    int error = wanted & RESERVED_FIELD ? -EINVAL : path_stat(thread, dirfd, path, flags, &st);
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

    return error ? error : put_value(thread, to, &answer);
}

/* What is not on the host has the room that is left of --memory. */
static int put_file_system(struct thread *thread, int host_fd, guest_addr to)
{
    const struct budget *budget = &thread->guest->life.budget;
    uint64_t room = (budget->limit - min_u64(budget->writable, budget->limit)) / PAGE;
    struct statfs fs = {.f_type = TMPFS_MAGIC,
                        .f_bsize = PAGE,
                        .f_frsize = PAGE,
                        .f_blocks = budget->limit / PAGE,
                        .f_bfree = room,
                        .f_bavail = room,
                        .f_files = SCRATCH_NAMES_MAX,
                        .f_ffree = SCRATCH_NAMES_MAX - thread->guest->life.view.scratch.count,
                        .f_namelen = NAME_MAX};

    return host_fd >= 0 && fstatfs(host_fd, &fs) ? -errno : put_value(thread, to, &fs);
}

SYSCALL(fstatfs, int fd, guest_addr to)
{
    const struct file *file = file_get_any(thread->process, fd);

    if (!file)
        return -EBADF;
    return put_file_system(thread, file->ops == &host_file_ops ? file->host_fd : -1, to);
}

SYSCALL(statfs, guest_addr path, guest_addr to)
{
    struct place place;
    int error = path_find(thread, AT_FDCWD, path, FIND_FOLLOW, &place);

    if (error || (place.area != AREA_READ && place.area != AREA_WRITE))
        return error ? error : put_file_system(thread, -1, to);

    int fd = host_file_open(place.walk.path, O_PATH, 0);

    if (fd < 0)
        return fd;
    error = put_file_system(thread, fd, to);
    close(fd);
    return error;
}

SYSCALL(faccessat2, int dirfd, guest_addr path, int mode, int flags)
{
    struct place place;
    int error = mode & ~(R_OK | W_OK | X_OK)
                    ? -EINVAL
                    : path_find(thread, dirfd, path, follow_unless(flags), &place);

    return error ? error : place_access(thread->process, &place, mode);
}

SYSCALL(readlinkat, int dirfd, guest_addr path, guest_addr to, int capacity)
{
    struct place place;
    int error = capacity <= 0 ? -EINVAL : path_find(thread, dirfd, path, 0, &place);

    if (error || !S_ISLNK(place.stat.st_mode))
        return error ? error : -EINVAL;

    uint64_t size = min_u64(strlen(place.target), (uint64_t)capacity);

    return guest_write(thread->space, to, place.target, size) ? -EFAULT : (long)size;
}

/* No file has extended attributes. `ls -l` and `cp -p` are silent about this error alone. */
SYSCALL(getxattr, guest_addr path)
{
    struct place place;
    int error = path_find(thread, AT_FDCWD, path, 0, &place);

    return error ? error : -EOPNOTSUPP;
}

SYSCALL(fgetxattr, int fd)
{
    return file_get(thread->process, fd) ? -EOPNOTSUPP : -EBADF;
}

SYSCALL(getcwd, guest_addr to, uint64_t capacity)
{
    const char *cwd = place_cwd(thread->process);
    size_t size = strlen(cwd) + 1;

    if (capacity < size)
        return -ERANGE;
    return guest_write(thread->space, to, cwd, size) ? -EFAULT : (long)size;
}

static int set_cwd(struct process *process, mode_t mode, const char *path)
{
    if (!S_ISDIR(mode) || !path)
        return -ENOTDIR;

    char *cwd = strdup(path);

    if (!cwd)
        return -ENOMEM;
    free(process->files.cwd);
    process->files.cwd = cwd;
    return 0;
}

SYSCALL(chdir, guest_addr path)
{
    struct place place;
    int error = path_find(thread, AT_FDCWD, path, FIND_FOLLOW, &place);

    if (!error && S_ISDIR(place.stat.st_mode))
        error = place_access(thread->process, &place, X_OK);
    return error ? error
                 : set_cwd(thread->process, place.stat.st_mode,
                           place.area == AREA_DESCRIPTOR ? place.file->path : place.walk.path);
}

SYSCALL(fchdir, int fd)
{
    const struct file *file = file_get_any(thread->process, fd);

    return file ? set_cwd(thread->process, file->mode, file->path) : -EBADF;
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

SYSCALL(faccessat, int dirfd, guest_addr path, int mode)
{
    return sys_faccessat2(thread, dirfd, path, mode, 0);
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
    CALL(statfs),
    CALL(fstatfs),
    CALL(faccessat),
    CALL(faccessat2),
    CALL(access),
    CALL(readlinkat),
    CALL(readlink),
    CALL(getcwd),
    CALL(chdir),
    CALL(fchdir),
    CALL(umask),
    CALL(getxattr),
    CALL_AS(lgetxattr, getxattr),
    CALL_AS(listxattr, getxattr),
    CALL_AS(llistxattr, getxattr),
    CALL_AS(setxattr, getxattr),
    CALL_AS(lsetxattr, getxattr),
    CALL_AS(removexattr, getxattr),
    CALL_AS(lremovexattr, getxattr),
    CALL(fgetxattr),
    CALL_AS(flistxattr, fgetxattr),
    CALL_AS(fsetxattr, fgetxattr),
    CALL_AS(fremovexattr, fgetxattr),
    {0},
};
