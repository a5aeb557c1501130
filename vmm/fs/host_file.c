/* Files under --dir. The host reads and writes the guest's buffers in place. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vmm/task/guest.h"

static long move(ssize_t (*call)(int, const struct iovec *, int, off_t, int), int fd,
                 const struct transfer *transfer, off_t offset, int rights)
{
    struct iovec vectors[PIECES_MAX];
    int count = transfer_in_place(transfer, 0, rights, vectors);

    if (count < 0)
        return count;

    ssize_t size = call(fd, vectors, count, offset, 0);

    return size < 0 ? -errno : size;
}

long host_read(int fd, const struct transfer *to, off_t offset)
{
    return move(preadv2, fd, to, offset, PROT_WRITE);
}

static long read_file(struct thread *thread, struct file *file, const struct transfer *to,
                      off_t offset)
{
    (void)thread;
    return host_read(file->fd, to, offset);
}

static long write_file(struct thread *thread, struct file *file, const struct transfer *from,
                       off_t offset)
{
    (void)thread;
    return move(pwritev2, file->fd, from, offset, PROT_READ);
}

int poll_always_ready(struct thread *thread, const struct file *file)
{
    (void)thread, (void)file;
    return POLLIN | POLLOUT;
}

static int descriptor_of(const struct guest *guest, const struct file *file)
{
    (void)guest;
    return file->fd;
}

static void close_file(struct guest *guest, struct file *file)
{
    (void)guest;
    close(file->fd);
    free(file->path);
}

const struct file_ops host_file_ops = {read_file,     write_file, poll_always_ready,
                                       descriptor_of, close_file, true};
