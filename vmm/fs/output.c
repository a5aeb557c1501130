#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vmm/task/guest.h"
#include "vmm/task/lock.h"

void host_streams_init(struct host_streams *streams)
{
    struct stat out, err;

    *streams = (struct host_streams){
        .joined = fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
                  out.st_dev == err.st_dev && out.st_ino == err.st_ino};
}

static void skip(struct iovec **vectors, size_t *count, size_t size)
{
    for (; *count && size >= (*vectors)->iov_len; ++*vectors, --*count)
        size -= (*vectors)->iov_len;
    if (*count)
        **vectors = (struct iovec){(char *)(*vectors)->iov_base + size, (*vectors)->iov_len - size};
}

/* Once the run is cut short, we write only what the reader takes at once. */
static ssize_t write_without_waiting(int fd, const struct iovec *vector)
{
    struct pollfd ready = {.fd = fd, .events = POLLOUT};

    errno = ETIMEDOUT;
    return poll(&ready, 1, 0) > 0 ? write(fd, vector->iov_base, min_u64(vector->iov_len, PIPE_BUF))
                                  : -1;
}

/*
 * All guests share the stream, so a full one holds them all up. Their counts then do not depend on
 * how fast the reader is.
 */
static int write_all(const struct commons *commons, int fd, struct iovec *vectors, size_t count)
{
    for (skip(&vectors, &count, 0); count;) {
        ssize_t size = machine_is_cut(commons) ? write_without_waiting(fd, vectors)
                                               : writev(fd, vectors, (int)count);
        int error = errno;

        if (size >= 0) {
            skip(&vectors, &count, (size_t)size);
        } else if (error == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (error == EFAULT) {
            return -EFAULT;
        } else if (error != EINTR) {
            commons->streams->lost = true;
            if (error == EPIPE)
                machine_cut(commons, CUT_PIPE);
            machine_error(commons, "cannot write to standard %s: %s",
                          fd == STDOUT_FILENO ? "output" : "error", strerror(error));
            return -error;
        }
    }
    return 0;
}

/* Passes on the first `size` bytes of the guest's line buffer. */
static int emit(struct guest *guest, int stream, size_t size)
{
    const struct commons *commons = guest->commons;
    struct line *line = &guest->life.lines[stream - 1];
    const struct guest **open = &commons->streams->open[commons->streams->joined ? 0 : stream - 1];
    char newline = '\n';
    struct iovec vectors[] = {{&newline, *open && *open != guest}, {line->bytes, size}};
    int error = 0;

    if (!size)
        return 0;
    if (commons->run->output)
        commons->run->output(commons->run->arg, guest->index, stream, line->bytes, size);
    else
        error = write_all(commons, stream, vectors, COUNT_OF(vectors));
    *open = line->bytes[size - 1] == '\n' ? NULL : guest;
    line->size -= size;
    memmove(line->bytes, line->bytes + size, line->size);
    return error;
}

static int write_lines(struct guest *guest, int stream, const struct transfer *from)
{
    struct line *line = &guest->life.lines[stream - 1];
    int error = 0;

    if (!line->bytes && !(line->bytes = malloc(LINE_SIZE_MAX))) {
        machine_error(guest->commons, "out of memory");
        return -ENOMEM;
    }
    for (uint64_t done = 0, size; !error && done < from->size; done += size) {
        char *fresh = line->bytes + line->size;

        size = min_u64(from->size - done, LINE_SIZE_MAX - line->size);
        if (transfer_read(from, done, fresh, size))
            return -EFAULT;
        line->size += size;

        const char *last = memrchr(fresh, '\n', size);

        if (last)
            error = emit(guest, stream, (size_t)(last + 1 - line->bytes));
        else if (line->size == LINE_SIZE_MAX)
            error = emit(guest, stream, line->size);
    }
    return error;
}

static int write_in_place(const struct commons *commons, int stream, const struct transfer *from)
{
    struct iovec vectors[PIECES_MAX];
    int error = 0;

    for (uint64_t done = 0; !error && done < from->size;) {
        int count = transfer_in_place(from, done, PROT_READ, vectors);

        if (count < 0)
            return count;
        for (int i = 0; i < count; i++)
            done += vectors[i].iov_len;
        error = write_all(commons, stream, vectors, (size_t)count);
    }
    return error;
}

long output_write(struct guest *guest, int stream, const struct transfer *from)
{
    const struct commons *commons = guest->commons;
    int error = 0;

    for (size_t i = 0; !error && i < from->count; i++)
        error = guest_check(from->space, from->pieces[i].start, from->pieces[i].size, PROT_READ);
    if (!error)
        error = commons->config->guest_count == 1 && !commons->run->output
                    ? write_in_place(commons, stream, from)
                    : write_lines(guest, stream, from);
    return error ? error : (long)from->size;
}

void output_finish(struct guest *guest)
{
    for (int stream = 1; stream <= STREAMS; stream++) {
        struct line *line = &guest->life.lines[stream - 1];

        emit(guest, stream, line->size);
        free(line->bytes);
        *line = (struct line){0};
    }
}
