#include "vmm/fs/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "vmm/fs/host_file.h"
#include "vmm/task/guest.h"
#include "vmm/task/lock.h"

#define DEFAULT_UMASK 022

static int poll_input(struct thread *thread, const struct file *file)
{
    struct pollfd input = {.fd = file->host_fd, .events = POLLIN};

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
    if (file->host_fd < 0)
        return offset == AT_POSITION ? 0 : -ESPIPE;
    /* What comes after a read is news to an edge-triggered epoll. */
    if (!LIST_EMPTY(&file->watches))
        file_notify(file, POLLIN);
    for (;;) {
        if (to->size && offset == AT_POSITION && !poll_input(thread, file))
            return file_wait(thread, file, POLLIN);

        long result = host_read(thread, file, to, offset);

        if ((result != -EINTR && result != -EAGAIN) || machine_is_cut(thread->commons))
            return result;
    }
}

static long write_output(struct thread *thread, struct file *file, const struct transfer *from,
                         off_t offset)
{
    return offset == AT_POSITION ? output_write(thread->guest, file->stream, from) : -ESPIPE;
}

static int poll_output(struct thread *thread, const struct file *file)
{
    (void)thread, (void)file;
    return POLLOUT;
}

static const struct file_ops input_ops = {
    .read = read_input, .poll = poll_input, .stat = host_stat};
static const struct file_ops no_input_ops = {.read = read_input, .poll = poll_input};
static const struct file_ops terminal_ops = {
    .write = write_output, .poll = poll_output, .stat = host_stat};
static const struct file_ops output_ops = {.write = write_output, .poll = poll_output};

bool stream_is_input(const struct file *file)
{
    return file->ops == &input_ops;
}

bool files_start(struct process *process)
{
    process->files.umask = DEFAULT_UMASK;
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        bool is_input = stream == STDIN_FILENO;
        struct file file = file_prototype(process->guest, is_input ? &no_input_ops : &output_ops,
                                          S_IFIFO | 0600, is_input ? O_RDONLY : O_WRONLY);

        file.stream = stream;
        if (file_add(process, &file, false) < 0)
            return false;
    }
    return true;
}

static void connect_stream(struct file *file, int host_fd)
{
    bool is_input = file->stream == STDIN_FILENO;
    struct stat st;

    /* Output cannot seek, so unless it is a terminal it had better look like a pipe. */
    if (host_fd < 0 || fstat(host_fd, &st) || !(is_input || S_ISCHR(st.st_mode)))
        return;
    file->ops = is_input ? &input_ops : &terminal_ops;
    file->host_fd = host_fd;
    file->seeking = is_input ? SEEKS_ON_HOST : SEEKS_NOT;
    file->mode = st.st_mode;
    file->device = st.st_dev;
    file->inode = st.st_ino;
}

void streams_connect(struct guest *guest)
{
    const struct run_config *run = guest->commons->run;
    const struct process *first = TAILQ_FIRST(&guest->life.processes);

    if (first && guest->index == 0)
        connect_stream(file_get(first, STDIN_FILENO), run->input_fd);
    for (int fd = STDOUT_FILENO; first && !run->output && fd <= STDERR_FILENO; fd++)
        connect_stream(file_get(first, fd), fd);
}
