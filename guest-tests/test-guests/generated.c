/* generated SCENE [FILE]: runs FPU code that no scan of the file could have seen. */
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "guest-tests/lib/scenes.h"

#define ALL (PROT_READ | PROT_WRITE | PROT_EXEC)

/* Adds 1 to XMM7 in each of 50 slices, and returns it. */
static const uint8_t code[] = {
    0x66, 0x0f, 0xef, 0xff,       /* pxor %xmm7, %xmm7 */
    0xba, 0x32, 0x00, 0x00, 0x00, /* mov $50, %edx */
    0x66, 0x0f, 0x76, 0xf6,       /* 1: pcmpeqd %xmm6, %xmm6 */
    0x66, 0x0f, 0xfb, 0xfe,       /* psubq %xmm6, %xmm7 */
    0xb8, 0x18, 0x00, 0x00, 0x00, /* mov $SYS_sched_yield, %eax */
    0x0f, 0x05,                   /* syscall */
    0xff, 0xca,                   /* dec %edx */
    0x75, 0xed,                   /* jnz 1b */
    0x66, 0x48, 0x0f, 0x7e, 0xf8, /* movq %xmm7, %rax */
    0xc3,                         /* ret */
};

/* A page of the program's own code. */
void spare_page(void);
__asm__(".text; .balign 4096; spare_page: .fill 4096, 1, 0x90");

__attribute__((noinline)) static void *fill(void *page)
{
    return memcpy(page, code, sizeof(code));
}

static void call(void *page)
{
    SHOW(((long (*)(void))page)());
}

static void mapped(void)
{
    call(fill(mmap(NULL, PAGE, ALL, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)));
}

static void made_executable(void)
{
    void *page = fill(mmap(NULL, PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

    SHOW(mprotect(page, PAGE, PROT_READ | PROT_EXEC));
    call(page);
}

static void made_writable(void)
{
    void *volatile page = (void *)spare_page;

    SHOW(mprotect(page, PAGE, ALL));
    call(fill(page));
}

__attribute__((aligned(64))) static long answer(void)
{
    return 42;
}

/* As a compiler does that keeps no page both writable and executable. */
static void mapped_twice(void)
{
    void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    memset(page, 0xc3, PAGE);
    SHOW(mprotect(page, PAGE, PROT_READ | PROT_EXEC));
    ((void (*)(void))page)();
    if (fork() == 0) {
        mprotect(page, PAGE, PROT_WRITE);
        fill(page);
        _exit(0);
    }
    wait(NULL);
    call(page);
}

static const char *file;
extern const Elf64_Ehdr __ehdr_start;

/* Runs a function in a copy of this program, and then other code that it writes over that one. */
static void written_to_its_file(void)
{
    size_t at = (size_t)((char *)answer - (const char *)&__ehdr_start),
           size = (size_t)lseek(open("/proc/self/exe", O_RDONLY), 0, SEEK_END);
    int fd = open(file, O_RDWR | O_CREAT | O_TRUNC, 0700);

    SHOW(write(fd, mmap(NULL, size, PROT_READ, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0),
               size) > 0);

    char *copy = mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

    call(copy + at);
    SHOW(pwrite(fd, code, sizeof(code), (off_t)at));
    call(copy + at);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {SCENE(mapped), SCENE(made_executable),
                                          SCENE(made_writable), SCENE(mapped_twice),
                                          SCENE(written_to_its_file)};

    file = argc > 2 ? argv[2] : NULL;
    return scenes_play(argv[1], scenes, COUNT_OF(scenes));
}
