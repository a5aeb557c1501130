/* family SCENE: fork, exec, wait, and what processes share. No scene prints a process id. */
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "guest-tests/lib/scenes.h"

#define SELF "/proc/self/exe"
#define RW   (PROT_READ | PROT_WRITE)

/* Evaluates the arguments in a child, which then exits with 0, and gives the parent its id. */
#define CHILD(...)                   \
    ((newest = fork()) ? newest : ({ \
        __VA_ARGS__;                 \
        _exit(0);                    \
        0;                           \
    }))

static pid_t newest;
static int *volatile nowhere;
static volatile sig_atomic_t heard;
static siginfo_t last_info;

static int status_of(pid_t child, int options)
{
    int status = -1;

    return waitpid(child, &status, options) == child ? status & ~0x80 * !WIFCONTINUED(status) : -1;
}

static void hear(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    last_info = *info;
    heard++;
}

static void listen_for(int number, int flags)
{
    sigaction(number, &(struct sigaction){.sa_sigaction = hear, .sa_flags = SA_SIGINFO | flags},
              NULL);
}

static void *map(long size, int flags)
{
    return mmap(NULL, (size_t)size, RW, flags | MAP_ANONYMOUS, -1, 0);
}

static void become(const char *word)
{
    execle(SELF, "other name", "after", word, NULL, (const char *[]){"NAME=value", NULL});
}

static void statuses(void)
{
    pid_t parent = getpid();

    SHOW(status_of(CHILD(_exit(300)), 0));
    SHOW(status_of(CHILD(_exit(getppid() == parent && getpid() != parent && gettid() == getpid())),
                   0));
    SHOW(status_of(CHILD(raise(SIGTERM)), 0));
    SHOW(status_of(CHILD(*nowhere = 0), 0));
    SHOW(status_of(CHILD(syscall(SYS_exit, 5)), 0));
    SHOW(wait(NULL));
    SHOW(waitpid(-1, NULL, 0x100));
}

static void waiting(void)
{
    pid_t sleeper = CHILD(pause()), quick = CHILD(_exit(7));
    siginfo_t info;

    SHOW(waitpid(sleeper, NULL, WNOHANG));
    SHOW(waitid(P_ALL, 0, &info, WEXITED | WNOWAIT));
    SHOW(info.si_pid == quick && info.si_code == CLD_EXITED ? info.si_status : -2);
    SHOW(kill(quick, 0));
    SHOW(waitpid(quick, (int *)8, 0));
    SHOW(kill(quick, 0));
    SHOW(waitid(P_PID, (id_t)sleeper, &info, WEXITED | WNOHANG) == 0 ? info.si_pid : -2);
    SHOW(waitpid(sleeper, NULL, (int)__WCLONE));
    listen_for(SIGALRM, 0);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
    SHOW(wait(NULL));
    alarm(0);
    kill(sleeper, SIGKILL);
    SHOW(waitid(P_PID, (id_t)sleeper, &info, WEXITED) == 0 && info.si_code == CLD_KILLED
             ? info.si_status
             : -2);
}

static void telling_the_parent(void)
{
    listen_for(SIGCHLD, SA_RESTART);

    pid_t child = CHILD(_exit(3));

    SHOW(status_of(child, 0));
    SHOW(heard == 1 && last_info.si_pid == child && last_info.si_code == CLD_EXITED
             ? last_info.si_status
             : -2);
    signal(SIGCHLD, SIG_IGN);
    CHILD(usleep(1000));
    SHOW(wait(NULL));
    listen_for(SIGCHLD, SA_NOCLDWAIT | SA_RESTART);
    CHILD(usleep(1000));
    SHOW(wait(NULL));
    SHOW(heard);
}

static void stopping(void)
{
    volatile long *count = map(PAGE, MAP_SHARED);
    pid_t child = CHILD(for (;; sched_yield())++ * count);

    kill(child, SIGSTOP);
    SHOW(status_of(child, WUNTRACED));

    long seen = *count;

    usleep(5000);
    SHOW(*count == seen);
    kill(child, SIGCONT);
    SHOW(status_of(child, WCONTINUED));
    while (*count == seen)
        sched_yield();
    kill(child, SIGSTOP);
    SHOW(status_of(child, WUNTRACED));
    kill(child, SIGKILL);
    SHOW(status_of(child, 0));
}

