/* Mappings that would cost the monitor more than they seem to. Standard input is a file. */
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "guest-tests/lib/scenes.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static void moving_a_reservation(void)
{
    const size_t size = 1L << 30;
    char *start = mmap(NULL, 2 * size, PROT_NONE, ANONYMOUS, -1, 0);

    SHOW(start != MAP_FAILED);
    mremap(start, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start + size);
}

static void writing_a_shared_file(void)
{
    SHOW(mprotect(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, 0, 0), PAGE, PROT_READ | PROT_WRITE));
}

static void mapping_a_file_often(void)
{
    long count = 0;

    while (mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, 0, 0) != MAP_FAILED)
        count++;
    SHOW(count);
}

static void losing_a_right(void)
{
    char *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE, 0, 0);

    *(volatile char *)page = 1;
    SHOW(mprotect(page, PAGE, PROT_READ));
    *(volatile char *)page = 2;
}

static void *wander(void *arg)
{
    volatile double value = 1;

    for (unsigned turn = 0; value > 0; turn++) {
        value *= 1.0001;
        if (turn % 3)
            sched_yield();
        else
            usleep(1);
    }
    return arg;
}

/* Forks while its threads fetch their FPU state from each other's vCPUs. */
static void forking_in_a_crowd(void)
{
    pthread_t thread;

    for (int i = 0; i < 7; i++)
        pthread_create(&thread, NULL, wander, NULL);
    for (int i = 0; i < 5; i++)
        usleep(1000);
    _exit(syscall(SYS_fork) < 0);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(moving_a_reservation), SCENE(writing_a_shared_file), SCENE(mapping_a_file_often),
        SCENE(losing_a_right),       SCENE(forking_in_a_crowd),
    };

    (void)argc;
    return scenes_play(argv[1], scenes, COUNT_OF(scenes));
}
