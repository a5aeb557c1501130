/* events SCENE: epoll, eventfd, pipes and pairs of sockets. Linux's answers are the oracle. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest-tests/lib/scenes.h"

#define CLOSED   99
#define CHILDREN 40

static char buffer[1 << 20];

static int change(int set, int operation, int fd, uint32_t events)
{
    return epoll_ctl(set, operation, fd, &(struct epoll_event){events, {.fd = fd}});
}

static void show_ready(const char *when, int set, int capacity, int ms)
{
    struct epoll_event events[8];
    int count = epoll_wait(set, events, capacity, ms);

    printf("%s: %d", when, count);
    for (int i = 0; i < count; i++)
        printf(", %#x at %d", events[i].events, events[i].data.fd - set);
    printf("\n");
}

static int events_of(int fd)
{
    struct pollfd entry = {fd, POLLIN | POLLOUT | POLLRDHUP, 0};

    poll(&entry, 1, 0);
    return entry.revents;
}

static int waiting_in(int fd)
{
    int count;

    return ioctl(fd, FIONREAD, &count) ? -1 : count;
}

static void levels_and_edges(void)
{
    static const uint32_t ways[] = {0, EPOLLET, EPOLLONESHOT};

    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        int set = epoll_create1(EPOLL_CLOEXEC), ends[2];

        SHOW(pipe(ends));
        SHOW(change(set, EPOLL_CTL_ADD, ends[0], EPOLLIN | ways[i]));
        show_ready("empty", set, 8, 1);
        SHOW(write(ends[1], "ab", 2));
        SHOW(events_of(set));
        show_ready("written", set, 8, 0);
        show_ready("again", set, 8, 0);
        SHOW(write(ends[1], "c", 1));
        show_ready("written more", set, 8, 0);
        SHOW(change(set, EPOLL_CTL_MOD, ends[0], EPOLLIN | ways[i]));
        show_ready("armed", set, 8, 0);
        SHOW(read(ends[0], buffer, 8));
        show_ready("drained", set, 8, 0);
        close(ends[1]);
        show_ready("hung up", set, 8, 0);
    }
}

static void a_set_follows_the_open_file(void)
{
    int set = epoll_create(1), first = eventfd(1, 0), second = eventfd(1, 0), copy = dup(first);

    SHOW(change(set, EPOLL_CTL_ADD, first, EPOLLIN));
    SHOW(change(set, EPOLL_CTL_ADD, second, EPOLLIN));
    for (int i = 0; i < 3; i++)
        show_ready("in turn", set, 1, 0);
    SHOW(change(set, EPOLL_CTL_DEL, second, 0));
    close(first);
    show_ready("a copy is open", set, 8, 0);
    close(copy);
    show_ready("none is", set, 8, 0);
}

static void wrong_sets(void)
{
    int set = epoll_create1(0), counter = eventfd(0, 0);

    SHOW(epoll_create(0));
    SHOW(epoll_create1(1));
    SHOW(change(set, EPOLL_CTL_ADD, CLOSED, EPOLLIN));
    SHOW(change(set, EPOLL_CTL_ADD, set, EPOLLIN));
    SHOW(change(counter, EPOLL_CTL_ADD, set, EPOLLIN));
    SHOW(change(set, EPOLL_CTL_ADD, open("/dev/null", O_RDONLY), EPOLLIN));
    SHOW(change(set, EPOLL_CTL_MOD, counter, EPOLLIN));
    SHOW(change(set, EPOLL_CTL_ADD, counter, EPOLLOUT));
    SHOW(change(set, EPOLL_CTL_ADD, counter, EPOLLIN));
    SHOW(change(set, 9, counter, EPOLLIN));
    SHOW(syscall(SYS_epoll_wait, set, buffer, 0, 0));
    SHOW(syscall(SYS_epoll_wait, counter, buffer, 1, 0));
    SHOW(syscall(SYS_epoll_wait, set, 8L, 1, 0));
    SHOW(read(set, buffer, 8));
}

static void counters(void)
{
    int plain = eventfd(2, EFD_NONBLOCK), semaphore = eventfd(2, EFD_NONBLOCK | EFD_SEMAPHORE);
    eventfd_t value = 0;

    SHOW(eventfd_write(plain, 3));
    SHOW(read(plain, &value, 4));
    SHOW(eventfd_read(plain, &value) ? -1 : (long)value);
    SHOW(events_of(plain));
    SHOW(eventfd_write(plain, UINT64_MAX));
    SHOW(eventfd_write(plain, UINT64_MAX - 1));
    SHOW(eventfd_write(plain, 1));
    SHOW(events_of(plain));
    for (int i = 0; i < 3; i++)
        SHOW(eventfd_read(semaphore, &value) ? -1 : (long)value);
    SHOW(eventfd(0, 2));
}

static void ignore(int number)
{
    (void)number;
}

static void another_process_ends_a_wait(void)
{
    int set = epoll_create1(0), counter = eventfd(0, 0);
    eventfd_t value;
    sigset_t all, none;

    change(set, EPOLL_CTL_ADD, counter, EPOLLIN | EPOLLET);
    for (int way = 0; way < 3; way++) {
        if (fork() == 0) {
            usleep(5000);
            _exit(eventfd_write(counter, 7));
        }
        if (way == 0)
            show_ready("woken", set, 8, -1);
        if (way == 1)
            SHOW(poll(&(struct pollfd){set, POLLIN, 0}, 1, -1));
        SHOW(eventfd_read(counter, &value) ? -1 : (long)value);
        wait(NULL);
    }
    sigfillset(&all);
    sigemptyset(&none);
    sigprocmask(SIG_BLOCK, &all, NULL);
    signal(SIGUSR1, ignore);
    raise(SIGUSR1);
    SHOW(epoll_pwait(set, &(struct epoll_event){0}, 1, -1, &none));
}

static void stream_sockets(void)
{
    int ends[2], type = 0;
    socklen_t size = sizeof(type);
    struct sockaddr name = {0};
    struct stat st;

    SHOW(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    SHOW(fstat(ends[0], &st) == 0 && S_ISSOCK(st.st_mode));
    SHOW(fcntl(ends[1], F_GETFD) + fcntl(ends[1], F_GETFL));
    SHOW(getsockopt(ends[0], SOL_SOCKET, SO_TYPE, &type, &size) + type);
    size = sizeof(name);
    SHOW(getsockname(ends[0], &name, &size) + (long)size + name.sa_family);
    SHOW(recv(ends[0], buffer, 8, MSG_DONTWAIT));
    SHOW(write(ends[0], "forth", 5) + send(ends[1], "back", 4, 0));
    SHOW(waiting_in(ends[1]));
    SHOW(recv(ends[1], buffer, 2, MSG_PEEK));
    SHOW(read(ends[1], buffer, 8));
    SHOW(shutdown(ends[1], SHUT_WR));
    SHOW(events_of(ends[0]));
    SHOW(recv(ends[0], buffer + 5, 8, MSG_WAITALL));
    SHOW(read(ends[0], buffer, 8));
    SHOW(send(ends[1], "x", 1, MSG_NOSIGNAL));
    close(ends[1]);
    SHOW(events_of(ends[0]));
    SHOW(send(STDOUT_FILENO, "x", 1, 0));
    puts(buffer);
    SHOW(write(ends[0], "x", 1));
}

static void messages(void)
{
    static const int types[] = {SOCK_DGRAM, SOCK_SEQPACKET};
    struct iovec parts[] = {{buffer, 2}, {buffer + 2, 2}};
    struct msghdr header = {.msg_iov = parts, .msg_iovlen = 2};
    int ends[2];

    for (size_t i = 0; i < COUNT_OF(types); i++) {
        SHOW(socketpair(AF_UNIX, types[i] | SOCK_NONBLOCK, 0, ends));
        SHOW(write(ends[0], "one", 3) + send(ends[0], "", 0, 0) + write(ends[0], "three", 5));
        SHOW(send(ends[0], buffer, sizeof(buffer), 0));
        SHOW(read(ends[1], buffer, 8));
        SHOW(read(ends[1], buffer, 8));
        SHOW(recvmsg(ends[1], &header, 0));
        SHOW(header.msg_flags);
        SHOW(read(ends[1], buffer, 8));
        SHOW(sendmsg(ends[1], &header, 0));
        SHOW(recv(ends[0], buffer + 4, 1, MSG_TRUNC));
        puts(buffer);
        close(ends[1]);
        SHOW(write(ends[0], "x", 1));
    }
}

/* Odd sizes make the queue wrap, and grow while it is wrapped. */
static void much_data(void)
{
    for (int sockets = 0; sockets < 2; sockets++) {
        uint64_t hash = 0;
        int ends[2];

        SHOW(sockets ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends));
        if (fork() == 0) {
            for (size_t size = 1; size < sizeof(buffer); size += size / 3 + 1) {
                for (size_t i = 0; i < size; i++)
                    buffer[i] = (char)(i * 7 + size);
                if (write(ends[1], buffer, size) != (ssize_t)size)
                    _exit(1);
            }
            _exit(0);
        }
        close(ends[1]);
        for (ssize_t size; (size = read(ends[0], buffer, 3001)) > 0;)
            for (ssize_t i = 0; i < size; i++)
                hash = hash * 31 + (uint8_t)buffer[i];
        guest_print("hash", hash);
    }
}

