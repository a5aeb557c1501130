/* Registers travel in kvm_run and on ring 0's stack, so neither route needs an ioctl of its own. */
#include "vcpu/route.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>

#include "vcpu/gate/patch.h"
#include "vcpu/kvm/ring0.h"

/* #DF, #TS, #NP, #SS, #GP, #PF, #AC and #CP push an error code. */
#define VECTORS_WITH_ERROR 0x227d00U

#define RFLAGS_RING0 0x2

#define OPCODE_OUTS     0x6e /* for a byte, like the next two; the opcode after each is wider */
#define OPCODE_OUT_PORT 0xe6
#define OPCODE_OUT_DX   0xee

static bool same_segment(const struct kvm_segment *a, const struct kvm_segment *b)
{
    return a->selector == b->selector && a->base == b->base;
}

static bool has_data_segments(const struct kvm_sregs *sregs, const struct context *context)
{
    return same_segment(&sregs->fs, &context->fs) && same_segment(&sregs->gs, &context->gs) &&
           sregs->ds.selector == context->ds.selector && sregs->es.selector == context->es.selector;
}

static void enter_by_ring0(struct vcpu *vcpu, uint64_t cr0, uint64_t cr3)
{
    const struct context *context = vcpu->current;
    struct kvm_regs *regs = &vcpu->run->s.regs.regs;
    struct kvm_sregs *sregs = &vcpu->run->s.regs.sregs;

    vcpu->ring0->resume = (struct resume_frame){
        .ds = context->ds.selector,
        .es = context->es.selector,
        .fs = context->fs.selector,
        .gs = context->gs.selector,
        .fs_base = context->fs.base,
        .gs_base = context->gs.base,
        .rax = regs->rax,
        .rcx = regs->rcx,
        .rdx = regs->rdx,
        .iret = {regs->rip, USER_CS, regs->rflags, regs->rsp, USER_SS},
    };
    regs->rax = cr3 == sregs->cr3 ? 0 : cr3;
    regs->rcx = cr0 == sregs->cr0 ? 0 : cr0;
    regs->rdx = !has_data_segments(sregs, context);
    regs->rsp = ring0_address(vcpu->vm, &vcpu->ring0->resume);
    regs->rip = RING0_BASE + STUB_RESUME;
    regs->rflags = RFLAGS_RING0;
    /* Only a preemption leaves the vCPU in ring 3. CR0 and CR3 stay, so that KVM's MMU does. */
    if (sregs->cs.selector != KERNEL_CS) {
        sregs->cs = kernel_code_segment;
        sregs->ss = kernel_stack_segment;
        vcpu->run->kvm_dirty_regs |= KVM_SYNC_X86_SREGS;
    }
}

static void enter_directly(struct vcpu *vcpu, uint64_t cr0, uint64_t cr3)
{
    const struct context *context = vcpu->current;
    struct kvm_sregs *sregs = &vcpu->run->s.regs.sregs;

    if (sregs->cr0 == cr0 && sregs->cr3 == cr3 && sregs->cs.selector == USER_CS &&
        has_data_segments(sregs, context))
        return;
    sregs->cr0 = cr0;
    sregs->cr3 = cr3;
    sregs->cs = user_code_segment;
    sregs->ss = user_stack_segment;
    sregs->ds = context->ds;
    sregs->es = context->es;
    sregs->fs = context->fs;
    sregs->gs = context->gs;
    vcpu->run->kvm_dirty_regs |= KVM_SYNC_X86_SREGS;
}

