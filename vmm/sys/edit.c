/* Calls that change what is in a folder, which --dir must have shared with :rw. */
#include <stdio.h>
#include <unistd.h>

#include "vmm/sys/path.h"

static int open_parent(struct thread *thread, int dirfd, guest_addr path, struct place *place,
                       const char **name)
{
    int error = path_locate(thread, dirfd, path, place);

    return error ? error : place_open_parent(place, name);
}

SYSCALL(mkdirat, int dirfd, guest_addr path, mode_t mode)
{
    struct place place;
    const char *name = "";
    int fd = path_look_up(thread, dirfd, path, O_NOFOLLOW, &place);

    /* Said before EROFS, for `mkdir -p`. */
    if (fd >= 0)
        return closing(fd, 0) - EEXIST;
    fd = open_parent(thread, dirfd, path, &place, &name);
    return fd < 0
               ? fd
               : closing(fd, mkdirat(fd, name, mode & PERMISSIONS & ~thread->process->files.umask));
}

SYSCALL(unlinkat, int dirfd, guest_addr path, int flags)
{
    struct place place;
    const char *name = "";
    int fd = open_parent(thread, dirfd, path, &place, &name);

    return fd < 0 ? fd : closing(fd, unlinkat(fd, name, flags));
}

SYSCALL(renameat, int old_dirfd, guest_addr old_path, int new_dirfd, guest_addr new_path)
{
    struct place old, new;
    const char *old_name = "", *new_name = "";
    int from = open_parent(thread, old_dirfd, old_path, &old, &old_name);

    if (from < 0)
        return from;

    int to = open_parent(thread, new_dirfd, new_path, &new, &new_name);
    long result = to < 0 ? to : closing(to, renameat(from, old_name, to, new_name));

    close(from);
    return result;
}

/* A host descriptor on which attributes may be changed, or -errno. With no path, that of `dirfd`.
 */
static int open_to_change(struct thread *thread, int dirfd, guest_addr path, int flags)
{
    const struct file *file = file_get(thread->process, dirfd);
    struct place place;
    int fd;

    if (!path) {
        if (!file || !file->in_writable_dir)
            return file ? -EROFS : -EBADF;
        fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
        return fd < 0 ? -errno : fd;
    }

    int error = path_locate(thread, dirfd, path, &place);

    fd = error ? error : place_open(&place, O_RDONLY | flags, 0);
    if (error || fd < 0 || place.dir->writable)
        return fd;
    close(fd);
    return -EROFS;
}

SYSCALL(fchmod, int descriptor, mode_t mode)
{
    int fd = open_to_change(thread, descriptor, 0, 0);

    return fd < 0 ? fd : closing(fd, fchmod(fd, mode & PERMISSIONS));
}

SYSCALL(fchmodat, int dirfd, guest_addr path, mode_t mode)
{
    int fd = path ? open_to_change(thread, dirfd, path, 0) : -EFAULT;

    return fd < 0 ? fd : closing(fd, fchmod(fd, mode & PERMISSIONS));
}

SYSCALL(utimensat, int dirfd, guest_addr path, guest_addr from, int flags)
{
    struct timespec times[2];

    if (from && get_value(thread, from, &times))
        return -EFAULT;

    int fd = open_to_change(thread, dirfd, path, flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0);

    return fd < 0 ? fd : closing(fd, futimens(fd, from ? times : NULL));
}

SYSCALL(mkdir, guest_addr path, mode_t mode)
{
    return sys_mkdirat(thread, AT_FDCWD, path, mode);
}

SYSCALL(unlink, guest_addr path)
{
    return sys_unlinkat(thread, AT_FDCWD, path, 0);
}

SYSCALL(rmdir, guest_addr path)
{
    return sys_unlinkat(thread, AT_FDCWD, path, AT_REMOVEDIR);
}

SYSCALL(rename, guest_addr old, guest_addr new)
{
    return sys_renameat(thread, AT_FDCWD, old, AT_FDCWD, new);
}

SYSCALL(chmod, guest_addr path, mode_t mode)
{
    return sys_fchmodat(thread, AT_FDCWD, path, mode);
}

const struct syscall edit_calls[] = {
    CALL(mkdirat), CALL(mkdir),  CALL(unlinkat), CALL(unlink), CALL(rmdir),     CALL(renameat),
    CALL(rename),  CALL(fchmod), CALL(fchmodat), CALL(chmod),  CALL(utimensat), {0},
};
