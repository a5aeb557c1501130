/* Setting up a vCPU and its contexts, and what passes between them and libvfpu. */
#include "vcpu/vcpu.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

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

bool vcpu_create(struct vcpu *vcpu, const struct vm *vm, unsigned index, struct failure *failure)
{
    *vcpu = (struct vcpu){.vm = vm, .index = index, .stats_fd = -1, .deadline_ns = NEVER};
    vcpu->fd = ioctl(vm->fd, KVM_CREATE_VCPU, index);
    if (vcpu->fd < 0)
        return fail(failure, "KVM_CREATE_VCPU failed: %m");

    void *run = mmap(NULL, vm->host->run_size, PROT_READ | PROT_WRITE, MAP_SHARED, vcpu->fd, 0);

    if (run == MAP_FAILED)
        return fail(failure, "cannot map a vCPU's kvm_run: %m");
    vcpu->run = run;
    if (!ring0_set_up_vcpu(vm, vcpu->fd, index, failure) ||
        !library_ok(vfpu_kvm_init(&vcpu->kvm, vm->fd, vcpu->fd, run), "set up", failure))
        return false;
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

/* Only noted here. The run loop moves the real gate, once, just before it enters. */
static int note_gate(void *arg, bool closed)
{
    ((struct vcpu *)arg)->wants_gate = closed;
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
                     bool probing, struct failure *failure)
{
    struct vfpu_backend backend;

    vfpu_kvm_backend(&backend);
    backend.gate = gate->kind == GATE_NONE ? NULL : note_gate;
    backend.kick = kick;
    backend.relax = relax;

    /* An earlier run's values must not outlast it. */
    int error = vcpu->gate_closed && vcpu->gate.set_ts ? vcpu->gate.set_ts(vcpu, false) : 0;
    bool ok =
        library_ok(error ? error : backend.restore(vcpu, vcpu->initial_area), "clear", failure) &&
        library_ok(vfpu_cpu_init(&vcpu->fpu, policy, &backend, vcpu), "manage", failure);

    vcpu->gate = *gate;
    vcpu->probing = probing;
    vcpu->current = NULL;
    vcpu->wants_gate = vcpu->gate_closed = vcpu->exited = false;
    return ok;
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
    vcpu->exited = vcpu->used_fpu = false;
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
    return library_ok(error, "reset", failure);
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
    vfpu_context_pin(&vcpu->fpu, &context->fpu);
}

void vcpu_poll(struct vcpu *vcpu)
{
    /* If the save fails, the vCPU that asked for it gets the error. */
    (void)vfpu_cpu_poll(&vcpu->fpu);
}