void route_enter(struct vcpu *vcpu, struct entry entry)
{
    struct kvm_sync_regs *sync = &vcpu->run->s.regs;
    uint64_t cr0 = (sync->sregs.cr0 & ~CR0_TS) | (entry.ts ? CR0_TS : 0);
    uint64_t cr3 = vcpu->current->paging->root + (entry.closed_view ? CLOSED_VIEW : 0);

    sync->regs = vcpu->current->regs;
    sync->regs.rflags = (sync->regs.rflags & RFLAGS_USER) | RFLAGS_ALWAYS;
    vcpu->run->kvm_dirty_regs = KVM_SYNC_X86_REGS;
    if (vcpu->stale_events) {
        sync->events = (struct kvm_vcpu_events){.flags = KVM_VCPUEVENT_VALID_SHADOW};
        vcpu->run->kvm_dirty_regs |= KVM_SYNC_X86_EVENTS;
        vcpu->stale_events = false;
    }
    if (vcpu->vm->host->route == ROUTE_RING0) {
        enter_by_ring0(vcpu, cr0, cr3);
    } else {
        ring0_open_ports(vcpu->vm, vcpu->index, entry.closed_view ? PORTS_ALL : PORTS_CALL);
        enter_directly(vcpu, cr0, cr3);
    }
}

/* Then the context has not run, and still has its registers. */
static bool is_resuming(const struct kvm_sync_regs *sync)
{
    return sync->sregs.cs.selector == KERNEL_CS &&
           sync->regs.rip - (RING0_BASE + STUB_RESUME) < PAGE - STUB_RESUME;
}

bool route_is_midway(const struct vcpu *vcpu)
{
    const struct kvm_sync_regs *sync = &vcpu->run->s.regs;
    const struct kvm_vcpu_events *events = &sync->events;

    if (is_resuming(sync))
        return false;
    if (sync->sregs.cs.selector != USER_CS || sync->regs.rip - RING0_BASE < STUBS_SIZE ||
        events->exception.injected || events->exception.pending || events->interrupt.injected)
        return true;
    /*
     * KVM's events leave out a queued int3 or `int $4`, though RIP may be past it. That it would
     * take no interrupt is the only sign.
     */
    return vcpu->vm->host->tells_readiness && !vcpu->run->ready_for_interrupt_injection &&
           !events->interrupt.shadow;
}

static void take_registers(struct context *context, const struct kvm_sync_regs *sync)
{
    context->regs = sync->regs;
    context->ds = sync->sregs.ds;
    context->es = sync->sregs.es;
    context->fs = sync->sregs.fs;
    context->gs = sync->sregs.gs;
}

static bool left_by_call(struct kvm_regs *regs, struct event *event)
{
    regs->rip = regs->rcx;
    regs->rflags = regs->r11;
    event->reason = EXIT_SYSCALL;
    return true;
}

static bool left_by_fault(struct event *event, unsigned vector)
{
    event->reason = EXIT_FAULT;
    event->vector = vector;
    event->error = 0;
    event->address = 0;
    return true;
}

/* The address of the `hlt` tells what happened. */
static bool left_by_halt(struct vcpu *vcpu, struct event *event, struct failure *failure)
{
    const struct iret_frame *frame = &vcpu->ring0->frame;
    struct kvm_regs *regs = &vcpu->current->regs;
    uint64_t stub = regs->rip - 1 - RING0_BASE;

    if (stub == STUB_CALL)
        return left_by_call(regs, event);
    /* A frame from ring 0 lies below the stack pointer of the time, and not at the stack's top. */
    if (stub >= VECTOR_COUNT || regs->rsp < ring0_address(vcpu->vm, &vcpu->ring0->error))
        return fail(failure, "ring 0 failed, and halted at %#llx", regs->rip - 1);
    regs->rip = frame->rip;
    regs->rsp = frame->rsp;
    regs->rflags = frame->rflags;
    left_by_fault(event, (unsigned)stub);
    if (VECTORS_WITH_ERROR >> stub & 1)
        event->error = (uint32_t)vcpu->ring0->error;
    if (stub == VECTOR_PF)
        event->address = vcpu->run->s.regs.sregs.cr2;
    return true;
}

