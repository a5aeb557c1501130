/* Calls on a descriptor. */
#include "vmm/sys/io.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vmm/fs/eventfd.h"
#include "vmm/fs/host_file.h"
#include "vmm/fs/open.h"
#include "vmm/fs/pipe.h"

#define TRANSFER_MAX   0x7ffff000 /* Linux moves no more in one call */
#define LISTING_MAX    (32 * KIB)
#define MEMFD_NAME_MAX 250

enum shape {
    READS = 0,
    WRITES = 1,
    VECTOR = 2,
    AT_OFFSET = 4,
};

int describe_transfer(struct thread *thread, guest_addr start, uint64_t size, bool vector,
                      struct transfer *transfer)
{
    transfer->space = thread->space;
    transfer->count = vector ? (uint32_t)size : 1;
    transfer->size = 0;
    transfer->pieces[0] = (struct piece){start, size};
    if (transfer->count > PIECES_MAX)
        return -EINVAL;
    if (vector && guest_read(transfer->space, transfer->pieces, start,
                             transfer->count * sizeof(struct piece)))
        return -EFAULT;
    for (size_t i = 0; i < transfer->count; i++) {
        struct piece *piece = &transfer->pieces[i];

        if (piece->size > INT64_MAX)
            return vector ? -EINVAL : -EFAULT;
        piece->size = min_u64(piece->size, TRANSFER_MAX - transfer->size);
        transfer->size += piece->size;
    }
    return 0;
}

static long move_bytes(struct thread *thread, int fd, guest_addr start, uint64_t size, off_t offset,
                       int shape)
{
    struct file *file = file_get(thread->process, fd);
    struct transfer transfer;

    if ((shape & AT_OFFSET) && offset < 0)
        return -EINVAL;
    if (!file || (file->flags & ACCESS_MODE) == (shape & WRITES ? O_RDONLY : O_WRONLY))
        return -EBADF;
    if (S_ISDIR(file->mode) || !(shape & WRITES ? file->ops->write : file->ops->read))
        return S_ISDIR(file->mode) ? -EISDIR : -EINVAL;

    int error = describe_transfer(thread, start, size, shape & VECTOR, &transfer);

    if (error)
        return error;
    return (shape & WRITES ? file->ops->write : file->ops->read)(
        thread, file, &transfer, shape & AT_OFFSET ? offset : AT_POSITION);
}

#define TRANSFER_CALL(name, shape)                                       \
    SYSCALL(name, int fd, guest_addr start, uint64_t size, off_t offset) \
    {                                                                    \
        return move_bytes(thread, fd, start, size, offset, shape);       \
    }

/* musl defines these as other names for its functions. */
#undef pread64
#undef pwrite64

TRANSFER_CALL(read, READS)
TRANSFER_CALL(write, WRITES)
TRANSFER_CALL(readv, READS | VECTOR)
TRANSFER_CALL(writev, WRITES | VECTOR)
TRANSFER_CALL(pread64, READS | AT_OFFSET)
TRANSFER_CALL(pwrite64, WRITES | AT_OFFSET)
TRANSFER_CALL(preadv, READS | VECTOR | AT_OFFSET)
TRANSFER_CALL(pwritev, WRITES | VECTOR | AT_OFFSET)

SYSCALL(close, int fd)
{
    return file_close(thread->process, fd);
}

SYSCALL(close_range, uint32_t first, uint32_t last, uint32_t flags)
{
    struct files *files = &thread->process->files;

    if (first > last || (flags & ~(CLOSE_RANGE_CLOEXEC | CLOSE_RANGE_UNSHARE)))
        return -EINVAL;
    for (uint32_t fd = first; fd <= last && fd < (uint32_t)files->size; fd++) {
        if (flags & CLOSE_RANGE_CLOEXEC)
            files->table[fd].close_on_exec = true;
        else
            file_close(thread->process, (int)fd);
    }
    return 0;
}

SYSCALL(lseek, int fd, off_t offset, int whence)
{
    struct file *file = file_get(thread->process, fd);

    return file ? file_seek(file, offset, whence) : -EBADF;
}

SYSCALL(fstat, int fd, guest_addr to)
{
    const struct file *file = file_get_any(thread->process, fd);
    struct stat st;
    int error = file ? file_stat(file, &st) : -EBADF;

    return error ? error : put_value(thread, to, &st);
}

SYSCALL(getdents64, int fd, guest_addr to, uint32_t capacity)
{
    struct file *file = file_get(thread->process, fd);
    char entries[LISTING_MAX];

    if (!file || !S_ISDIR(file->mode) || !file->ops->list)
        return file ? -ENOTDIR : -EBADF;
    if (guest_check(thread->space, to, capacity, PROT_WRITE))
        return -EFAULT;

    struct listing listing = {.entries = entries, .capacity = min_u64(capacity, sizeof(entries))};
    long size = file->ops->list(thread, file, &listing);

    return size > 0 && guest_write(thread->space, to, entries, (uint64_t)size) ? -EFAULT : size;
}

