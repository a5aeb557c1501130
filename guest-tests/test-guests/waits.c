/* waits SCENE: which signals end a wait, and which do not. */
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest-tests/lib/scenes.h"

static sigset_t blocked;
static sem_t taken;

static void block(int number)
{
    sigaddset(&blocked, number);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
}

static void *nap(void *unused)
{
    SHOW(usleep(30000));
    return unused;
}

/* As in system(), which blocks SIGCHLD while other threads go on. */
static void ignored_but_blocked(void)
{
    pthread_t thread;
    sigset_t none;

    pthread_create(&thread, NULL, nap, NULL);
    block(SIGCHLD);
    usleep(5000);
    kill(getpid(), SIGCHLD);
    pthread_join(thread, NULL);
    raise(SIGCHLD);
    sigemptyset(&none);
    SHOW(ppoll(NULL, 0, &(struct timespec){0, 1000}, &none));
}

static void stopped_on_the_way_to_sleep(void)
{
    volatile int *failures =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();

    if (!child) {
        for (;;)
            *failures += usleep(1) != 0;
    }
    for (unsigned i = 0; i < 200; i++) {
        usleep(50 + i % 50);
        kill(child, SIGSTOP);
        waitpid(child, NULL, WUNTRACED);
        kill(child, SIGCONT);
    }
    kill(child, SIGKILL);
    wait(NULL);
    SHOW(*failures);
}

static void *take_one(void *unused)
{
    sigwaitinfo(&blocked, NULL);
    sem_post(&taken);
    pause();
    return unused;
}

static void one_signal_for_each_waiter(void)
{
    pthread_t thread;

    sem_init(&taken, 0, 0);
    block(SIGRTMIN);
    for (int i = 0; i < 4; i++)
        pthread_create(&thread, NULL, take_one, NULL);
    usleep(10000);
    for (int i = 0; i < 4; i++)
        kill(getpid(), SIGRTMIN);
    for (int i = 0; i < 4; i++)
        SHOW(sem_wait(&taken));
}

static int end_the_parent(void *pipe_ends)
{
    int *ends = pipe_ends;
    char byte;

    close(ends[1]);
    kill(getppid(), SIGTERM);
    return (int)read(ends[0], &byte, 1);
}

static void ended_during_vfork(void)
{
    static char stack[16 * PAGE] __attribute__((aligned(16)));
    int ends[2], status = 0;

    SHOW(pipe(ends));
    if (!fork())
        _exit(clone(end_the_parent, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, ends));
    SHOW(wait(&status) > 0 ? status : -1);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(ignored_but_blocked),
        SCENE(stopped_on_the_way_to_sleep),
        SCENE(one_signal_for_each_waiter),
        SCENE(ended_during_vfork),
    };

    (void)argc;
    return scenes_play(argv[1], scenes, COUNT_OF(scenes));
}
