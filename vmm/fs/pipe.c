#include "vmm/fs/pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "vmm/fs/ring.h"
#include "vmm/task/guest.h"

#define PIPE_SIZE     (64 * KIB)
#define PIPE_SIZE_MAX (1 * MIB)
#define SOCKET_SIZE   (256 * KIB)

/* One direction. In a socket that keeps messages apart, each has its length before it. */
struct pipe {
    struct ring ring;
    uint64_t size;
    LIST_HEAD(, file) readers, writers;
    bool has_reader, has_writer; /* an end can stop before its file is closed */
    unsigned ends;
};

typedef uint32_t message_length;

static uint64_t room_in(const struct pipe *pipe)
{
    return pipe->size - pipe->ring.used;
}

static bool has_messages(const struct file *file)
{
    return file->socket_type && file->socket_type != SOCK_STREAM;
}

static bool is_shut(const struct pipe *pipe)
{
    return !pipe->has_reader || !pipe->has_writer;
}

static void notify_readers(const struct pipe *pipe, int events)
{
    struct file *file;

    LIST_FOREACH (file, &pipe->readers, in_link)
        file_notify(file, events);
}

static void notify_writers(const struct pipe *pipe, int events)
{
    struct file *file;

    LIST_FOREACH (file, &pipe->writers, out_link)
        file_notify(file, events);
}

static long wait_for(struct thread *thread, struct file *file, int event, int flags)
{
    return flags & MSG_DONTWAIT ? -EAGAIN : file_wait(thread, file, event);
}

/* As in Linux, writers are not woken for each few bytes that a slow reader takes. */
static void consume(struct pipe *pipe, uint64_t size)
{
    ring_drop(&pipe->ring, size);
    if (size && room_in(pipe) >= PIPE_BUF)
        notify_writers(pipe, POLLOUT);
}

static long receive_message(struct pipe *pipe, const struct transfer *to, int flags)
{
    message_length length;

    ring_peek(&pipe->ring, &length, sizeof(length));

    uint64_t size = min_u64(length, to->size);

    if (ring_to_guest(&pipe->ring, sizeof(length), to, 0, size))
        return -EFAULT;
    if (!(flags & MSG_PEEK))
        consume(pipe, sizeof(length) + length);
    return (long)(flags & MSG_TRUNC ? length : size);
}

