/* details SCENE FOLDER: small points of Linux's behaviour on which programs depend. */
#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "guest-tests/lib/scenes.h"

#define RW             (PROT_READ | PROT_WRITE)
#define POPULATE_WRITE 23

static const char *folder;
static sigjmp_buf way_out;
static siginfo_t fault;

static void leave(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    fault = *info;
    siglongjmp(way_out, 1);
}

/* The byte, or -2 for SIGBUS at its address. */
static long peek(volatile char *address)
{
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = leave, .sa_flags = SA_SIGINFO}, NULL);
    if (sigsetjmp(way_out, 1))
        return fault.si_addr == address && fault.si_code == BUS_ADRERR ? -2 : -3;
    return *address;
}

static int new_file(long size)
{
    int fd = openat(open(folder, O_PATH), "file", O_RDWR | O_CREAT | O_TRUNC, 0600);

    return ftruncate(fd, size) ? -1 : fd;
}

static void past_the_end_of_a_file(void)
{
    int fd = new_file(100);
    char *pages = mmap(NULL, 4 * PAGE, PROT_READ, MAP_PRIVATE, fd, 0);

    SHOW(peek(pages + 200));
    SHOW(peek(pages + 2 * PAGE + 5));
    SHOW(syscall(SYS_getrandom, mmap(NULL, PAGE, RW, MAP_PRIVATE, fd, PAGE), 16, 0));
    SHOW(pwrite(fd, "x", 1, 2 * PAGE + 5));
    SHOW(peek(pages + 2 * PAGE + 5));
    SHOW(ftruncate(fd, PAGE));
    SHOW(peek(pages + 2 * PAGE + 5));
}

static void sharing_a_file(void)
{
    int fd = new_file(2 * PAGE);
    char *shared = mmap(NULL, PAGE, RW, MAP_SHARED, fd, 0),
         *own = mmap(NULL, PAGE, RW, MAP_PRIVATE, fd, 0);
    char bytes[3] = "";

    shared[0] = 'a';
    own[1] = 'b';
    SHOW(pread(fd, bytes, 2, 0) == 2 ? bytes[0] + bytes[1] + own[0] : -1);
    shared = mremap(shared, PAGE, 2 * PAGE, MREMAP_MAYMOVE);
    own = mremap(own, PAGE, 2 * PAGE, MREMAP_MAYMOVE);
    shared[PAGE] = 'c';
    SHOW(shared[0] + own[1] + own[PAGE]);
    SHOW(madvise(own, PAGE, MADV_DONTNEED) ? -1 : own[0] + own[1]);
}

static void bad_pointers_for_random_bytes(void)
{
    SHOW(syscall(SYS_getrandom, 8, 16, 0));
    SHOW(syscall(SYS_getrandom, NULL, 16, 0));
    SHOW(syscall(SYS_getrandom, "constant", 4, 0));
    SHOW(syscall(SYS_getrandom, NULL, 0, 0));
    SHOW(syscall(SYS_getrandom, &fault, 4, 0x100));
}

static void advice(void)
{
    static char variable[2 * PAGE] __attribute__((aligned(PAGE))) = "first";
    char *pages = mmap(NULL, 2 * PAGE, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    SHOW(madvise(pages, 2 * PAGE, POPULATE_WRITE));
    SHOW(mlock(pages + 5, 10) || munlock(pages, PAGE));
    variable[0] = 'x';
    SHOW(madvise(variable, PAGE, MADV_DONTNEED) ? -1 : *(volatile char *)variable);
}

static void the_first_threads_stack(void)
{
    pthread_attr_t attributes;
    struct rlimit limit;
    void *start = NULL;
    size_t size = 0;

    SHOW(pthread_getattr_np(pthread_self(), &attributes));
    pthread_attr_getstack(&attributes, &start, &size);
    getrlimit(RLIMIT_STACK, &limit);
    SHOW((uintptr_t)&size - (uintptr_t)start < size && size > (4 << 20) && size <= limit.rlim_cur);
    pthread_attr_destroy(&attributes);
}

static void nothing(int number)
{
    (void)number;
}

static void the_auxiliary_vector(void)
{
    char **end = environ;
    long has_capabilities = 0;
    stack_t stack = {.ss_size = getauxval(AT_MINSIGSTKSZ)};

    while (*end++)
        continue;
    for (const Elf64_auxv_t *pair = (void *)end; pair->a_type; pair++)
        has_capabilities |= pair->a_type == AT_HWCAP && (pair->a_un.a_val & 1 << 26); /* SSE2 */
    SHOW(has_capabilities);
    stack.ss_sp = mmap(NULL, stack.ss_size, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    SHOW(syscall(SYS_sigaltstack, &stack, NULL));
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = nothing, .sa_flags = SA_ONSTACK}, NULL);
    SHOW(raise(SIGUSR1));
}

/* Played only by name. */
static void unsupported_commands(void)
{
    void *page = mmap(NULL, PAGE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    SHOW(madvise(page, PAGE, MADV_REMOVE));
    SHOW(syscall(SYS_clone, CLONE_NEWNS | SIGCHLD, 0, 0, 0, 0));
    SHOW(syscall(SYS_futex, page, 7, 0, 0));
    SHOW(prctl(PR_SET_PDEATHSIG, -1L));
    SHOW(socket(AF_UNIX, SOCK_STREAM, -1) < 0);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(past_the_end_of_a_file),        SCENE(sharing_a_file),
        SCENE(bad_pointers_for_random_bytes), SCENE(advice),
        SCENE(the_first_threads_stack),       SCENE(the_auxiliary_vector),
        SCENE(unsupported_commands),
    };

    folder = argc > 2 ? argv[2] : ".";
    return scenes_play(argv[1], scenes, COUNT_OF(scenes) - (argc > 1 ? 0 : 1));
}
