/* SPDX-License-Identifier: MIT */
/* A scratch VM: one vCPU that runs a few instructions in ring 3, up to their first exception. */
#ifndef FPU_KVM_SCRATCH_H
#define FPU_KVM_SCRATCH_H

#include <stddef.h>

#include "ioctl.h"

#define SCRATCH_PAGE    4096
#define SCRATCH_VECTORS 32
#define PTE_USER        0x67 /* dirty, accessed, user, writable, present */
#define VECTOR_UD       6
#define VECTOR_NM       7

/* Guest memory, mapped one to one. Only `code` is open to ring 3. */
struct scratch_memory {
    uint64_t tables[4][SCRATCH_PAGE / 8];
    uint8_t code[SCRATCH_PAGE];
    uint8_t ring0[SCRATCH_PAGE];
    uint64_t gdt[8], idt[SCRATCH_VECTORS][2];
    uint32_t tss[32];
    _Alignas(SCRATCH_PAGE) uint64_t stack[SCRATCH_PAGE / 8 - 7];
    uint64_t cr0, rax, rip, cs, rflags, rsp, ss; /* what vfpu__scratch_resume() pops */
};

#define SCRATCH_AT(member) offsetof(struct scratch_memory, member)

struct scratch {
    int vm_fd, vcpu_fd;
    struct scratch_memory *memory;
    struct kvm_run *run;
    struct kvm_sregs ring3;
};

/* Destroy it even if this fails. That keeps errno. */
int vfpu__scratch_create(struct scratch *vm, int kvm_fd, const struct kvm_cpuid2 *cpuid);
void vfpu__scratch_destroy(const struct scratch *vm);

/*
 * Each returns the exception's vector, VFPU_ESYSTEM or VFPU_EPROOF. The first enters by writing
 * `vm->ring3` to the special registers. The second goes on from an exception, through ring 0 code
 * that loads CR0 from `memory->cr0`.
 */
int vfpu__scratch_enter(const struct scratch *vm, const struct kvm_regs *regs);
int vfpu__scratch_resume(const struct scratch *vm, const struct kvm_regs *regs);

#endif
