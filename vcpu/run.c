/* The run loop. Registers travel in kvm_run, so an ordinary exit costs one ioctl. */
#include <inttypes.h>
#include <sys/ioctl.h>

#include "vcpu/gate/patch.h"
#include "vcpu/kvm/ring0.h"
#include "vcpu/library.h"
#include "vcpu/vcpu.h"

/* #DF, #TS, #NP, #SS, #GP, #PF, #AC and #CP push an error code. */
#define VECTORS_WITH_ERROR 0x227d00U

static bool move_gate(struct vcpu *vcpu, struct failure *failure)
{
    bool closed = vcpu->wants_gate || (vcpu->probing && !vcpu->used_fpu && !vcpu->current->pinned);

    if (closed != vcpu->gate_closed && vcpu->gate.kind == GATE_TS &&
        !library_ok(vcpu->gate.set_ts(vcpu, closed), "guard", failure))
        return false;
    vcpu->gate_closed = closed;
    if (closed && vcpu->gate.kind == GATE_PATCH && !vcpu->current->paging->has_closed_view)
        return fail(failure, "the patch gate was closed on a space with no closed view");
    return true;
}

static bool uses_closed_view(const struct vcpu *vcpu)
{
    return vcpu->gate_closed && vcpu->gate.kind == GATE_PATCH;
}

static void put_in_ring3(struct vcpu *vcpu)
{
    const struct context *context = vcpu->current;
    struct kvm_sync_regs *sync = &vcpu->run->s.regs;

    sync->regs = context->regs;
    sync->regs.rflags = (context->regs.rflags & RFLAGS_USER) | RFLAGS_ALWAYS;
    sync->sregs.cs = user_code_segment;
    sync->sregs.ss = user_stack_segment;
    sync->sregs.ds = context->ds;
    sync->sregs.es = context->es;
    sync->sregs.fs = context->fs;
    sync->sregs.gs = context->gs;
    sync->sregs.cr3 = context->paging->root + (uses_closed_view(vcpu) ? CLOSED_VIEW : 0);
    vcpu->run->kvm_dirty_regs = KVM_SYNC_X86_REGS | KVM_SYNC_X86_SREGS;
    if (vcpu->preempted) {
        /* KVM does not show a queued int3, and this context must not inherit one. */
        sync->events = (struct kvm_vcpu_events){.flags = KVM_VCPUEVENT_VALID_SHADOW};
        vcpu->run->kvm_dirty_regs |= KVM_SYNC_X86_EVENTS;
        vcpu->preempted = false;
    }
}

static void take_registers(struct vcpu *vcpu)
{
    struct context *context = vcpu->current;
    const struct kvm_sync_regs *sync = &vcpu->run->s.regs;

    context->regs = sync->regs;
    context->ds = sync->sregs.ds;
    context->es = sync->sregs.es;
    context->fs = sync->sregs.fs;
    context->gs = sync->sregs.gs;
}

/* A signal can land with an exception queued, or on the way into a stub. No switch is safe then. */
static bool is_between_rings(const struct kvm_sync_regs *sync)
{
    return sync->events.exception.injected || sync->events.exception.pending ||
           sync->events.interrupt.injected || sync->regs.rip - RING0_BASE < PAGE;
}

/* With ECX=0 it reads XCR0, which is no use of the FPU, and which the ts gate lets pass. */
static void play_xgetbv(struct vcpu *vcpu)
{
    struct kvm_regs *regs = &vcpu->current->regs;

    regs->rax = (uint32_t)vcpu->vm->host->xcr0;
    regs->rdx = vcpu->vm->host->xcr0 >> 32;
    regs->rip += XGETBV_LENGTH;
}

/* Another vCPU may have changed the page since. A trap is always safe: the open view then decides.
 */
static enum exit_reason reason_in_closed_view(struct vcpu *vcpu, const struct event *event)
{
    struct context *context = vcpu->current;
    bool fetching = event->vector == VECTOR_PF && (event->error & FAULT_FETCH);
    uint8_t byte = 0;

    if (!fetching && event->vector != VECTOR_UD)
        return EXIT_FAULT;

    enum code code =
        paging_code_at(context->paging, fetching ? event->address : context->regs.rip, &byte);

    if (fetching) {
        context->assumed_traps += code == CODE_ASSUMED;
        return code == CODE_ASSUMED ? EXIT_FPU_TRAP : code == CODE_NONE ? EXIT_FAULT : EXIT_SCAN;
    }
    if (byte == XGETBV_BYTE && (uint32_t)context->regs.rcx == 0) {
        play_xgetbv(vcpu);
        return EXIT_SCAN;
    }
    return code != CODE_COPIED || byte == TRAPPING_BYTE || byte == XGETBV_BYTE ? EXIT_FPU_TRAP
                                                                               : EXIT_FAULT;
}

static enum exit_reason reason_for(struct vcpu *vcpu, const struct event *event)
{
    if (uses_closed_view(vcpu))
        return reason_in_closed_view(vcpu, event);
    return event->vector == VECTOR_NM && vcpu->gate_closed ? EXIT_FPU_TRAP : EXIT_FAULT;
}

