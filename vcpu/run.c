/* The run loop. A system call costs one ioctl, and a trap is settled here. */
#include <sys/ioctl.h>

#include "vcpu/gate/patch.h"
#include "vcpu/library.h"
#include "vcpu/route.h"

/* Tells the library of the last exit only now, when it is known not to have ended the context. */
static bool prepare_fpu(struct vcpu *vcpu, struct failure *failure)
{
    if (vcpu->exited && !library_ok(vfpu_cpu_exit(&vcpu->fpu), "save", failure))
        return false;
    vcpu->exited = false;
    return library_ok(vfpu_cpu_enter(&vcpu->fpu), "restore", failure);
}

static struct entry entry_for(const struct gate *gate, bool closed)
{
    return (struct entry){.ts = closed && gate->kind == GATE_TS,
                          .closed_view = closed && gate->patches != PATCHES_NONE};
}

/* With ECX=0 it reads XCR0, which is no use of the FPU, and which the ts gate lets pass. */
static void play_xgetbv(struct vcpu *vcpu)
{
    struct kvm_regs *regs = &vcpu->current->regs;

    regs->rax = (uint32_t)vcpu->vm->host->xcr0;
    regs->rdx = vcpu->vm->host->xcr0 >> 32;
    regs->rip += XGETBV_LENGTH;
}

/* Another vCPU may have changed the page since. A trap is always safe: the open view decides. */
static enum exit_reason reason_in_closed_view(struct vcpu *vcpu, const struct event *event)
{
    struct context *context = vcpu->current;
    const uint8_t *copy;

    if (event->vector == VECTOR_PF && (event->error & FAULT_FETCH)) {
        enum code code = paging_code_at(context->paging, event->address, &copy);

        context->assumed_traps += code == CODE_ASSUMED;
        return code == CODE_ASSUMED ? EXIT_FPU_TRAP : code == CODE_NONE ? EXIT_FAULT : EXIT_SCAN;
    }
    /* The owner's PKRU may be all that forbade the access. */
    if (event->vector == VECTOR_PF && (event->error & FAULT_PRESENT))
        return vcpu->vm->host->state & VFPU_FEATURE_PKRU ? EXIT_FPU_TRAP : EXIT_FAULT;
    if (event->vector != VECTOR_UD)
        return EXIT_FAULT;

    uint8_t site = patch_site_at(context->paging, context->regs.rip);
    enum code code = paging_code_at(context->paging, context->regs.rip, &copy);

    if (site == XGETBV_BYTE && (uint32_t)context->regs.rcx == 0) {
        play_xgetbv(vcpu);
        return EXIT_SCAN;
    }
    return site || code == CODE_UNEXAMINED || code == CODE_ASSUMED ? EXIT_FPU_TRAP : EXIT_FAULT;
}

/* Tells the gate's own faults from the guest's. */
static enum exit_reason reason_for(struct vcpu *vcpu, struct entry entry, const struct event *event)
{
    if (event->reason != EXIT_FAULT)
        return event->reason;
    if (entry.ts && event->vector == VECTOR_NM)
        return EXIT_FPU_TRAP;
    return entry.closed_view ? reason_in_closed_view(vcpu, event) : EXIT_FAULT;
}

static void count_exit(struct vcpu *vcpu, enum exit_reason reason)
{
    vcpu->current->exits[reason]++;
    times_name_exit(&vcpu->times, reason);
}

/* Runs until the context is at a point where it can be left. Sets `*kicked` if a signal came. */
static bool run_once(struct vcpu *vcpu, struct entry entry, struct event *event, bool *kicked,
                     struct failure *failure)
{
    route_enter(vcpu, entry);
    for (;;) {
        times_end_exit(&vcpu->times);

        int error = ioctl(vcpu->fd, KVM_RUN, 0) ? errno : 0;

        times_begin_exit(&vcpu->times);
        if (error == EINTR) {
            *kicked = true;
            vcpu_take_kick(vcpu);
            vcpu_poll(vcpu);
        }
        if (error != EINTR || !route_is_midway(vcpu))
            return route_leave(vcpu, entry, error, event, failure);
        /* Only a stub runs now, so the gate can stay as it is. */
        count_exit(vcpu, EXIT_PREEMPT);
        vcpu->exited = true;
        if (!prepare_fpu(vcpu, failure))
            return false;
    }
}

/* `closers` are those of the entry. The policy may have closed the gate since, in vcpu_poll(). */
static bool settle_trap(struct vcpu *vcpu, unsigned closers, struct event *event,
                        struct failure *failure)
{
    event->traps++;
    event->trap_address = vcpu->current->regs.rip;
    event->trap_ns = now_ns();
    vcpu->closers &= ~(unsigned)CLOSED_BY_WATCH;
    return !(closers & vcpu->closers) || library_ok(vfpu_cpu_trap(&vcpu->fpu), "restore", failure);
}

bool vcpu_run(struct vcpu *vcpu, struct event *event, struct failure *failure)
{
    event->traps = 0;
    for (bool kicked = false; !kicked;) {
        if (!prepare_fpu(vcpu, failure))
            return false;

        unsigned closers = vcpu->closers;
        struct entry entry = entry_for(&vcpu->gate, closers);

        if (entry.closed_view && !vcpu->current->paging->has_closed_view)
            return fail(failure, "the gate was closed on a space with no closed view");
        if (!run_once(vcpu, entry, event, &kicked, failure))
            return false;
        event->reason = reason_for(vcpu, entry, event);
        count_exit(vcpu, event->reason);
        switch (event->reason) {
        case EXIT_FPU_TRAP:
            if (!settle_trap(vcpu, closers, event, failure))
                return false;
            break;
        case EXIT_SCAN: /* no policy hears of it */
            return true;
        case EXIT_SYSCALL:
        case EXIT_PREEMPT:
        case EXIT_FAULT:
            vcpu->exited = true;
            return true;
        }
    }
    /* A signal came on the way to a trap, and was counted then. */
    event->reason = EXIT_PREEMPT;
    return true;
}
