/* Pipes between a guest's threads. They live in the monitor, so waiting on one holds nobody up. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>

#include "vmm/task/guest.h"

#define PIPE_SIZE (64 * KIB)

struct pipe {
    uint64_t read, written; /* bytes so far */
    bool has_reader, has_writer;
    struct thread_list waiters;
    char ring[PIPE_SIZE];
};

static long wait_on(struct thread *thread, struct pipe *pipe)
{
    return call_wait_restartable(thread, WAIT_IO, (uintptr_t)pipe, &pipe->waiters);
}

static void wake(struct guest *guest, struct pipe *pipe)
{
    sched_wake_all(&pipe->waiters);
    sched_wake_all(&guest->life.view.pollers);
}

static uint64_t room_in(const struct pipe *pipe)
{
    return PIPE_SIZE - (pipe->written - pipe->read);
}

static long read_pipe(struct thread *thread, struct file *file, const struct transfer *to,
                      off_t offset)
{
    struct pipe *pipe = file->pipe;
    uint64_t size = min_u64(to->size, pipe->written - pipe->read);
    uint64_t first = min_u64(size, PIPE_SIZE - pipe->read % PIPE_SIZE);

    if (offset != AT_POSITION)
        return -ESPIPE;
    if (!size && to->size && pipe->has_writer)
        return file->flags & O_NONBLOCK ? -EAGAIN : wait_on(thread, pipe);
    if (transfer_write(to, 0, pipe->ring + pipe->read % PIPE_SIZE, first) ||
        transfer_write(to, first, pipe->ring, size - first))
        return -EFAULT;
    pipe->read += size;
    if (size)
        wake(thread->guest, pipe);
    return (long)size;
}

static long write_pipe(struct thread *thread, struct file *file, const struct transfer *from,
                       off_t offset)
{
    struct pipe *pipe = file->pipe;
    uint64_t *done = &thread->call.done;
    long error = 0;

    if (offset != AT_POSITION)
        return -ESPIPE;
    if (*done >= from->size)
        return (long)*done;

    /* A small write is all or nothing. */
    uint64_t size = from->size <= PIPE_BUF && room_in(pipe) < from->size
                        ? 0
                        : min_u64(from->size - *done, room_in(pipe));
    uint64_t first = min_u64(size, PIPE_SIZE - pipe->written % PIPE_SIZE);

    if (!pipe->has_reader) {
        signal_send(thread->process, thread, &(siginfo_t){.si_signo = SIGPIPE, .si_code = SI_USER});
        error = -EPIPE;
    } else if (transfer_read(from, *done, pipe->ring + pipe->written % PIPE_SIZE, first) ||
               transfer_read(from, *done + first, pipe->ring, size - first)) {
        error = -EFAULT;
    } else {
        pipe->written += size;
        *done += size;
        if (size)
            wake(thread->guest, pipe);
        if (*done < from->size)
            error = file->flags & O_NONBLOCK ? -EAGAIN : wait_on(thread, pipe);
    }
    return *done && error != CALL_BLOCKED ? (long)*done : error;
}

static int poll_pipe(struct thread *thread, const struct file *file)
{
    const struct pipe *pipe = file->pipe;

    (void)thread;
    if ((file->flags & O_ACCMODE) == O_RDONLY)
        return (pipe->written > pipe->read ? POLLIN : 0) | (pipe->has_writer ? 0 : POLLHUP);
    return (room_in(pipe) >= PIPE_BUF ? POLLOUT : 0) | (pipe->has_reader ? 0 : POLLERR);
}

static void close_pipe(struct guest *guest, struct file *file)
{
    struct pipe *pipe = file->pipe;

    *((file->flags & O_ACCMODE) == O_RDONLY ? &pipe->has_reader : &pipe->has_writer) = false;
    wake(guest, pipe);
    if (!pipe->has_reader && !pipe->has_writer)
        free(pipe);
}

static const struct file_ops pipe_ops = {
    .read = read_pipe, .write = write_pipe, .poll = poll_pipe, .close = close_pipe};

int pipe_open(struct process *process, int flags, int fds[2])
{
    struct pipe *pipe = calloc(1, sizeof(*pipe));
    struct file end = {.ops = &pipe_ops, .flags = O_RDONLY | (flags & O_NONBLOCK), .pipe = pipe};

    if (!pipe)
        return -ENOMEM;
    TAILQ_INIT(&pipe->waiters);
    pipe->has_reader = true;
    if ((fds[0] = file_add(process, &end, flags & O_CLOEXEC)) < 0)
        return fds[0];
    pipe->has_writer = true;
    end.flags |= O_WRONLY;
    if ((fds[1] = file_add(process, &end, flags & O_CLOEXEC)) >= 0)
        return 0;
    file_close(process, fds[0]);
    return fds[1];
}