static void small_writes_stay_whole(void)
{
    long counts[CHILDREN] = {0}, torn = 0;
    const size_t size = 3000;
    int ends[2];

    SHOW(pipe(ends));
    for (int child = 0; child < CHILDREN; child++) {
        if (fork() == 0) {
            for (int i = 0; i < 5; i++)
                if (write(ends[1], memset(buffer, child, size), size) < 0)
                    _exit(1);
            _exit(0);
        }
    }
    close(ends[1]);
    while (read(ends[0], buffer, size) == (ssize_t)size) {
        counts[(int)buffer[0]]++;
        torn += memcmp(buffer, buffer + 1, size - 1) != 0;
    }
    SHOW(torn);
    guest_print("counts", guest_hash(0, counts, sizeof(counts)));
}

static void pipe_sizes(void)
{
    int ends[2], on = 1;

    SHOW(pipe(ends));
    SHOW(fcntl(ends[0], F_GETPIPE_SZ));
    SHOW(fcntl(ends[1], F_SETPIPE_SZ, 5000));
    SHOW(ioctl(ends[1], FIONBIO, &on));
    SHOW(write(ends[1], buffer, sizeof(buffer)));
    SHOW(waiting_in(ends[0]));
    SHOW(fcntl(ends[1], F_SETPIPE_SZ, 1));
    SHOW(ioctl(ends[0], FIOCLEX) + fcntl(ends[0], F_GETFD));
    SHOW(ioctl(ends[0], FIONCLEX) + fcntl(ends[0], F_GETFD));
}