/* KVM finishes an `in` at the next KVM_RUN. Let that be now, with no memory for `ins` to write. */
static bool abandon_input(struct vcpu *vcpu, struct failure *failure)
{
    vcpu->run->s.regs.sregs.cr3 = vcpu->vm->empty_root;
    vcpu->run->kvm_dirty_regs = KVM_SYNC_X86_SREGS;
    vcpu_mark_kick(vcpu);
    return (ioctl(vcpu->fd, KVM_RUN, 0) && errno == EINTR) ||
           fail(failure, "KVM did not give up a guest's `in` instruction");
}

/* Takes back an output that KVM has emulated. A needless prefix is not counted in. */
static void undo_output(struct vcpu *vcpu, struct entry entry)
{
    struct kvm_regs *regs = &vcpu->current->regs;
    const uint64_t size = vcpu->run->io.size, wide = size > 1, prefix = size == 2;
    const int64_t step = regs->rflags & RFLAGS_DIRECTION ? -(int64_t)size : (int64_t)size;
    const uint8_t code[] = {paging_peek(vcpu->current->paging, entry.closed_view, regs->rip - 2),
                            paging_peek(vcpu->current->paging, entry.closed_view, regs->rip - 1)};

    if (code[0] == OPCODE_OUT_PORT + wide && code[1] == vcpu->run->io.port) {
        regs->rip -= 2 + prefix;
    } else if (code[1] == OPCODE_OUT_DX + wide || code[1] == OPCODE_OUTS + wide) {
        regs->rip -= 1 + prefix;
        regs->rsi -= code[1] == OPCODE_OUTS + wide ? (uint64_t)step : 0;
    } else {
        /* RIP stays on `rep outs`. */
        regs->rsi -= (uint64_t)step;
        regs->rcx++;
    }
}

static bool left_by_port(struct vcpu *vcpu, struct entry entry, struct event *event,
                         struct failure *failure)
{
    struct kvm_regs *regs = &vcpu->current->regs;

    if (regs->rip - RING0_BASE < STUBS_SIZE)
        return left_by_call(regs, event);
    if (vcpu->run->io.direction == KVM_EXIT_IO_OUT && entry.closed_view &&
        patch_site_at(vcpu->current->paging, regs->rip - 1) == OUTPUT_BYTE) {
        regs->rip--;
        return left_by_fault(event, VECTOR_UD);
    }
    /* The guest's own use of a port, which no Linux program may make. */
    vcpu->stale_events = true;
    left_by_fault(event, VECTOR_GP);
    if (vcpu->run->io.direction == KVM_EXIT_IO_IN)
        return abandon_input(vcpu, failure);
    if (vcpu->vm->host->steps_past_out)
        undo_output(vcpu, entry);
    return true;
}

bool route_leave(struct vcpu *vcpu, struct entry entry, int error, struct event *event,
                 struct failure *failure)
{
    const struct kvm_run *run = vcpu->run;

    if (error && error != EINTR && error != EFAULT)
        return fail(failure, "KVM_RUN failed: %s", strerror(error));
    ring0_note_root(vcpu->ring0, run->s.regs.sregs.cr3);
    if (!is_resuming(&run->s.regs))
        take_registers(vcpu->current, &run->s.regs);
    if (error) {
        vcpu->stale_events = true;
        event->reason = EXIT_PREEMPT;
        return error == EINTR || left_by_fault(event, VECTOR_NO_PAGE);
    }
    switch (run->exit_reason) {
    case KVM_EXIT_HLT:
        return left_by_halt(vcpu, event, failure);
    case KVM_EXIT_IO:
        return left_by_port(vcpu, entry, event, failure);
    case KVM_EXIT_INTERNAL_ERROR:
        /* KVM emulates an instruction of ring 3 only to fault it, and could not. */
        vcpu->stale_events = true;
        if (run->internal.suberror == KVM_INTERNAL_ERROR_EMULATION &&
            run->s.regs.sregs.cs.selector == USER_CS)
            return left_by_fault(event, VECTOR_UD);
        break;
    default:
        break;
    }
    return fail(failure, "unexpected KVM exit %u at %#llx", run->exit_reason, run->s.regs.regs.rip);
}