static void groups(void)
{
    pid_t leader = CHILD(pause()), member = CHILD(pause()), outsider = CHILD(pause());

    SHOW(getpgid(member) == getpgrp() && getsid(member) == getsid(0));
    SHOW(setpgid(member, leader));
    SHOW(setpgid(leader, 0));
    SHOW(setpgid(member, leader));
    SHOW(kill(-leader, SIGUSR1));
    SHOW(waitpid(-leader, NULL, 0) > 0 && waitpid(-leader, NULL, 0) > 0);
    SHOW(waitpid(-leader, NULL, 0));
    SHOW(kill(-leader, 0));
    SHOW(sigqueue(outsider, SIGUSR2, (union sigval){0}));
    SHOW(status_of(outsider, 0));
    SHOW(status_of(CHILD(SHOW(setsid() == getpid()); SHOW(setsid()); SHOW(setpgid(0, 0))), 0));
}

/* Played only by name: natively, nobody waits for the orphan. */
static void orphans(void)
{
    int ends[2];
    char byte;

    SHOW(pipe(ends));
    CHILD(close(ends[1]); SHOW(read(ends[0], &byte, 1)); puts("the orphan outlives its parent"));
    status_of(CHILD((void)CHILD(usleep(1000))), 0);
    exit(9);
}

static void memory(void)
{
    static char data[3 * PAGE] = "data", zeros[3 * PAGE];
    char *own = map(8 << 20, MAP_PRIVATE), *shared = map(PAGE, MAP_SHARED), *heap = strdup("heap");
    char *wiped = map(PAGE, MAP_PRIVATE), *left = map(PAGE, MAP_PRIVATE),
         *hidden = map(PAGE, MAP_PRIVATE);

    own[5 << 20] = *wiped = *hidden = zeros[PAGE] = 1;
    memset(data, 0, PAGE * 2);
    SHOW(madvise(wiped, PAGE, MADV_WIPEONFORK) || madvise(left, PAGE, MADV_DONTFORK) ||
         mprotect(hidden, PAGE, PROT_NONE));
    status_of(CHILD(SHOW(own[5 << 20] + own[1 << 20] + zeros[PAGE] + data[0] + *wiped); puts(heap);
                    SHOW(msync(left, PAGE, MS_ASYNC)); mprotect(hidden, PAGE, RW); SHOW(*hidden);
                    memset(own, 2, 8 << 20); *shared = *heap = data[0] = zeros[0] = 'x'),
              0);
    SHOW(own[0] + own[5 << 20] + data[0] + zeros[0] + *wiped);
    printf("%s %s\n", heap, shared);
    SHOW(madvise(shared, PAGE, MADV_DONTNEED) ? -1 : *shared);
    free(heap);
}

static void shared_futexes(void)
{
    struct {
        pthread_mutex_t mutex;
        long sum;
        int word;
    } *shared = map(PAGE, MAP_SHARED);
    pthread_mutexattr_t kind;

    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&shared->mutex, &kind);
    for (int i = 0; i < 3; i++)
        CHILD(for (int j = 0; j < 50; j++) {
            pthread_mutex_lock(&shared->mutex);
            long sum = shared->sum;
            sched_yield();
            shared->sum = sum + 1;
            pthread_mutex_unlock(&shared->mutex);
        });
    while (wait(NULL) > 0)
        continue;
    SHOW(shared->sum);
    status_of(CHILD(pthread_mutex_lock(&shared->mutex)), 0);
    SHOW(pthread_mutex_lock(&shared->mutex));

    /* The same word, at another address. */
    pid_t child = CHILD(
        char *moved =
            mremap(shared, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, map(PAGE, MAP_PRIVATE));
        syscall(SYS_futex, moved + ((char *)&shared->word - (char *)shared), FUTEX_WAIT, 0, NULL));

    while (syscall(SYS_futex, &shared->word, FUTEX_WAKE, 1) == 0)
        sched_yield();
    SHOW(status_of(child, 0));
}

static int write_late(void *value)
{
    usleep(2000);
    *(volatile int *)value = 1;
    return 4;
}

