/*
 * A guest thread, as a vCPU sees it. Whoever holds a context may read and change it between runs,
 * and does so through these functions: how KVM lays registers out is vcpu/'s own business.
 */
#ifndef VCPU_CONTEXT_H
#define VCPU_CONTEXT_H

#include <vfpu/vfpu.h>

#include "vcpu/kvm/paging.h"

/* Every return from KVM_RUN has one of these reasons. */
enum exit_reason {
    EXIT_FPU_TRAP,
    EXIT_SYSCALL,
    EXIT_PREEMPT, /* a host signal: the deadline, a kick, or a stop from outside */
    EXIT_FAULT,
    EXIT_REASONS,
    /* Only the patch gate needs this one. It is counted apart, and no policy hears of it. */
    EXIT_SCAN = EXIT_REASONS,
};

#define EXIT_REASON_NAMES "fpu_trap", "syscall", "preempt", "fault"

extern const char *const exit_reason_names[EXIT_REASONS];

struct context {
    struct vfpu_context fpu;
    struct kvm_regs regs; /* as ring 3 sees them */
    struct kvm_segment ds, es, fs, gs;
    const struct paging *paging;
    void *area; /* a standard XSAVE image; see vcpu_read_fpu() */
    bool pinned;
    uint64_t exits[EXIT_REASONS + 1];
    uint64_t assumed_traps;
};

/* In the order of Linux's signal frame. */
struct registers {
    uint64_t r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip,
        rflags;
};

struct registers context_registers(const struct context *context);
void context_set_registers(struct context *context, const struct registers *registers);

/* Zeroes every integer register but these two, as for a new program. */
void context_start(struct context *context, uint64_t ip, uint64_t sp);

static inline void context_set_paging(struct context *context, const struct paging *paging)
{
    context->paging = paging;
}

static inline uint64_t context_ip(const struct context *context)
{
    return context->regs.rip;
}

static inline uint64_t context_sp(const struct context *context)
{
    return context->regs.rsp;
}

static inline void context_set_sp(struct context *context, uint64_t sp)
{
    context->regs.rsp = sp;
}

enum base {
    BASE_FS,
    BASE_GS,
};

uint64_t context_base(const struct context *context, enum base which);
void context_set_base(struct context *context, enum base which, uint64_t base);

/* After EXIT_SYSCALL. */

#define CALL_ARGUMENTS 6

uint32_t context_call(const struct context *context, uint64_t arguments[CALL_ARGUMENTS]);

static inline void context_set_result(struct context *context, long result)
{
    context->regs.rax = (uint64_t)result;
}

/* Goes back to the `syscall` instruction. */
void context_repeat_call(struct context *context, uint32_t number);

#endif