/* Tells from the stub that halted what happened, and recovers ring 3's registers. */
static bool decode_halt(struct vcpu *vcpu, struct event *event, struct failure *failure)
{
    const struct exception_frame *frame = ring0_frame(vcpu->vm, vcpu->index);
    struct kvm_regs *regs = &vcpu->current->regs;
    uint64_t stub = regs->rip - 1;

    if (stub != RING0_SYSCALL) {
        if (stub - RING0_BASE >= VECTOR_COUNT)
            return fail(failure, "the vCPU halted outside ring 0's stubs, at %#" PRIx64, stub);
        regs->rip = frame->rip;
        regs->rsp = frame->rsp;
        regs->rflags = frame->rflags;
    }
    /* On PVM, `syscall` stays in ring 3, so it faults on the stub's page. */
    if (stub == RING0_SYSCALL || regs->rip == RING0_SYSCALL) {
        regs->rip = regs->rcx;
        regs->rflags = regs->r11;
        event->reason = EXIT_SYSCALL;
        return true;
    }
    event->vector = (unsigned)(stub - RING0_BASE);
    event->error = VECTORS_WITH_ERROR >> event->vector & 1 ? (uint32_t)frame->error : 0;
    event->address = event->vector == VECTOR_PF ? vcpu->run->s.regs.sregs.cr2 : 0;
    event->reason = reason_for(vcpu, event);
    return true;
}

/* Tells the library of the last exit only now, when it is known not to have ended the context. */
static bool prepare_fpu(struct vcpu *vcpu, struct failure *failure)
{
    if (vcpu->exited && !library_ok(vfpu_cpu_exit(&vcpu->fpu), "save", failure))
        return false;
    vcpu->exited = false;
    return library_ok(vfpu_cpu_enter(&vcpu->fpu), "restore", failure);
}

static void set_fault(struct event *event, unsigned vector)
{
    event->reason = EXIT_FAULT;
    event->vector = vector;
    event->error = 0;
    event->address = 0;
}

/* Runs until the context is at a point where it can be left. Sets `*kicked` if a signal came. */
static bool run_to_boundary(struct vcpu *vcpu, struct event *event, bool *kicked,
                            struct failure *failure)
{
    int result;

    while ((result = ioctl(vcpu->fd, KVM_RUN, 0)) && errno == EINTR) {
        *kicked = true;
        vcpu_take_kick(vcpu);
        vcpu_poll(vcpu);
        if (!is_between_rings(&vcpu->run->s.regs)) {
            take_registers(vcpu);
            vcpu->preempted = true;
            event->reason = EXIT_PREEMPT;
            return true;
        }
        /* Only a stub runs now, so the gate can stay as it is. */
        vcpu->current->exits[EXIT_PREEMPT]++;
        vcpu->exited = true;
        if (!prepare_fpu(vcpu, failure))
            return false;
    }
    if (result && errno != EFAULT)
        return fail(failure, "KVM_RUN failed: %m");
    take_registers(vcpu);
    if (result) {
        vcpu->preempted = true;
        set_fault(event, VECTOR_NO_PAGE);
        return true;
    }
    if (vcpu->run->exit_reason == KVM_EXIT_HLT)
        return decode_halt(vcpu, event, failure);
    if (vcpu->run->exit_reason == KVM_EXIT_INTERNAL_ERROR &&
        vcpu->run->internal.suberror == KVM_INTERNAL_ERROR_EMULATION &&
        vcpu->current->regs.rip - RING0_BASE >= PAGE) {
        /* KVM emulates an instruction of ring 3 only to fault it, and could not. */
        vcpu->preempted = true;
        set_fault(event, VECTOR_UD);
        return true;
    }
    return fail(failure, "unexpected KVM exit %u at %#llx", vcpu->run->exit_reason,
                vcpu->current->regs.rip);
}

bool vcpu_run(struct vcpu *vcpu, struct event *event, struct failure *failure)
{
    event->traps = 0;
    for (;;) {
        bool kicked = false;

        if (!prepare_fpu(vcpu, failure) || !move_gate(vcpu, failure))
            return false;

        bool policy_waits = vcpu->wants_gate;

        put_in_ring3(vcpu);
        if (!run_to_boundary(vcpu, event, &kicked, failure))
            return false;
        vcpu->current->exits[event->reason]++;
        if (event->reason != EXIT_FPU_TRAP) {
            vcpu->exited = event->reason != EXIT_SCAN;
            return true;
        }
        event->traps++;
        event->trap_address = vcpu->current->regs.rip;
        event->trap_ns = now_ns();
        vcpu->used_fpu = true;
        if (policy_waits && vcpu->wants_gate &&
            !library_ok(vfpu_cpu_trap(&vcpu->fpu), "restore", failure))
            return false;
        if (kicked) {
            event->reason = EXIT_PREEMPT;
            return true;
        }
    }
}
