/* A guest's standard streams. The first guest has the monitor's input, and the others an empty one.
 */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "vmm/task/guest.h"
#include "vmm/task/lock.h"

static int input_fd(const struct guest *guest, const struct file *file)
{
    (void)file;
    return guest->index == 0 ? guest->commons->run->input_fd : -1;
}

static int poll_input(struct thread *thread, const struct file *file)
{
    struct pollfd input = {.fd = input_fd(thread->guest, file), .events = POLLIN};

    if (input.fd < 0)
        return POLLIN | POLLHUP;
    if (poll(&input, 1, 0) > 0)
        return input.revents;
    thread->call.wants_input = true;
    return 0;
}

static long read_input(struct thread *thread, struct file *file, const struct transfer *to,
                       off_t offset)
{
    int fd = input_fd(thread->guest, file);

    if (fd < 0)
        return offset == AT_POSITION ? 0 : -ESPIPE;
    for (;;) {
        if (to->size && offset == AT_POSITION && !poll_input(thread, file))
            return file->flags & O_NONBLOCK
                       ? -EAGAIN
                       : call_wait_restartable(thread, WAIT_IO, (uintptr_t)file, NULL);

        long result = host_read(fd, to, offset);

        if ((result != -EINTR && result != -EAGAIN) || machine_is_cut(thread->commons))
            return result;
    }
}

static long write_output(struct thread *thread, struct file *file, const struct transfer *from,
                         off_t offset)
{
    return offset == AT_POSITION ? output_write(thread->guest, file->fd, from) : -ESPIPE;
}

static int poll_output(struct thread *thread, const struct file *file)
{
    (void)thread, (void)file;
    return POLLOUT;
}

static int output_fd(const struct guest *guest, const struct file *file)
{
    return guest->commons->run->output ? -1 : file->fd;
}

static const struct file_ops input_ops = {
    .read = read_input, .poll = poll_input, .host_fd = input_fd, .seekable = true};
static const struct file_ops output_ops = {
    .write = write_output, .poll = poll_output, .host_fd = output_fd};

const struct file standard_streams[] = {
    {.ops = &input_ops, .flags = O_RDONLY, .fd = STDIN_FILENO},
    {.ops = &output_ops, .flags = O_WRONLY, .fd = STDOUT_FILENO},
    {.ops = &output_ops, .flags = O_WRONLY, .fd = STDERR_FILENO},
};
