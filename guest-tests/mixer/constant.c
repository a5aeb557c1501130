/* Runs code that it keeps in .rodata, which lld and mold put on the same page of the file as .text.
 */
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

#define PAGE 4096UL

int main(void)
{
    static const _Alignas(4) uint8_t store_mxcsr[] = {0x0f, 0xae, 0x1f, 0xc3};
    const uint32_t round_up = 0x5f80;
    uint32_t seen = 0;

    if (mprotect((void *)((uintptr_t)store_mxcsr & -PAGE), PAGE, PROT_READ | PROT_EXEC))
        return 1;
    __asm__ volatile("ldmxcsr %0" : : "m"(round_up));
    sched_yield();
    ((void (*)(uint32_t *))(uintptr_t)store_mxcsr)(&seen);
    printf("%x\n", seen);
}
