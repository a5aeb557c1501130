#include "vcpu/context.h"

#define SYSCALL_LENGTH 2

const char *const exit_reason_names[EXIT_REASONS] = {EXIT_REASON_NAMES};

#define ALL_REGISTERS(from)                                                             \
    {                                                                                   \
        .rax = (from)->rax, .rbx = (from)->rbx, .rcx = (from)->rcx, .rdx = (from)->rdx, \
        .rsi = (from)->rsi, .rdi = (from)->rdi, .rsp = (from)->rsp, .rbp = (from)->rbp, \
        .r8 = (from)->r8, .r9 = (from)->r9, .r10 = (from)->r10, .r11 = (from)->r11,     \
        .r12 = (from)->r12, .r13 = (from)->r13, .r14 = (from)->r14, .r15 = (from)->r15, \
        .rip = (from)->rip, .rflags = (from)->rflags,                                   \
    }

struct registers context_registers(const struct context *context)
{
    return (struct registers)ALL_REGISTERS(&context->regs);
}

void context_set_registers(struct context *context, const struct registers *registers)
{
    context->regs = (struct kvm_regs)ALL_REGISTERS(registers);
}

void context_start(struct context *context, uint64_t ip, uint64_t sp)
{
    const struct kvm_segment null = {.unusable = 1};

    context->regs = (struct kvm_regs){.rip = ip, .rsp = sp, .rflags = RFLAGS_ALWAYS};
    context->ds = context->es = context->fs = context->gs = null;
}

uint64_t context_base(const struct context *context, enum base which)
{
    return which == BASE_FS ? context->fs.base : context->gs.base;
}

void context_set_base(struct context *context, enum base which, uint64_t base)
{
    *(which == BASE_FS ? &context->fs : &context->gs) =
        (struct kvm_segment){.base = base, .unusable = 1};
}

uint32_t context_call(const struct context *context, uint64_t arguments[CALL_ARGUMENTS])
{
    const struct kvm_regs *regs = &context->regs;

    arguments[0] = regs->rdi;
    arguments[1] = regs->rsi;
    arguments[2] = regs->rdx;
    arguments[3] = regs->r10;
    arguments[4] = regs->r8;
    arguments[5] = regs->r9;
    return (uint32_t)regs->rax;
}

void context_repeat_call(struct context *context, uint32_t number)
{
    context->regs.rax = number;
    context->regs.rip -= SYSCALL_LENGTH;
}
