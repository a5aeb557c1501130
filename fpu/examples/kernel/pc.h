/* SPDX-License-Identifier: MIT */
/* The little of a PC that the kernel needs. */
#ifndef PC_H
#define PC_H

#include <stdint.h>

#define KERNEL_CS    8
#define RFLAGS_IF    0x202
#define VECTOR_NM    7
#define VECTOR_TIMER 32

/* What an interrupt leaves on the stack: see boot.S. */
struct frame {
    uint64_t general[15], rip, cs, rflags, rsp, ss;
};

/* The kernel supplies these. A handler returns the frame to go on with. */
_Noreturn void kernel_main(void);
struct frame *on_nm(struct frame *frame);
struct frame *on_timer(struct frame *frame);

/* Enables XSAVE and protection keys where they exist, and starts the timer. Interrupts stay off. */
void pc_init(void);
void pc_acknowledge_timer(void);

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

#endif