SYSCALL(ftruncate, int fd, off_t size)
{
    struct file *file = file_get(thread->process, fd);

    if (size < 0 || !file)
        return size < 0 ? -EINVAL : -EBADF;
    if ((file->flags & ACCESS_MODE) == O_RDONLY)
        return -EINVAL;
    return file_truncate(thread->guest, file, size);
}

SYSCALL(fsync, int fd)
{
    const struct file *file = file_get(thread->process, fd);

    if (!file || !(S_ISREG(file->mode) || S_ISDIR(file->mode)))
        return file ? -EINVAL : -EBADF;
    return file->in_writable_dir ? host_result(fsync(file->host_fd)) : 0;
}

/* On this error, posix_fallocate() writes to each block instead. */
SYSCALL(fallocate, int fd)
{
    return file_get(thread->process, fd) ? -EOPNOTSUPP : -EBADF;
}

SYSCALL(fadvise64, int fd)
{
    return file_get(thread->process, fd) ? 0 : -EBADF;
}

SYSCALL(dup, int old)
{
    struct file *file = file_get_any(thread->process, old);

    return file ? file_duplicate(thread->process, file, 0, false, false) : -EBADF;
}

SYSCALL(dup3, int old, int new, int flags)
{
    struct file *file = file_get_any(thread->process, old);

    if (old == new || (flags & ~O_CLOEXEC))
        return -EINVAL;
    return file ? file_duplicate(thread->process, file, (uint32_t) new, true, flags) : -EBADF;
}

SYSCALL(dup2, int old, int new)
{
    if (old != new)
        return sys_dup3(thread, old, new, 0);
    return file_get_any(thread->process, old) ? old : -EBADF;
}

int open_pair(struct thread *thread, int socket_type, int flags, guest_addr to)
{
    int fds[2];
    int error = flags & ~(O_CLOEXEC | O_NONBLOCK)
                    ? -EINVAL
                    : pipe_open(thread->process, socket_type, flags, fds);

    if (error || put_value(thread, to, &fds) == 0)
        return error;
    file_close(thread->process, fds[0]);
    file_close(thread->process, fds[1]);
    return -EFAULT;
}

SYSCALL(pipe2, guest_addr to, int flags)
{
    return open_pair(thread, 0, flags, to);
}

SYSCALL(pipe, guest_addr to)
{
    return sys_pipe2(thread, to, 0);
}

SYSCALL(eventfd2, uint32_t count, int flags)
{
    return eventfd_open(thread->process, count, flags);
}

SYSCALL(eventfd, uint32_t count)
{
    return sys_eventfd2(thread, count, 0);
}

SYSCALL(memfd_create, guest_addr name, uint32_t flags)
{
    char label[MEMFD_NAME_MAX];
    int error = guest_read_string(thread->space, label, name, sizeof(label));

    if (error)
        return error == -ENAMETOOLONG ? -EINVAL : error;
    if (flags & ~(MFD_CLOEXEC | MFD_ALLOW_SEALING))
        return call_unsupported(thread, -EINVAL, "%#x", flags);
    return open_nameless(thread->process, label, flags & MFD_CLOEXEC);
}

/* On these two errors, callers fall back to read() and write(). */
SYSCALL(sendfile, int to, int from)
{
    return file_get(thread->process, to) && file_get(thread->process, from) ? -EINVAL : -EBADF;
}

SYSCALL(copy_file_range, int from, guest_addr from_offset, int to)
{
    (void)from_offset;
    return file_get(thread->process, to) && file_get(thread->process, from) ? -EXDEV : -EBADF;
}

const struct syscall io_calls[] = {
    CALL(read),
    CALL(write),
    CALL(readv),
    CALL(writev),
    CALL(pread64),
    CALL(pwrite64),
    CALL(preadv),
    CALL(pwritev),
    CALL(close),
    CALL(close_range),
    CALL(lseek),
    CALL(fstat),
    CALL(getdents64),
    CALL(ftruncate),
    CALL(fsync),
    CALL_AS(fdatasync, fsync),
    CALL(fallocate),
    CALL(fadvise64),
    CALL(dup),
    CALL(dup2),
    CALL(dup3),
    CALL(pipe),
    CALL(pipe2),
    CALL(eventfd),
    CALL(eventfd2),
    CALL(memfd_create),
    CALL(sendfile),
    CALL(copy_file_range),
    {0},
};
