/* reuse SCENE: address space and memory that are given back, reserved, or barely touched. */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest-tests/lib/scenes.h"

#define MIB (1L << 20)
#define GIB (1L << 30)
#define RW  (PROT_READ | PROT_WRITE)

static volatile char *map(long size, int rights, int flags)
{
    void *start = mmap(NULL, (size_t)size, rights, flags | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (start == MAP_FAILED)
        guest_exit(GUEST_FAILED, "mmap failed");
    return start;
}

/* So that a test can look at the monitor's memory. */
static void linger(void)
{
    if (getenv("LINGER") && puts("lingering"))
        pause();
}

static void replacing_blocks(void)
{
    volatile char *live[8] = {0};
    long sizes[8] = {0};
    uintptr_t lowest = UINTPTR_MAX, highest = 0;
    uint64_t seed = 1;

    for (int round = 0; round < 1500; round++) {
        uint64_t i = guest_random(&seed) % COUNT_OF(live);

        munmap((void *)live[i], (size_t)sizes[i]);
        sizes[i] = 33 * MIB + (long)(guest_random(&seed) % (67 * MIB));
        live[i] = map(sizes[i], RW, 0);
        lowest = (uintptr_t)live[i] < lowest ? (uintptr_t)live[i] : lowest;
        highest = (uintptr_t)live[i] > highest ? (uintptr_t)live[i] : highest;
    }
    SHOW(highest - lowest < 2 * GIB);
}

static void one_page_of_each_reservation(void)
{
    long sum = 0;

    for (int i = 0; i < 1500; i++) {
        volatile char *arena = map(64 * MIB, PROT_NONE, MAP_NORESERVE);

        if (mprotect((void *)arena, PAGE, RW))
            break;
        sum += ++*arena;
    }
    SHOW(sum);
}

static void a_vast_reservation(void)
{
    volatile char *all = map(256 * GIB, RW, MAP_NORESERVE);
    long sum = 0;

    for (long at = 0; at < 256 * GIB; at += GIB + PAGE)
        sum += ++all[at];
    for (long at = 0; at < 16 * MIB; at += PAGE)
        sum += ++all[7 * GIB / 2 + at] + ++all[9 * GIB / 2 - at];
    SHOW(sum);
    SHOW(getcwd((char *)all + 11 * GIB / 2, PAGE) != NULL);
    if (fork() == 0)
        _exit(all[GIB + PAGE] + all[GIB]);
    SHOW(wait((int *)(all + 13 * GIB / 2)) > 0 ? all[13 * GIB / 2 + 1] : -1);
    SHOW(madvise((void *)all, 256 * GIB, MADV_DONTNEED) ? -1 : all[GIB + PAGE]);
}

static void growing_an_untouched_block(void)
{
    volatile char *block = map(800 * MIB, RW, 0);

    map(PAGE, RW, 0);
    block[0] = block[799 * MIB] = 5;
    block = mremap((void *)block, 800 * MIB, 900 * MIB, MREMAP_MAYMOVE | MREMAP_FIXED,
                   map(900 * MIB, PROT_NONE, 0));
    SHOW(block == MAP_FAILED ? -1 : block[0] + block[799 * MIB] + block[899 * MIB]);
    linger();
}

static void one_byte_of_each_block(void)
{
    long sum = 0;

    for (int i = 0; i < 200; i++)
        sum += ++*map(4 * MIB, RW, 0);
    for (int i = 0; i < 200; i++)
        sum += ++*map(3 * MIB / 4, RW, 0);
    SHOW(sum);
    linger();
}

/* NOLINTNEXTLINE(misc-no-recursion): it is there to use the stack */
static long descend(long depth)
{
    volatile char frame[MIB];

    frame[0] = frame[MIB / 2] = 1;
    return depth ? descend(depth - 1) + frame[0] : 0;
}

static void raising_the_stack_limit(void)
{
    struct rlimit limit;

    getrlimit(RLIMIT_STACK, &limit);
    limit.rlim_cur = 64 * MIB;
    SHOW(setrlimit(RLIMIT_STACK, &limit));
    SHOW(descend(40));
    SHOW(descend(70));
}

/* These three are played only by name. */

static void a_deep_stack(void)
{
    SHOW(descend(40));
}

static void filling_a_reservation(void)
{
    volatile char *all = map(GIB, RW, MAP_NORESERVE);

    for (long at = 0; at < 64 * MIB; at += PAGE)
        all[at] = 1;
}

static void as_many_processes_as_can_be(void)
{
    long count = 1;
    pid_t child;

    while ((child = fork()) > 0)
        count++;
    if (!child)
        _exit(0);
    printf("%ld: %s\n", count, strerror(errno));
    SHOW(wait(NULL) > 0);
    SHOW((child = fork()) ? child > 0 : (_exit(0), 0));
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(replacing_blocks),
        SCENE(one_page_of_each_reservation),
        SCENE(a_vast_reservation),
        SCENE(growing_an_untouched_block),
        SCENE(one_byte_of_each_block),
        SCENE(raising_the_stack_limit),
        SCENE(a_deep_stack),
        SCENE(filling_a_reservation),
        SCENE(as_many_processes_as_can_be),
    };

    return scenes_play(argv[1], scenes, COUNT_OF(scenes) - (argc > 1 ? 0 : 3));
}
