#include "tools/compare/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/cli/cli.h"
#include "tools/output/spool.h"

#define CHUNK_SIZE 65536

/* It ends with the input, or when the pipe that it feeds loses its reader. */
static void *copy_input(void *arg)
{
    struct input *input = arg;
    struct pollfd waits[] = {{.fd = STDIN_FILENO, .events = POLLIN}, {.fd = input->feed}};
    char chunk[CHUNK_SIZE];

    while (poll(waits, COUNT_OF(waits), -1) > 0 && !waits[1].revents) {
        ssize_t size = read(STDIN_FILENO, chunk, sizeof(chunk));

        if (size < 0 && errno == EAGAIN)
            continue;
        if (size < 0 || !write_whole(input->copy, chunk, (size_t)size))
            input->error = errno;
        if (size <= 0 || input->error || !write_whole(input->feed, chunk, (size_t)size))
            break;
    }
    close(input->feed);
    return NULL;
}

static bool cannot_copy(int error)
{
    cli_error("cannot copy standard input to %s for later runs: %s; redirect it from a file, or "
              "from /dev/null",
              spool_folder(), strerror(error));
    return false;
}

bool input_open(struct input *input)
{
    struct stat st;
    int ends[2];

    *input = INPUT_NONE;
    if (fstat(STDIN_FILENO, &st) || isatty(STDIN_FILENO))
        return true;
    if (S_ISREG(st.st_mode)) {
        input->fd = STDIN_FILENO;
        input->start = lseek(STDIN_FILENO, 0, SEEK_CUR);
        return true;
    }
    input->copy = spool_open();
    if (input->copy < 0 || pipe2(ends, O_CLOEXEC))
        return cannot_copy(errno);
    input->fd = ends[0];
    input->feed = ends[1];
    return true;
}

bool input_start(struct input *input)
{
    sigset_t all, old;

    if (input->feed < 0)
        return true;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);

    int error = pthread_create(&input->copier, NULL, copy_input, input);

    pthread_sigmask(SIG_SETMASK, &old, NULL);
    input->copying = !error;
    return !error || cannot_copy(error);
}

static void stop_copier(struct input *input)
{
    close(input->fd);
    pthread_join(input->copier, NULL);
    input->fd = input->copy;
    input->copy = input->feed = -1;
    input->copying = false;
}

bool input_rewind(struct input *input, bool *changed)
{
    *changed = false;
    if (input->copying) {
        stop_copier(input);
        if (input->error)
            return cannot_copy(input->error);
        *changed = lseek(input->fd, 0, SEEK_CUR) != 0;
    }
    if (input->fd < 0 || lseek(input->fd, input->start, SEEK_SET) >= 0)
        return true;
    cli_error("cannot rewind standard input: %s", strerror(errno));
    return false;
}

void input_close(struct input *input)
{
    if (input->copying)
        stop_copier(input);
    if (input->fd > STDIN_FILENO)
        close(input->fd);
    if (input->copy >= 0)
        close(input->copy);
    if (input->feed >= 0)
        close(input->feed);
    *input = INPUT_NONE;
}
