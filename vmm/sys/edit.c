/* Calls that change what is in a folder, or a file's mode, times and size. */
#include "vmm/fs/edit.h"

#include <linux/fs.h>
#include <stdio.h>
#include <unistd.h>

#include "vmm/fs/open.h"
#include "vmm/sys/path.h"

#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452 /* from Linux 6.6 */
#endif

#define TO_MAKE (FIND_CHANGE | FIND_NEW)

SYSCALL(mkdirat, int dirfd, guest_addr path, mode_t mode)
{
    struct place place;
    int error = path_find(thread, dirfd, path, TO_MAKE, &place);

    return error ? error : edit_make_folder(thread->process, &place, mode);
}

SYSCALL(unlinkat, int dirfd, guest_addr path, int flags)
{
    struct place place;
    int error =
        flags & ~AT_REMOVEDIR ? -EINVAL : path_find(thread, dirfd, path, FIND_CHANGE, &place);

    return error ? error : edit_remove(thread->process, &place, flags);
}

SYSCALL(renameat2, int old_dirfd, guest_addr old_path, int new_dirfd, guest_addr new_path,
        unsigned flags)
{
    struct place old, new;

    if (flags & ~(unsigned)RENAME_NOREPLACE)
        return call_unsupported(thread, -EINVAL,
                                flags & RENAME_EXCHANGE ? "RENAME_EXCHANGE" : "RENAME_WHITEOUT");

    int error = path_find(thread, old_dirfd, old_path, FIND_CHANGE, &old);

    if (error || (error = path_find(thread, new_dirfd, new_path, TO_MAKE, &new)))
        return error;
    return flags && new.exists ? -EEXIST : edit_rename(thread->process, &old, &new);
}

SYSCALL(linkat, int old_dirfd, guest_addr old_path, int new_dirfd, guest_addr new_path, int flags)
{
    struct place old, new;
    int error = flags & ~AT_SYMLINK_FOLLOW
                    ? -EINVAL
                    : path_find(thread, old_dirfd, old_path, flags ? FIND_FOLLOW : 0, &old);

    if (error || (error = path_find(thread, new_dirfd, new_path, TO_MAKE, &new)))
        return error;
    return edit_link(thread->process, &old, &new);
}

SYSCALL(symlinkat, guest_addr target_from, int dirfd, guest_addr path)
{
    char target[PATH_MAX];
    struct place place;
    int error = guest_read_string(thread->space, target, target_from, sizeof(target));

    if (error || (error = *target ? path_find(thread, dirfd, path, TO_MAKE, &place) : -ENOENT))
        return error;
    error = edit_symlink(thread->process, target, &place);
    return error == -EPERM ? call_unsupported(thread, error, "in a host's folder") : error;
}

SYSCALL(mknodat, int dirfd, guest_addr path, mode_t mode)
{
    struct place place;
    int error = S_ISFIFO(mode) ? path_find(thread, dirfd, path, TO_MAKE, &place) : -EPERM;

    if (!error)
        error = edit_make_pipe(thread->process, &place, mode);
    return error == -EPERM ? call_unsupported(thread, error,
                                              S_ISFIFO(mode) ? "in a host's folder" : "not a pipe")
                           : error;
}

static int edit_descriptor(struct thread *thread, int fd, struct attributes attributes)
{
    struct file *file = file_get(thread->process, fd);

    return file ? edit_file(file, attributes) : -EBADF;
}

static int edit_path(struct thread *thread, int dirfd, guest_addr path, int flags,
                     struct attributes attributes)
{
    struct place place;
    int error = path_find(thread, dirfd, path, FIND_CHANGE | follow_unless(flags), &place);

    return error ? error : edit_place(thread->process, &place, attributes);
}

SYSCALL(fchmod, int fd, mode_t mode)
{
    return edit_descriptor(thread, fd, (struct attributes){.mode = &mode});
}

SYSCALL(fchmodat, int dirfd, guest_addr path, mode_t mode)
{
    return edit_path(thread, dirfd, path, 0, (struct attributes){.mode = &mode});
}

SYSCALL(fchmodat2, int dirfd, guest_addr path, mode_t mode, int flags)
{
    if (flags & ~AT_SYMLINK_NOFOLLOW)
        return call_unsupported(thread, -EINVAL, "%#x", flags);
    return edit_path(thread, dirfd, path, flags, (struct attributes){.mode = &mode});
}