static void the_limit_on_descriptors(void)
{
    int ends[2];

    SHOW(syscall(SYS_close_range, 3, ~0U, 0));
    SHOW(dup2(0, 20));
    SHOW(setrlimit(RLIMIT_NOFILE, &(struct rlimit){4, 4}));
    SHOW(pipe(ends));
    SHOW(dup(0));
    SHOW(dup(0));
    SHOW(open("/dev/null", O_RDONLY));
    SHOW(dup2(0, 4));
    SHOW(fcntl(0, F_DUPFD, 4));
    if (fork() == 0) {
        SHOW(fcntl(20, F_GETFD));
        _exit(0);
    }
    wait(NULL);
    SHOW(syscall(SYS_close_range, 3, 10, CLOSE_RANGE_CLOEXEC) + fcntl(3, F_GETFD));
    SHOW(syscall(SYS_close_range, 4, 3, 0));
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(levels_and_edges),
        SCENE(a_set_follows_the_open_file),
        SCENE(wrong_sets),
        SCENE(counters),
        SCENE(another_process_ends_a_wait),
        SCENE(stream_sockets),
        SCENE(messages),
        SCENE(much_data),
        SCENE(small_writes_stay_whole),
        SCENE(pipe_sizes),
        SCENE(the_limit_on_descriptors),
    };

    (void)argc;
    return scenes_play(argv[1], scenes, COUNT_OF(scenes));
}