long pipe_receive(struct thread *thread, struct file *file, const struct transfer *to, int flags)
{
    struct pipe *pipe = file->in;
    uint64_t *done = &thread->call.done;
    uint64_t size = min_u64(to->size - min_u64(*done, to->size), pipe->ring.used);
    bool wants_all = (flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
    long error = 0;

    if (has_messages(file) && pipe->ring.used)
        return receive_message(pipe, to, flags);
    if (ring_to_guest(&pipe->ring, 0, to, *done, size)) {
        error = -EFAULT;
    } else {
        *done += size;
        if (!(flags & MSG_PEEK))
            consume(pipe, size);
        if (*done < to->size && (!*done || wants_all) && !is_shut(pipe))
            error = wait_for(thread, file, POLLIN, flags);
    }
    return *done && error != CALL_BLOCKED ? (long)*done : error;
}

static long break_pipe(struct thread *thread, const struct file *file, int flags)
{
    if (file->socket_type == SOCK_DGRAM)
        return -ECONNREFUSED;
    if (!(flags & MSG_NOSIGNAL) && !has_messages(file))
        signal_send(thread->process, thread, &(siginfo_t){.si_signo = SIGPIPE, .si_code = SI_USER});
    return -EPIPE;
}

static long send_message(struct thread *thread, struct file *file, const struct transfer *from,
                         int flags)
{
    struct pipe *pipe = file->out;
    message_length length = (message_length)from->size;
    uint64_t size = sizeof(length) + length;

    if (size > pipe->size)
        return -EMSGSIZE;
    if (room_in(pipe) < size)
        return wait_for(thread, file, POLLOUT, flags);
    if (!ring_reserve(&pipe->ring, size, &thread->guest->life.budget))
        return -ENOMEM;
    ring_put(&pipe->ring, &length, sizeof(length));
    if (ring_from_guest(&pipe->ring, from, 0, length)) {
        pipe->ring.used -= sizeof(length);
        return -EFAULT;
    }
    notify_readers(pipe, POLLIN);
    return length;
}

long pipe_send(struct thread *thread, struct file *file, const struct transfer *from, int flags)
{
    struct pipe *pipe = file->out;
    uint64_t *done = &thread->call.done;
    long error = 0;

    if (has_messages(file))
        return is_shut(pipe) ? break_pipe(thread, file, flags)
                             : send_message(thread, file, from, flags);
    if (*done >= from->size)
        return (long)*done;

    /* A small write is all or nothing. */
    uint64_t size = from->size <= PIPE_BUF && room_in(pipe) < from->size
                        ? 0
                        : min_u64(from->size - *done, room_in(pipe));

    if (is_shut(pipe)) {
        error = break_pipe(thread, file, flags);
    } else if (!ring_reserve(&pipe->ring, size, &thread->guest->life.budget)) {
        error = -ENOMEM;
    } else if (ring_from_guest(&pipe->ring, from, *done, size)) {
        error = -EFAULT;
    } else {
        *done += size;
        if (size)
            notify_readers(pipe, POLLIN);
        if (*done < from->size)
            error = wait_for(thread, file, POLLOUT, flags);
    }
    return *done && error != CALL_BLOCKED ? (long)*done : error;
}

static long read_pipe(struct thread *thread, struct file *file, const struct transfer *to,
                      off_t offset)
{
    return offset != AT_POSITION ? -ESPIPE : to->size ? pipe_receive(thread, file, to, 0) : 0;
}

static long write_pipe(struct thread *thread, struct file *file, const struct transfer *from,
                       off_t offset)
{
    return offset == AT_POSITION ? pipe_send(thread, file, from, 0) : -ESPIPE;
}

static int poll_pipe(struct thread *thread, const struct file *file)
{
    const struct pipe *in = file->in, *out = file->out;
    int events =
        (in && in->ring.used ? POLLIN : 0) | (out && room_in(out) >= PIPE_BUF ? POLLOUT : 0);

    (void)thread;
    if (!in)
        return events | (out && is_shut(out) ? POLLERR : 0);
    if (!out)
        return events | (is_shut(in) && !file->is_alone ? POLLHUP : 0);
    return events | (is_shut(in) ? POLLIN | POLLRDHUP : 0) | (is_shut(out) ? POLLOUT : 0) |
           (is_shut(in) && is_shut(out) ? POLLHUP : 0);
}

static void stop_end(struct pipe *pipe, bool *end)
{
    *end = false;
    notify_readers(pipe, POLLHUP);
    notify_writers(pipe, POLLHUP);
}

void pipe_shut(struct file *file, bool reading, bool writing)
{
    if (reading && file->in)
        stop_end(file->in, &file->in->has_reader);
    if (writing && file->out)
        stop_end(file->out, &file->out->has_writer);
}

static void release(struct guest *guest, struct pipe *pipe)
{
    if (!pipe || --pipe->ends)
        return;
    ring_free(&pipe->ring, &guest->life.budget);
    free(pipe);
}

static void close_pipe(struct guest *guest, struct file *file)
{
    /* A prototype is in neither list. */
    if (file->in_link.le_prev)
        LIST_REMOVE(file, in_link);
    if (file->out_link.le_prev)
        LIST_REMOVE(file, out_link);
    pipe_shut(file, file->in && LIST_EMPTY(&file->in->readers),
              file->out && LIST_EMPTY(&file->out->writers));
    release(guest, file->in);
    release(guest, file->out);
}

static void close_named(struct guest *guest, struct file *file)
{
    if (file->node->pipe->ends == (file->in && file->out ? 2 : 1))
        file->node->pipe = NULL;
    close_pipe(guest, file);
    scratch_close(guest, file);
}

static const struct file_ops pipe_ops = {
    .read = read_pipe, .write = write_pipe, .poll = poll_pipe, .close = close_pipe};

static const struct file_ops named_ops = {.read = read_pipe,
                                          .write = write_pipe,
                                          .poll = poll_pipe,
                                          .stat = scratch_stat,
                                          .close = close_named};

bool is_pipe(const struct file *file)
{
    return file->ops == &pipe_ops || file->ops == &named_ops;
}

int pipe_waiting(const struct file *file)
{
    return (int)(file->in ? file->in : file->out)->ring.used;
}

int pipe_size(const struct file *file)
{
    return (int)(file->in ? file->in : file->out)->size;
}

int pipe_resize(struct file *file, uint64_t wanted)
{
    struct pipe *pipe = file->in ? file->in : file->out;
    uint64_t size = PAGE;

    if (wanted > PIPE_SIZE_MAX)
        return -EPERM;
    while (size < wanted)
        size *= 2;
    if (size < pipe->ring.used)
        return -EBUSY;
    pipe->size = size;
    notify_writers(pipe, POLLOUT);
    return (int)size;
}

static struct pipe *create(uint64_t size)
{
    struct pipe *pipe = malloc(sizeof(*pipe));

    if (pipe)
        *pipe = (struct pipe){.size = size, .has_reader = true, .has_writer = true, .ends = 2};
    return pipe;
}

static int add_end(struct process *process, struct file end, bool close_on_exec)
{
    end.flags |= !end.out ? O_RDONLY : !end.in ? O_WRONLY : O_RDWR;

    int fd = file_add(process, &end, close_on_exec);
    struct file *file = file_get(process, fd);

    if (file && end.in)
        LIST_INSERT_HEAD(&end.in->readers, file, in_link);
    if (file && end.out)
        LIST_INSERT_HEAD(&end.out->writers, file, out_link);
    return fd;
}

int pipe_open(struct process *process, int socket_type, int flags, int fds[2])
{
    struct pipe *forth = create(socket_type ? SOCKET_SIZE : PIPE_SIZE);
    struct pipe *back = socket_type ? create(SOCKET_SIZE) : NULL;
    struct file end =
        file_prototype(process->guest, &pipe_ops, socket_type ? S_IFSOCK | 0777 : S_IFIFO | 0600,
                       flags & O_NONBLOCK);

    if (!forth || (socket_type && !back)) {
        free(forth);
        free(back);
        return -ENOMEM;
    }
    end.socket_type = socket_type;
    end.in = forth;
    end.out = back;
    fds[0] = add_end(process, end, flags & O_CLOEXEC);
    end.in = back;
    end.out = forth;
    fds[1] = add_end(process, end, flags & O_CLOEXEC);
    if (fds[0] >= 0 && fds[1] >= 0)
        return 0;
    file_close(process, fds[0]);
    file_close(process, fds[1]);
    return fds[0] < 0 ? fds[0] : fds[1];
}

/* An open of a named pipe waits for the other end, and is over even if that has closed again. */
static void introduce_ends(struct pipe *pipe)
{
    struct file *file;

    pipe->has_reader = !LIST_EMPTY(&pipe->readers);
    pipe->has_writer = !LIST_EMPTY(&pipe->writers);
    if (is_shut(pipe))
        return;
    LIST_FOREACH (file, &pipe->readers, in_link)
        file->is_alone = false;
    LIST_FOREACH (file, &pipe->writers, out_link)
        file->is_alone = false;
    notify_readers(pipe, POLLOUT);
    notify_writers(pipe, POLLOUT);
}

int pipe_open_named(struct process *process, struct node *node, const char *path, int flags,
                    bool close_on_exec)
{
    bool reads = (flags & ACCESS_MODE) != O_WRONLY, writes = flags & ACCESS_MODE;

    if (!reads && (flags & O_NONBLOCK) && (!node->pipe || !node->pipe->has_reader))
        return -ENXIO;

    char *kept_path = strdup(path);

    if (!kept_path || (!node->pipe && !(node->pipe = calloc(1, sizeof(*node->pipe))))) {
        free(kept_path);
        return -ENOMEM;
    }

    struct pipe *pipe = node->pipe;
    struct file end = scratch_open(node, flags & ~ACCESS_MODE);

    pipe->size = pipe->size ? pipe->size : PIPE_SIZE;
    pipe->ends += (unsigned)(reads + writes);
    end.ops = &named_ops;
    end.seeking = SEEKS_NOT;
    end.path = kept_path;
    end.in = reads ? pipe : NULL;
    end.out = writes ? pipe : NULL;
    end.is_alone = true;

    int fd = add_end(process, end, close_on_exec);

    if (fd >= 0)
        introduce_ends(pipe);
    return fd;
}

long pipe_await_other_end(struct thread *thread, int fd)
{
    struct file *file = file_get(thread->process, fd);

    if (!file || !is_pipe(file) || !file->is_alone || (file->flags & O_NONBLOCK))
        return fd;

    long result = file_wait(thread, file, POLLOUT);

    if (result != CALL_BLOCKED)
        file_close(thread->process, fd);
    return result;
}
