/* Setting up a vCPU and its contexts, and what passes between them and libvfpu. */
#include "vcpu/vcpu.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vcpu/kvm/counters.h"
#include "vcpu/kvm/ring0.h"
#include "vcpu/library.h"

#define AREA_ALIGNMENT 64

static void *new_area(const struct vcpu *vcpu)
{
    void *area = aligned_alloc(AREA_ALIGNMENT, vfpu_kvm_area_size(&vcpu->kvm));

    if (area)
        vfpu_kvm_area_init(&vcpu->kvm, area);
    return area;
}

/*
 * A VM's first KVM_RUN starts a kernel thread. On some kernels, a signal at that moment leaves the
 * VM failing for good. So that run is made now, with no signal let in and no guest entered.
 */
static bool run_first(struct vcpu *vcpu, struct failure *failure)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    vcpu->run->immediate_exit = 1;

    bool ok = ioctl(vcpu->fd, KVM_RUN, 0) == 0 || errno == EINTR ||
              fail(failure, "the VM's first KVM_RUN failed: %m");

    vcpu->run->immediate_exit = 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return ok;
}

bool vcpu_create(struct vcpu *vcpu, struct vm *vm, unsigned index, struct failure *failure)
{
    const unsigned id = vm->next_vcpu_id++;

    *vcpu = (struct vcpu){.vm = vm,
                          .index = index,
                          .ring0 = ring0_cpu(vm, index),
                          .stats_fd = -1,
                          .deadline_ns = NEVER};
    vcpu->fd = ioctl(vm->fd, KVM_CREATE_VCPU, id);
    if (vcpu->fd < 0)
        return fail(failure, "KVM_CREATE_VCPU failed: %m");

    void *run = mmap(NULL, vm->host->run_size, PROT_READ | PROT_WRITE, MAP_SHARED, vcpu->fd, 0);

    if (run == MAP_FAILED)
        return fail(failure, "cannot map a vCPU's kvm_run: %m");
    vcpu->run = run;
    if (!ring0_set_up_vcpu(vm, vcpu->fd, index, &vcpu->run->s.regs.sregs, failure) ||
        !library_ok(vfpu_kvm_init(&vcpu->kvm, vm->fd, vcpu->fd, NULL), "set up", failure) ||
        (id == 0 && !run_first(vcpu, failure)))
        return false;
    vfpu_kvm_backend(&vcpu->moves);
    if (!(vcpu->initial_area = new_area(vcpu)))
        return fail_memory(failure);
    vcpu->run->kvm_valid_regs = KVM_SYNC_X86_REGS | KVM_SYNC_X86_SREGS | KVM_SYNC_X86_EVENTS;
    /* Kernels before 5.14 have no counters, and the report goes without them. */
    vcpu->stats_fd = ioctl(vcpu->fd, KVM_GET_STATS_FD, 0);
    if (vcpu->stats_fd < 0 && errno != EINVAL && errno != ENOTTY)
        return fail(failure, "KVM_GET_STATS_FD failed: %m");
    return true;
}

void vcpu_destroy(struct vcpu *vcpu)
{
    if (!vcpu->vm)
        return;
    free(vcpu->initial_area);
    vfpu_kvm_destroy(&vcpu->kvm);
    if (vcpu->run)
        munmap(vcpu->run, vcpu->vm->host->run_size);
    if (vcpu->stats_fd >= 0)
        close(vcpu->stats_fd);
    if (vcpu->fd >= 0)
        close(vcpu->fd);
    vcpu->vm = NULL;
}

static int save(void *arg, void *area)
{
    struct vcpu *vcpu = arg;
    uint64_t start = times_ticks();
    int error = vcpu->moves.save(&vcpu->kvm, area);

    times_add_move(&vcpu->times, TIMED_SAVE, start);
    return error;
}

static int restore(void *arg, const void *area)
{
    struct vcpu *vcpu = arg;
    uint64_t start = times_ticks();
    int error = vcpu->moves.restore(&vcpu->kvm, area);

    times_add_move(&vcpu->times, TIMED_RESTORE, start);
    return error;
}

static void set_closer(struct vcpu *vcpu, unsigned closer, bool closed)
{
    vcpu->closers = closed ? vcpu->closers | closer : vcpu->closers & ~closer;
}

