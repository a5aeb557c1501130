/* Calls on a descriptor. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vmm/sys/syscall.h"

#define TRANSFER_MAX 0x7ffff000 /* Linux moves no more in one call */
#define TERMIOS_SIZE 36         /* the kernel's struct, not libc's */

enum shape {
    READS = 0,
    WRITES = 1,
    VECTOR = 2,
    AT_OFFSET = 4,
};

static int describe_transfer(struct thread *thread, guest_addr start, uint64_t size, bool vector,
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
    if (!file || (file->flags & O_ACCMODE) == (shape & WRITES ? O_RDONLY : O_WRONLY))
        return -EBADF;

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

TRANSFER_CALL(read, READS)
TRANSFER_CALL(write, WRITES)
TRANSFER_CALL(readv, READS | VECTOR)
TRANSFER_CALL(writev, WRITES | VECTOR)
TRANSFER_CALL(pread64, READS | AT_OFFSET)
TRANSFER_CALL(pwrite64, WRITES | AT_OFFSET)
TRANSFER_CALL(preadv, READS | VECTOR | AT_OFFSET)
TRANSFER_CALL(pwritev, WRITES | VECTOR | AT_OFFSET)

static long host_result(long result)
{
    return result < 0 ? -errno : result;
}

SYSCALL(close, int fd)
{
    return file_close(thread->process, fd);
}

SYSCALL(lseek, int fd, off_t offset, uint32_t whence)
{
    const struct file *file = file_get(thread->process, fd);

    if (!file)
        return -EBADF;

    int host = file->ops->seekable ? file_host_fd(thread->guest, file) : -1;

    if (whence > SEEK_HOLE)
        return -EINVAL;
    if (file->ops == &device_ops)
        return 0;
    return host < 0 ? -ESPIPE : host_result(lseek(host, offset, (int)whence));
}

SYSCALL(fstat, int fd, guest_addr to)
{
    const struct file *file = file_get(thread->process, fd);
    struct stat st;
    int error = file ? file_stat(thread->guest, file, &st) : -EBADF;

    return error ? error : put_value(thread, to, &st);
}

SYSCALL(getdents64, int fd, guest_addr to, uint32_t size)
{
    const struct file *file = file_get(thread->process, fd);
    char entries[8 * PAGE];

    if (!file || !file->path)
        return file ? -ENOTDIR : -EBADF;
    if (guest_check(thread->space, to, size, PROT_WRITE))
        return -EFAULT;

    long got =
        host_result(syscall(SYS_getdents64, file->fd, entries, min_u64(size, sizeof(entries))));

    return got > 0 && guest_write(thread->space, to, entries, (uint64_t)got) ? -EFAULT : got;
}

SYSCALL(ftruncate, int fd, off_t size)
{
    const struct file *file = file_get(thread->process, fd);

    if (!file || !file->in_writable_dir)
        return file ? -EINVAL : -EBADF;
    return host_result(ftruncate(file->fd, size));
}

SYSCALL(fsync, int fd)
{
    const struct file *file = file_get(thread->process, fd);

    if (!file || !file->path)
        return file ? -EINVAL : -EBADF;
    return host_result(fsync(file->fd));
}

SYSCALL(fadvise64, int fd)
{
    return file_get(thread->process, fd) ? 0 : -EBADF;
}

static long duplicate(struct thread *thread, int old, uint32_t new, bool exact, bool close_on_exec)
{
    struct file *file = file_get(thread->process, old);

    return file ? file_duplicate(thread->process, file, new, exact, close_on_exec) : -EBADF;
}

SYSCALL(dup, int fd)
{
    return duplicate(thread, fd, 0, false, false);
}

SYSCALL(dup2, int old, uint32_t new)
{
    return duplicate(thread, old, new, true, false);
}

SYSCALL(dup3, int old, uint32_t new, int flags)
{
    if (old == (int)new || (flags & ~O_CLOEXEC))
        return -EINVAL;
    return duplicate(thread, old, new, true, flags);
}

SYSCALL(fcntl, int fd, int command, uint64_t value)
{
    struct file *file = file_get(thread->process, fd);

    if (!file)
        return -EBADF;

    struct descriptor *descriptor = &thread->process->files.table[fd];

    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        return (uint32_t)value >= DESCRIPTORS_MAX
                   ? -EINVAL
                   : duplicate(thread, fd, (uint32_t)value, false, command == F_DUPFD_CLOEXEC);
    case F_GETFD:
        return descriptor->close_on_exec;
    case F_SETFD:
        descriptor->close_on_exec = value & FD_CLOEXEC;
        return 0;
    case F_GETFL:
        return file->flags;
    case F_SETFL: {
        int flags =
            (file->flags & ~(O_NONBLOCK | O_APPEND)) | ((int)value & (O_NONBLOCK | O_APPEND));

        if (file->path && fcntl(file->fd, F_SETFL, flags))
            return -errno;
        file->flags = flags;
        return 0;
    }
    default:
        return -EINVAL;
    }
}

/* A guest may ask about a terminal, and may not change it. */
SYSCALL(ioctl, int fd, uint32_t request, guest_addr to)
{
    const struct file *file = file_get(thread->process, fd);
    char answer[TERMIOS_SIZE];

    if (!file)
        return -EBADF;

    int host = file->path ? -1 : file_host_fd(thread->guest, file);

    if (host < 0 || (request != TCGETS && request != TIOCGWINSZ) || ioctl(host, request, answer))
        return -ENOTTY;
    return guest_write(thread->space, to, answer,
                       request == TCGETS ? TERMIOS_SIZE : sizeof(struct winsize));
}

SYSCALL(pipe2, guest_addr to, int flags)
{
    int fds[2];
    int error =
        flags & ~(O_CLOEXEC | O_NONBLOCK) ? -EINVAL : pipe_open(thread->process, flags, fds);

    if (error || put_value(thread, to, &fds) == 0)
        return error;
    file_close(thread->process, fds[0]);
    file_close(thread->process, fds[1]);
    return -EFAULT;
}

SYSCALL(pipe, guest_addr to)
{
    return sys_pipe2(thread, to, 0);
}

/* Callers fall back to read() and write() on this error. */
SYSCALL(sendfile, int to, int from)
{
    return file_get(thread->process, to) && file_get(thread->process, from) ? -EINVAL : -EBADF;
}

const struct syscall io_calls[] = {
    CALL(read),      CALL(write),      CALL(readv),     CALL(writev),   CALL(pread64),
    CALL(pwrite64),  CALL(preadv),     CALL(pwritev),   CALL(close),    CALL(lseek),
    CALL(fstat),     CALL(getdents64), CALL(ftruncate), CALL(fsync),    CALL_AS(fdatasync, fsync),
    CALL(fadvise64), CALL(dup),        CALL(dup2),      CALL(dup3),     CALL(fcntl),
    CALL(ioctl),     CALL(pipe),       CALL(pipe2),     CALL(sendfile), {0},
};
