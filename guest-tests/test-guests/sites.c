/* Each slice uses the FPU once: 300 in often(), 100 in seldom(), and 150 all over everywhere(). */
#include <sys/syscall.h>

#define YIELD_AND_USE "mov %0, %%eax; syscall; movd %%eax, %%xmm0;"
#define OPERANDS      : : "i"(SYS_sched_yield) : "rax", "rcx", "r11", "xmm0"

__attribute__((noinline)) static void often(void)
{
    for (int i = 0; i < 150; i++)
        __asm__ volatile(YIELD_AND_USE YIELD_AND_USE OPERANDS);
}

__attribute__((noinline)) static void seldom(void)
{
#pragma GCC unroll 1 /* the tests look for one site */
    for (int i = 0; i < 100; i++)
        __asm__ volatile(YIELD_AND_USE OPERANDS);
}

__attribute__((noinline)) static void everywhere(void)
{
    __asm__ volatile(".rept 150;" YIELD_AND_USE ".endr" OPERANDS);
}

int main(int argc, char **argv)
{
    (void)argv;
    seldom();
    often();
    if (argc > 1)
        everywhere();
    return 0;
}