static int set_gate(void *arg, bool closed)
{
    set_closer(arg, CLOSED_BY_POLICY, closed);
    return 0;
}

static void kick(void *arg)
{
    vcpu_kick(arg);
}

static void relax(void *arg)
{
    (void)arg;
    sched_yield();
}

bool vcpu_set_policy(struct vcpu *vcpu, const struct vfpu_policy *policy, const struct gate *gate,
                     bool watching, struct failure *failure)
{
    const struct vfpu_backend backend = {.save = save,
                                         .restore = restore,
                                         .gate = gate->kind == GATE_NONE ? NULL : set_gate,
                                         .kick = kick,
                                         .relax = relax};

    vcpu->gate = *gate;
    vcpu->watching = watching;
    vcpu->closers = 0;
    vcpu->current = NULL;
    vcpu->exited = false;
    times_reset(&vcpu->times);
    /* An earlier run's values must not outlast it. */
    return library_ok(vcpu->moves.restore(&vcpu->kvm, vcpu->initial_area), "clear", failure) &&
           library_ok(vfpu_cpu_init(&vcpu->fpu, policy, &backend, vcpu), "manage", failure);
}

bool vcpu_create_context(const struct vcpu *vcpu, struct context *context, uint32_t domain)
{
    *context = (struct context){.area = new_area(vcpu)};
    context_start(context, 0, 0);
    vfpu_context_init(&context->fpu, context->area, domain);
    return context->area != NULL;
}

void vcpu_destroy_context(struct context *context)
{
    free(context->area);
    context->area = NULL;
}

bool vcpu_switch(struct vcpu *vcpu, struct context *next, struct failure *failure)
{
    if (next == vcpu->current)
        return true;
    vcpu->current = next;
    vcpu->exited = false;
    set_closer(vcpu, CLOSED_BY_WATCH, vcpu->watching && !(next && next->pinned));
    return library_ok(vfpu_cpu_switch(&vcpu->fpu, next ? &next->fpu : NULL), "switch", failure);
}

bool vcpu_read_fpu(struct vcpu *vcpu, struct failure *failure)
{
    return library_ok(vfpu_context_read(&vcpu->fpu, &vcpu->current->fpu), "read", failure);
}

bool vcpu_write_fpu(struct vcpu *vcpu, struct failure *failure)
{
    return library_ok(vfpu_context_write(&vcpu->fpu, &vcpu->current->fpu), "write", failure);
}

bool vcpu_clone(struct vcpu *vcpu, struct context *child, struct failure *failure)
{
    struct context *parent = vcpu->current;

    child->regs = parent->regs;
    child->ds = parent->ds;
    child->es = parent->es;
    child->fs = parent->fs;
    child->gs = parent->gs;
    child->pinned = parent->pinned;
    return library_ok(
        vfpu_context_clone(&vcpu->fpu, &child->fpu, &parent->fpu, vfpu_kvm_area_size(&vcpu->kvm)),
        "copy", failure);
}

bool vcpu_reset_fpu(struct vcpu *vcpu, uint32_t domain, struct failure *failure)
{
    struct context *context = vcpu->current;
    int error = vfpu_context_reset(&vcpu->fpu, &context->fpu, vcpu->initial_area,
                                   vfpu_kvm_area_size(&vcpu->kvm), domain);

    if (context->pinned)
        vcpu_pin(vcpu, context);
    /* Then only the load failed. The save area has the new state, and the next entry loads that. */
    return error == VFPU_ESYSTEM || library_ok(error, "reset", failure);
}

bool vcpu_end(struct vcpu *vcpu, struct failure *failure)
{
    struct context *context = vcpu->current;

    vcpu->current = NULL;
    return library_ok(vfpu_context_end(&vcpu->fpu, &context->fpu), "drop", failure);
}

void vcpu_pin(struct vcpu *vcpu, struct context *context)
{
    context->pinned = true;
    if (context == vcpu->current)
        set_closer(vcpu, CLOSED_BY_WATCH, false);
    vfpu_context_pin(&vcpu->fpu, &context->fpu);
}

void vcpu_poll(struct vcpu *vcpu)
{
    /* If the save fails, the vCPU that asked for it gets the error. */
    (void)vfpu_cpu_poll(&vcpu->fpu);
}
