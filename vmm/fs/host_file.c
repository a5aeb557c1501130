#include "vmm/fs/host_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "vmm/mm/code.h"
#include "vmm/task/guest.h"

long host_result(long result)
{
    return result < 0 ? -errno : result;
}

long host_closing(int fd, long result)
{
    result = host_result(result);
    close(fd);
    return result;
}

static bool is_ordinary(const struct stat *st)
{
    return S_ISREG(st->st_mode) || S_ISDIR(st->st_mode);
}

int host_file_open(const char *path, int flags, mode_t mode)
{
    bool opens = !(flags & O_PATH);
    struct open_how how = {.flags =
                               (unsigned)(flags | O_CLOEXEC | (opens ? O_NONBLOCK | O_NOCTTY : 0)),
                           .mode = flags & O_CREAT ? mode : 0,
                           .resolve = RESOLVE_NO_SYMLINKS};
    struct statfs fs;
    struct stat st;
    int fd;

    /* Opening a device can act on it, and opening a FIFO can block. So look before opening. */
    if (opens && lstat(path, &st) == 0 && !is_ordinary(&st))
        return -EACCES;
    do
        fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
    while (fd < 0 && errno == EINTR);
    if (fd < 0)
        return -errno;
    /* In a procfs, wherever it is mounted, `self` is the monitor. */
    if (fstatfs(fd, &fs) == 0 && fs.f_type != PROC_SUPER_MAGIC && fstat(fd, &st) == 0 &&
        (!opens || is_ordinary(&st)))
        return fd;
    close(fd);
    return -EACCES;
}

static long move(long call, struct file *file, const struct transfer *transfer, off_t offset,
                 int rights)
{
    bool advances = offset == AT_POSITION && file->seeking == SEEKS_HERE;
    struct iovec vectors[PIECES_MAX];
    int count = transfer_in_place(transfer, 0, rights, vectors);

    if (count < 0)
        return count;

    long size = host_result(syscall(call, file->host_fd, vectors, (long)count,
                                    advances ? file->position : offset, 0L, 0L));

    if (advances && size > 0)
        file->position += size;
    return size;
}

long host_read(struct thread *thread, struct file *file, const struct transfer *to, off_t offset)
{
    (void)thread;
    return move(SYS_preadv2, file, to, offset, PROT_WRITE);
}

long host_write(struct thread *thread, struct file *file, const struct transfer *from, off_t offset)
{
    code_distrust(thread->commons->memory, file->device, file->inode);
    return move(SYS_pwritev2, file, from, offset, PROT_READ);
}

int host_truncate(struct guest *guest, struct file *file, off_t size)
{
    code_distrust(guest->commons->memory, file->device, file->inode);
    return (int)host_result(ftruncate(file->host_fd, size));
}

int host_stat(const struct file *file, struct stat *st)
{
    return (int)host_result(fstat(file->host_fd, st));
}

static long list_folder(struct thread *thread, struct file *file, struct listing *listing)
{
    (void)thread;
    return host_result(syscall(SYS_getdents64, file->host_fd, listing->entries, listing->capacity));
}

static void close_file(struct guest *guest, struct file *file)
{
    (void)guest;
    close(file->host_fd);
}

const struct file_ops host_file_ops = {.read = host_read,
                                       .write = host_write,
                                       .list = list_folder,
                                       .truncate = host_truncate,
                                       .stat = host_stat,
                                       .close = close_file};
