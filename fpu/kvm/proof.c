/* SPDX-License-Identifier: MIT */
/* The proof that CR0.TS traps: one FPU instruction at a time, in ring 3 of a scratch VM. */
#include <string.h>
#include <vfpu/kvm.h>

#include "../core/count_of.h"
#include "../core/x86.h"
#include "gate.h"
#include "scratch.h"

/* XSAVE is left out: QEMU lets it pass, and hardware that traps these does not. */
static const struct sample {
    uint8_t code[7]; /* the instruction, and then ud2 */
    uint8_t length;
} samples[] = {
    {{0xd9, 0xe8, 0x0f, 0x0b}, 2},             /* fld1 */
    {{0x9b, 0x0f, 0x0b}, 1},                   /* fwait */
    {{0x0f, 0xef, 0xc0, 0x0f, 0x0b}, 3},       /* pxor mm0, mm0 */
    {{0x66, 0x0f, 0xef, 0xc0, 0x0f, 0x0b}, 4}, /* pxor xmm0, xmm0 */
};

/* Closed, the sample must stop at #NM. Open, it must run on to its ud2. */
static int try_sample(struct scratch *vm, size_t sample, bool closed, bool from_ring0)
{
    const struct kvm_regs regs = {.rip = SCRATCH_AT(code) + sample * sizeof(*samples), .rflags = 2};

    vm->memory->cr0 = vm->ring3.cr0 = (vm->ring3.cr0 & ~CR0_TS) | (closed ? CR0_TS : 0);

    int vector = from_ring0 ? vfpu__scratch_resume(vm, &regs) : vfpu__scratch_enter(vm, &regs);

    if (vector < 0)
        return vector;
    if (vector == VECTOR_UD && vm->memory->rip == regs.rip + samples[sample].length)
        return closed ? VFPU_ENOGATE : 0;
    return closed && vector == VECTOR_NM && vm->memory->rip == regs.rip ? 0 : VFPU_EPROOF;
}

static int try_samples(struct scratch *vm)
{
    int error = 0;

    memcpy(vm->memory->code, samples, sizeof(samples));
    for (size_t i = 0; !error && i < COUNT_OF(samples); i++)
        error = try_sample(vm, i, true, false) ?: try_sample(vm, i, false, false);
    /* And as vfpu_kvm_gate_in_guest() moves it. */
    return error ?: try_sample(vm, 0, true, true) ?: try_sample(vm, 0, false, true);
}

int vfpu_kvm_prove_gate(int kvm_fd, struct vfpu_backend *backend)
{
    /* KVM refuses long mode to a vCPU whose CPUID lacks it. */
    union cpuid_table cpuid = {.list.nent = CPUID_ENTRIES};
    struct scratch vm;

    if (kvm_ioctl(kvm_fd, KVM_GET_SUPPORTED_CPUID, &cpuid))
        return VFPU_ESYSTEM;

    int error = vfpu__scratch_create(&vm, kvm_fd, &cpuid.list) ?: try_samples(&vm);

    vfpu__scratch_destroy(&vm);
    if (!error)
        backend->gate = vfpu__kvm_gate;
    return error;
}
