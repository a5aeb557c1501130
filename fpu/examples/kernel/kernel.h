/* SPDX-License-Identifier: MIT */
/* What the kernel offers its tasks. They run in ring 0, so a system call is a function call. */
#ifndef KERNEL_H
#define KERNEL_H

#include <vfpu/borrow.h>
#include <vfpu/native.h>

#include "pc.h"

#define AREA_SIZE  16384
#define STACK_SIZE 4096

struct task {
    struct vfpu_context fpu;
    _Alignas(64) uint8_t area[AREA_SIZE];
    /* Together these take 3,200 bytes, which is too much for the stack. */
    struct vfpu_borrow borrow;
    _Alignas(64) uint8_t borrow_area[VFPU_BORROW_AREA_SIZE];
    _Alignas(16) uint8_t stack[STACK_SIZE];
    struct frame *frame;
    enum {
        FREE,
        NEW,
        RUNNABLE,
        RUNNING,
        EXITING,
    } state;
    volatile uint64_t rounds, injections;
};

typedef void program(struct task *self, uint64_t argument);

#define PROGRAMS 6
extern program *const programs[PROGRAMS];

extern struct vfpu_native_config config;

/* The child starts in `start`, with its parent's FPU state. False if there is no room for one. */
bool sys_fork(struct task *self, program *start, uint64_t argument);
/* Only the FPU's part of it: the caller goes on, as a new program would start. */
void sys_exec(struct task *self);
_Noreturn void sys_exit(struct task *self);

/* What a system call that copies memory with interrupts on would do, before and after. */
void sys_borrow(struct task *self);
void sys_give_back(struct task *self);

/* For a task that stands for a hypervisor's guest. */
void sys_set_ts(struct task *self);
void sys_set_xcr0(struct task *self, uint64_t xcr0);

#endif