static void spawning(void)
{
    static char stack[16 * PAGE] __attribute__((aligned(16)));
    char *const words[] = {(char *)"spawned", (char *)"after", (char *)"words", NULL};
    int value = 0;
    pid_t child =
        clone(write_late, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, &value);

    SHOW(value);
    SHOW(status_of(child, 0));
    SHOW(posix_spawn(&child, SELF, NULL, NULL, words, words + 3) ? -2 : status_of(child, 0));
    SHOW(posix_spawn(&child, "/no/such/program", NULL, NULL, words, NULL));
}

static void failing_to_exec(void)
{
    static char huge[200000];
    char *const none[] = {NULL}, *const *volatile bad = (char **)8;

    memset(huge, 'x', sizeof(huge) - 1);
    SHOW(execl("/no/such/program", "name", NULL));
    SHOW(execl("", "name", NULL));
    SHOW(execl(SELF, "name", huge, NULL));
    SHOW(execve(SELF, bad, none));
    SHOW(execve(SELF, (char *const[]){(char *)8, NULL}, none));
    SHOW(execve((char *)bad, (char *const[]){huge + sizeof(huge) - 2, NULL}, none));
}

static void what_exec_keeps(void)
{
    sigset_t set;
    timer_t timer;

    SHOW(dup2(1, 20) + dup3(1, 21, O_CLOEXEC));
    listen_for(SIGUSR1, 0);
    signal(SIGUSR2, SIG_IGN);
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    raise(SIGTERM);
    alarm(1000);
    umask(027);
    SHOW(timer_create(CLOCK_MONOTONIC, NULL, &timer));
    SHOW(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 200}));
    become("kept");
}

static void show_what_was_kept(void)
{
    struct itimerspec setting;
    struct rlimit limit;
    sigset_t set;

    SHOW(fcntl(20, F_GETFD));
    SHOW(fcntl(21, F_GETFD));
    SHOW(signal(SIGUSR1, SIG_DFL) == SIG_DFL && signal(SIGUSR2, SIG_DFL) == SIG_IGN);
    SHOW(sigpending(&set) ? -1 : sigismember(&set, SIGTERM));
    SHOW(alarm(0) > 900);
    SHOW(umask(0));
    SHOW(syscall(SYS_timer_gettime, 0, &setting));
    SHOW(getrlimit(RLIMIT_NOFILE, &limit) ? -1 : (long)(limit.rlim_cur + limit.rlim_max));
}

static void *spin(void *unused)
{
    for (;;)
        sched_yield();
    return unused;
}

static void *exec_soon(void *unused)
{
    usleep(1000);
    SHOW(status_of(CHILD(_exit(gettid() == getpid())), 0));
    become("words");
    return unused;
}

static void exec_from_a_thread(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, spin, NULL);
    pthread_create(&thread, NULL, exec_soon, NULL);
    pause();
}

static void burn(void)
{
    while (clock() < CLOCKS_PER_SEC / 50)
        __asm__ volatile("" : : "r"(guest_integer_work(100000, (uint64_t)heard)));
}

static void childrens_time(void)
{
    struct rusage one, all;

    SHOW(wait4(CHILD(status_of(CHILD(burn()), 0)), NULL, 0, &one) > 0);
    getrusage(RUSAGE_CHILDREN, &all);
    SHOW(one.ru_utime.tv_usec + one.ru_stime.tv_usec + one.ru_utime.tv_sec * 1000000 >= 15000);
    SHOW(all.ru_utime.tv_usec + all.ru_stime.tv_usec + all.ru_utime.tv_sec * 1000000 >= 15000);
}

static int after_exec(char **argv)
{
    int kept = !strcmp(argv[2], "kept");

    setvbuf(stdout, NULL, _IOLBF, 0);
    for (char **word = argv; *word; word++)
        puts(*word);
    for (char **variable = environ; *variable; variable++)
        puts(*variable);
    SHOW(gettid() == getpid());
    if (kept)
        show_what_was_kept();
    return 6;
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(statuses),
        SCENE(waiting),
        SCENE(telling_the_parent),
        SCENE(stopping),
        SCENE(groups),
        SCENE(memory),
        SCENE(shared_futexes),
        SCENE(spawning),
        SCENE(failing_to_exec),
        SCENE(what_exec_keeps),
        SCENE(exec_from_a_thread),
        SCENE(childrens_time),
        SCENE(orphans),
    };

    if (argc > 2 && !strcmp(argv[1], "after"))
        return after_exec(argv);
    return scenes_play(argv[1], scenes, COUNT_OF(scenes) - (argc > 1 ? 0 : 1));
}
