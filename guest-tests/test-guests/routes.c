/*
 * routes SCENE: what must look the same by either route out of the guest. A scene yields first, so
 * that beside an FPU user its instructions meet a closed gate. It prints where each fault struck.
 */
#include <asm/prctl.h>
#include <setjmp.h>

#include "guest-tests/lib/handle.h"
#include "guest-tests/lib/scenes.h"

enum {
    BREAKPOINTS = 1000,
    STEPS_MAX = 32,
    TRAP_FLAG = 0x100,
    CALL_PORT = 0xb7, /* the one that the monitor's own `out` uses */
};

static sigjmp_buf escape;
static unsigned char buffer[8] = "buffer!";
static const char *volatile start;

static void on_fault(int number, siginfo_t *info, void *context)
{
    const greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;

    printf("signal %d code %d trap %lld at %+lld, rax %llx rcx %llx rsi %+lld rdi %+lld, %s\n",
           number, info->si_code, regs[REG_TRAPNO], regs[REG_RIP] - (greg_t)start, regs[REG_RAX],
           regs[REG_RCX], regs[REG_RSI] - (greg_t)buffer, regs[REG_RDI] - (greg_t)buffer, buffer);
    siglongjmp(escape, 1);
}

#define YIELD "mov $24, %%eax; syscall;"

#define TRY(port, instruction)                                                            \
    do {                                                                                  \
        printf("%s, %#x: ", instruction, port);                                           \
        if (!sigsetjmp(escape, 1))                                                        \
            __asm__ volatile("lea 1f(%%rip), %%rax; mov %%rax, %0;" YIELD YIELD           \
                             "mov $0x1234, %%eax; mov $3, %%ecx; 1: " instruction "; ud2" \
                             : "=m"(start)                                                \
                             : "d"(port), "S"(buffer), "D"(buffer)                        \
                             : "rax", "rcx", "r11", "memory");                            \
    } while (0)

static void try_port(int port)
{
    TRY(port, "out %%al, (%%dx)");
    TRY(port, "out %%ax, (%%dx)");
    TRY(port, "out %%eax, (%%dx)");
    TRY(port, "in (%%dx), %%al");
    TRY(port, "in (%%dx), %%eax");
    TRY(port, "outsb");
    TRY(port, "outsw");
    TRY(port, "rep outsl");
    TRY(port, "insb");
    TRY(port, "rep insw");
}

static void ports(void)
{
    handle(SIGSEGV, on_fault, 0);
    handle(SIGILL, on_fault, 0);
    try_port(0x80);
    try_port(CALL_PORT);
    TRY(0, "out %%al, $0xb7");
    TRY(0, "out %%al, $0xee");
    TRY(0, "out %%ax, $0x80");
    TRY(0, "in $0xb7, %%al");
}

/* The bytes that the patch gate puts in are the guest's own here. */
static void invalid_bytes(void)
{
    handle(SIGILL, on_fault, 0);
    TRY(0, ".byte 0x06");
    TRY(0, ".byte 0x07");
}

static long steps[STEPS_MAX];
static volatile unsigned count;

static void on_step(int number, siginfo_t *info, void *context)
{
    greg_t *regs = ((ucontext_t *)context)->uc_mcontext.gregs;

    (void)number, (void)info;
    steps[count++] = regs[REG_RIP] - (greg_t)start;
    if (count == STEPS_MAX || *(const char *)regs[REG_RIP] == (char)0xf8 /* clc */)
        regs[REG_EFL] &= ~TRAP_FLAG;
    guest_yield();
}

#define STEP(instructions)                                                                    \
    do {                                                                                      \
        long sum;                                                                             \
                                                                                              \
        count = 0;                                                                            \
        __asm__ volatile("lea 1f(%%rip), %%rax; mov %%rax, %0; movq %2, %%xmm0;" YIELD YIELD  \
                         "sub $128, %%rsp; pushf; orl $0x100, (%%rsp); popf; 1:" instructions \
                         "; clc; add $128, %%rsp; movq %%xmm0, %1"                            \
                         : "=m"(start), "=b"(sum)                                             \
                         : "d"(21L)                                                           \
                         : "rax", "rcx", "r11", "xmm0", "memory");                            \
        printf("%s = %ld:", instructions, sum);                                               \
        for (unsigned i = 0; i < count; i++)                                                  \
            printf(" %ld", steps[i]);                                                         \
        putchar('\n');                                                                        \
    } while (0)

static void single_steps(void)
{
    handle(SIGTRAP, on_step, 0);
    STEP("paddq %%xmm0, %%xmm0; nop");
    STEP("nop; paddq %%xmm0, %%xmm0; fwait; nop");
    STEP("mov $0xee, %%al; nop");
}

static void on_breakpoint(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    count++;
}

static void breakpoints(void)
{
    handle(SIGTRAP, on_breakpoint, 0);
    handle(SIGSEGV, on_breakpoint, 0);
    for (int i = 0; i < BREAKPOINTS; i++)
        __asm__ volatile("int3; int $4" ::: "memory");
    SHOW(count);
}

static void segments(void)
{
    static const long mark = 0x5e6;
    unsigned short selectors[2];
    long seen = 0, wrong = 0;

    guest_syscall(SYS_arch_prctl, ARCH_SET_GS, (long)&mark, 0, 0);
    __asm__ volatile("mov %%ss, %%eax; mov %%eax, %%es" ::: "rax");
    for (int i = 0; i < 20; i++) {
        guest_yield();
        __asm__ volatile("mov %%gs:0, %0; mov %%es, %1; mov %%ds, %2"
                         : "=r"(seen), "=m"(selectors[0]), "=m"(selectors[1]));
        wrong += seen != mark || selectors[0] != 0x2b || selectors[1] != 0;
    }
    SHOW(wrong);
}

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        SCENE(ports),       SCENE(invalid_bytes), SCENE(single_steps),
        SCENE(breakpoints), SCENE(segments),
    };

    (void)argc;
    return scenes_play(argv[1], scenes, COUNT_OF(scenes));
}
