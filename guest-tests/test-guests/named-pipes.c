/* named-pipes SCENE: a FIFO in /dev/shm. Linux's answers are the oracle. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest-tests/lib/scenes.h"

#define WRITERS 3
#define WORDS   20000

static char text[16];

static int events_of(int fd)
{
    struct pollfd asked = {fd, POLLIN | POLLOUT, 0};

    poll(&asked, 1, 0);
    return asked.revents;
}

static void names(void)
{
    struct stat st;

    SHOW(mkfifo("fifo", 0600));
    SHOW(mkfifo("none/fifo", 0600));
    SHOW(stat("fifo", &st) ? 0 : st.st_mode);
    SHOW(truncate("fifo", 0));
    SHOW(close(open("fifo", O_PATH)));

    int fd = open("fifo", O_RDWR | O_CREAT | O_TRUNC, 0600);

    SHOW(fcntl(fd, F_GETFL));
    SHOW(lseek(fd, 0, SEEK_SET));
    SHOW(link("fifo", "other") + unlink("fifo"));
    SHOW(write(open("other", O_WRONLY), "abc", 3) + unlink("other"));
    SHOW(fstat(fd, &st) ? 0 : st.st_mode + st.st_nlink);
    SHOW(read(fd, text, sizeof(text)));
}

static void ends_come_and_go(void)
{
    SHOW(open("fifo", O_WRONLY | O_NONBLOCK));

    int in = open("fifo", O_RDONLY | O_NONBLOCK);

    SHOW(events_of(in));
    SHOW(read(in, text, 1));
    for (int round = 0; round < 2; round++) {
        int first = open("fifo", O_WRONLY), second = open("fifo", O_WRONLY);

        SHOW(write(first, "ab", 2) + close(first));
        SHOW(read(in, text, sizeof(text)));
        SHOW(read(in, text, 1));
        SHOW(close(second) + events_of(in));
        SHOW(read(in, text, 1));
    }

    int out = open("fifo", O_WRONLY);

    signal(SIGPIPE, SIG_IGN);
    SHOW(write(out, "kept", 4) + close(in));
    SHOW(write(out, "x", 1));
    SHOW(events_of(out));
    in = open("fifo", O_RDONLY);
    SHOW(read(in, text, 2) + close(in) + close(out));
    SHOW(read(open("fifo", O_RDWR | O_NONBLOCK), text, 1));
}

static void an_open_waits_for_the_other_end(void)
{
    for (int reader_is_late = 0; reader_is_late < 2; reader_is_late++) {
        if (!fork()) {
            usleep(reader_is_late ? 0 : 20000);
            _exit(write(open("fifo", O_WRONLY), "abc", 3) != 3);
        }
        usleep(reader_is_late ? 20000 : 0);

        int in = open("fifo", O_RDONLY);

        SHOW(read(in, text, sizeof(text)));
        SHOW(read(in, text, sizeof(text)) + close(in));
        wait(NULL);
    }
}

static void ignore(int number)
{
    (void)number;
}

static void a_signal_ends_the_wait(void)
{
    int lowest = dup(STDOUT_FILENO);

    close(lowest);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    SHOW(open("fifo", O_RDONLY));
    SHOW(open("fifo", O_WRONLY));
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    SHOW(open("fifo", O_WRONLY | O_NONBLOCK));
    SHOW(dup(STDOUT_FILENO) - lowest);
}

static void several_writers_fill_it(void)
{
    int in = open("fifo", O_RDWR), words[WRITERS * 100];
    long sum = 0;

    for (int writer = 0; writer < WRITERS; writer++) {
        if (!fork()) {
            int out = open("fifo", O_WRONLY);

            for (int i = 0; i < WORDS; i += 100) {
                for (int k = 0; k < 100; k++)
                    words[k] = i + k;
                if (write(out, words, 100 * sizeof(int)) < 0)
                    _exit(1);
            }
            _exit(0);
        }
    }
    usleep(20000);
    for (long left = WRITERS * WORDS, count = 1; left > 0 && count > 0; left -= count) {
        count = read(in, words, sizeof(words)) / (long)sizeof(int);
        for (long i = 0; i < count; i++)
            sum += words[i];
    }
    SHOW(sum);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(names),
        SCENE(ends_come_and_go),
        SCENE(an_open_waits_for_the_other_end),
        SCENE(a_signal_ends_the_wait),
        SCENE(several_writers_fill_it),
    };
    char folder[] = "/dev/shm/fpuvm-test-XXXXXX";

    if (argc < 2)
        return scenes_play(NULL, scenes, COUNT_OF(scenes));
    umask(022);
    if (!mkdtemp(folder) || chdir(folder) || mkfifo("fifo", 0666))
        guest_exit(GUEST_USAGE, "cannot make a named pipe");
    scenes_play(argv[1], scenes, COUNT_OF(scenes));
    unlink("fifo");
    return rmdir(folder);
}
