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

#define APIC(offset)     (*(volatile uint32_t *)(0xfee00000UL + (offset)))
#define APIC_ID          APIC(0x20)
#define APIC_EOI         APIC(0xb0)
#define APIC_SPURIOUS    APIC(0xf0)
#define APIC_COMMAND     APIC(0x300)
#define APIC_DESTINATION APIC(0x310)
#define APIC_ENABLED     0x100
#define COMMAND_INIT     0x4500
#define COMMAND_START    0x4600
#define VECTOR_SPURIOUS  63
#define TRAMPOLINE_PAGE  8
#define START_TICKS      400 /* how long the second processor has to appear */

void nm_entry(void), timer_entry(void), kick_entry(void), spurious_entry(void);
extern const uint8_t trampoline[], trampoline_end[];

static volatile unsigned ticks;
static unsigned processors; /* 0 until one of them has decided it */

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

static void (*entry_for(unsigned vector))(void)
{
    if (vector == VECTOR_NM)
        return nm_entry;
    if (vector == VECTOR_TIMER)
        return timer_entry;
    if (vector == VECTOR_KICK)
        return kick_entry;
    return vector > VECTOR_TIMER ? spurious_entry : unexpected;
}

void pc_init(void)
{
    static uint64_t idt[VECTOR_SPURIOUS + 1][2];
    const struct __attribute__((packed)) {
        uint16_t limit;
        void *base;
    } pointer = {sizeof(idt) - 1, idt};

    enable_features();
    for (unsigned vector = 0; vector <= VECTOR_SPURIOUS; vector++) {
        uint64_t entry = (uintptr_t)entry_for(vector);

        idt[vector][0] =
            (entry & 0xffff) | KERNEL_CS << 16 | UINT64_C(0x8e) << 40 | entry >> 16 << 48;
    }
    __asm__ volatile("lidt %0" : : "m"(pointer) : "memory");
    APIC_SPURIOUS = APIC_ENABLED | VECTOR_SPURIOUS;
}

unsigned pc_processor(void)
{
    return APIC_ID >> 24;
}

void pc_interrupt(unsigned processor, unsigned vector)
{
    __asm__ volatile("" : : : "memory"); /* what was written before must be seen there */
    APIC_DESTINATION = processor << 24;
    APIC_COMMAND = vector;
}

/* The timer interrupts the first processor, which passes each tick on. */
void pc_acknowledge(unsigned vector)
{
    if (vector != VECTOR_TIMER || pc_processor() != 0) {
        APIC_EOI = 0;
        return;
    }
    out(PORT_PIC, 0x20);
    ticks++;
    if (__atomic_load_n(&processors, __ATOMIC_RELAXED) > 1)
        pc_interrupt(1, VECTOR_TIMER);
}

static void start_timer(void)
{
    out(PORT_PIC, 0x11); /* set up: the first vector, the second controller's line, 8086 mode */
    out(PORT_PIC_DATA, VECTOR_TIMER);
    out(PORT_PIC_DATA, 4);
    out(PORT_PIC_DATA, 1);
    out(PORT_PIC_DATA, 0xfe); /* mask all but the timer */
    out(PORT_PIT_MODE, 0x34); /* periodic */
    out(PORT_PIT, PIT_DIVISOR & 0xff);
    out(PORT_PIT, PIT_DIVISOR >> 8);
}

static void start_second_processor(void)
{
    volatile uint8_t *page = (uint8_t *)((uintptr_t)TRAMPOLINE_PAGE << 12);

    for (uintptr_t i = 0; i < (uintptr_t)trampoline_end - (uintptr_t)trampoline; i++)
        page[i] = trampoline[i];
    pc_interrupt(1, COMMAND_INIT);
    while (ticks < 20)
        wait_for_interrupt();
    pc_interrupt(1, COMMAND_START | TRAMPOLINE_PAGE);
    while (ticks < START_TICKS && !__atomic_load_n(&processors, __ATOMIC_RELAXED))
        wait_for_interrupt();
}

unsigned pc_start(void)
{
    unsigned self = pc_processor(), undecided = 0;

    if (self == 0) {
        start_timer();
        start_second_processor();
    }
    __atomic_compare_exchange_n(&processors, &undecided, self + 1, 0, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
    while (self >= processors) /* it came too late */
        __asm__ volatile("hlt");
    return processors;
}