SYSCALL(utimensat, int dirfd, guest_addr path, guest_addr from, int flags)
{
    struct timespec times[2] = {{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_NOW}};
    const struct attributes attributes = {.times = times};

    if (from && get_value(thread, from, &times))
        return -EFAULT;
    for (size_t i = 0; i < COUNT_OF(times); i++)
        if ((uint64_t)times[i].tv_nsec >= SECOND && times[i].tv_nsec != UTIME_NOW &&
            times[i].tv_nsec != UTIME_OMIT)
            return -EINVAL;
    return path ? edit_path(thread, dirfd, path, flags, attributes)
                : edit_descriptor(thread, dirfd, attributes);
}

SYSCALL(truncate, guest_addr path, off_t size)
{
    struct place place;
    int error =
        size < 0 ? -EINVAL : path_find(thread, AT_FDCWD, path, FIND_CHANGE | FIND_FOLLOW, &place);

    return error ? error : open_to_truncate(thread->process, &place, size);
}

/* A file keeps its owner. tar, cp, SQLite and xz ask for the one that it has. */
SYSCALL(fchownat, int dirfd, guest_addr path, uid_t user, gid_t group, int flags)
{
    struct stat st;
    int error = path_stat(thread, dirfd, path, flags, &st);

    if (error)
        return error;
    return (user == (uid_t)-1 || user == st.st_uid) && (group == (gid_t)-1 || group == st.st_gid)
               ? 0
               : -EPERM;
}

SYSCALL(fchown, int fd, uid_t user, gid_t group)
{
    return file_get(thread->process, fd) ? sys_fchownat(thread, fd, 0, user, group, AT_EMPTY_PATH)
                                         : -EBADF;
}

SYSCALL(chown, guest_addr path, uid_t user, gid_t group)
{
    return sys_fchownat(thread, AT_FDCWD, path, user, group, 0);
}

SYSCALL(lchown, guest_addr path, uid_t user, gid_t group)
{
    return sys_fchownat(thread, AT_FDCWD, path, user, group, AT_SYMLINK_NOFOLLOW);
}

SYSCALL(mkdir, guest_addr path, mode_t mode)
{
    return sys_mkdirat(thread, AT_FDCWD, path, mode);
}

SYSCALL(mknod, guest_addr path, mode_t mode)
{
    return sys_mknodat(thread, AT_FDCWD, path, mode);
}

SYSCALL(unlink, guest_addr path)
{
    return sys_unlinkat(thread, AT_FDCWD, path, 0);
}

SYSCALL(rmdir, guest_addr path)
{
    return sys_unlinkat(thread, AT_FDCWD, path, AT_REMOVEDIR);
}

SYSCALL(renameat, int old_dirfd, guest_addr old, int new_dirfd, guest_addr new)
{
    return sys_renameat2(thread, old_dirfd, old, new_dirfd, new, 0);
}

SYSCALL(rename, guest_addr old, guest_addr new)
{
    return sys_renameat(thread, AT_FDCWD, old, AT_FDCWD, new);
}

SYSCALL(link, guest_addr old, guest_addr new)
{
    return sys_linkat(thread, AT_FDCWD, old, AT_FDCWD, new, 0);
}

SYSCALL(symlink, guest_addr target, guest_addr path)
{
    return sys_symlinkat(thread, target, AT_FDCWD, path);
}

SYSCALL(chmod, guest_addr path, mode_t mode)
{
    return sys_fchmodat(thread, AT_FDCWD, path, mode);
}

const struct syscall edit_calls[] = {
    CALL(mkdirat),   CALL(mkdir),     CALL(unlinkat), CALL(unlink),   CALL(rmdir),
    CALL(renameat2), CALL(renameat),  CALL(rename),   CALL(linkat),   CALL(link),
    CALL(symlinkat), CALL(symlink),   CALL(fchmod),   CALL(fchmodat), CALL(chmod),
    CALL(utimensat), CALL(truncate),  CALL(fchownat), CALL(fchown),   CALL(chown),
    CALL(lchown),    CALL(fchmodat2), CALL(mknodat),  CALL(mknod),    {0},
};
