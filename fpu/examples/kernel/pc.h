/* SPDX-License-Identifier: MIT */
/* The little of a PC that the kernel needs. */
#ifndef PC_H
#define PC_H

#include <stdint.h>

#define KERNEL_CS      8
#define RFLAGS_IF      0x202
#define VECTOR_NM      7
#define VECTOR_TIMER   32
#define VECTOR_KICK    48
#define PROCESSORS_MAX 2

/* What an interrupt leaves on the stack: see boot.S. */
struct frame {
    uint64_t r15_to_r8[8], rbp, rdi, rsi, rdx, rcx, rbx, rax, rip, cs, rflags, rsp, ss;
};

/*
 * The kernel supplies these. Each processor calls kernel_main(). A handler returns the frame to go
 * on with, and after_interrupt() then runs on that frame's stack.
 */
_Noreturn void kernel_main(void);
struct frame *on_nm(struct frame *frame);
struct frame *on_timer(struct frame *frame);
struct frame *on_kick(struct frame *frame);
void after_interrupt(void);

/* Enables XSAVE and protection keys on this processor, where they exist. Interrupts stay off. */
void pc_init(void);

/* Starts the timer and, if there is one, the second processor. Returns how many there are. */
unsigned pc_start(void);

/* The number of this processor, from 0. */
unsigned pc_processor(void);
void pc_interrupt(unsigned processor, unsigned vector);
void pc_acknowledge(unsigned vector);

/* To QEMU's debug console. */
void print(const char *text);
void print_count(uint64_t count, const char *then);

/* Ends QEMU with status 1 if `fault` is NULL. Otherwise prints it, and the status is 3. */
_Noreturn void stop(const char *fault);

static inline void interrupts_off(void)
{
    __asm__ volatile("cli" : : : "memory");
}

static inline void interrupts_on(void)
{
    __asm__ volatile("sti" : : : "memory");
}

static inline void wait_for_interrupt(void)
{
    __asm__ volatile("sti; hlt; cli" : : : "memory");
}

static inline void pause(void)
{
    __asm__ volatile("pause" : : : "memory");
}

#endif
