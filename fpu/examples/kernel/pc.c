/* SPDX-License-Identifier: MIT */
#include "pc.h"

#include <cpuid.h>

#define PORT_PIC      0x20
#define PORT_PIC_DATA 0x21
#define PORT_PIT      0x40
#define PORT_PIT_MODE 0x43
#define PORT_CONSOLE  0xe9
#define PORT_EXIT     0xf4
#define PIT_DIVISOR   600 /* about 2 kHz */
#define CR4_OSXSAVE   (1U << 18)
#define CR4_PKE       (1U << 22)

void nm_entry(void);
void timer_entry(void);

static void out(uint16_t port, uint8_t value)
{
    __asm__ volatile("outb %0, %1" : : "a"(value), "Nd"(port));
}

void print(const char *text)
{
    while (*text)
        out(PORT_CONSOLE, (uint8_t)*text++);
}

void print_count(uint64_t count, const char *then)
{
    char digits[21], *at = digits + sizeof(digits);

    *--at = 0;
    do
        *--at = (char)('0' + count % 10);
    while (count /= 10);
    print(at);
    print(then);
}

void stop(const char *fault)
{
    interrupts_off();
    print(fault ? fault : "ok");
    print("\n");
    out(PORT_EXIT, fault != 0);
    for (;;)
        __asm__ volatile("hlt");
}

static void unexpected(void)
{
    stop("an unexpected exception");
}

static void set_cr4(uint64_t bits)
{
    uint64_t cr4;

    __asm__ volatile("mov %%cr4, %0" : "=r"(cr4));
    __asm__ volatile("mov %0, %%cr4" : : "r"(cr4 | bits));
}

static void enable_features(void)
{
    unsigned eax, ebx, ecx, edx;

    if (__get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_XSAVE) {
        set_cr4(CR4_OSXSAVE);
        __cpuid_count(0xd, 0, eax, ebx, ecx, edx);
        __asm__ volatile("xsetbv" : : "a"(eax), "d"(0), "c"(0));
    }
    if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && ecx & bit_PKU)
        set_cr4(CR4_PKE);
}

void pc_init(void)
{
    static uint64_t idt[VECTOR_TIMER + 8][2];
    const struct __attribute__((packed)) {
        uint16_t limit;
        void *base;
    } pointer = {sizeof(idt) - 1, idt};

    enable_features();
    for (unsigned vector = 0; vector < sizeof(idt) / sizeof(idt[0]); vector++) {
        uint64_t entry = (uintptr_t)(vector == VECTOR_NM      ? nm_entry
                                     : vector >= VECTOR_TIMER ? timer_entry
                                                              : unexpected);

        idt[vector][0] =
            (entry & 0xffff) | KERNEL_CS << 16 | UINT64_C(0x8e) << 40 | entry >> 16 << 48;
    }
    __asm__ volatile("lidt %0" : : "m"(pointer) : "memory");

    out(PORT_PIC, 0x11); /* set up: the first vector, the second controller's line, 8086 mode */
    out(PORT_PIC_DATA, VECTOR_TIMER);
    out(PORT_PIC_DATA, 4);
    out(PORT_PIC_DATA, 1);
    out(PORT_PIC_DATA, 0xfe); /* mask all but the timer */
    out(PORT_PIT_MODE, 0x34); /* periodic */
    out(PORT_PIT, PIT_DIVISOR & 0xff);
    out(PORT_PIT, PIT_DIVISOR >> 8);
}

void pc_acknowledge_timer(void)
{
    out(PORT_PIC, 0x20);
}
