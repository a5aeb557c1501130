/*
 * All the guest kernel there is: a `hlt` for each exception and one for system calls. With no
 * interrupt controller, `hlt` exits with nothing pending, and the monitor itself puts the context
 * back in ring 3. PVM emulates ring 0, slowly and without the FPU, so nothing more may run there.
 */
#ifndef VCPU_RING0_H
#define VCPU_RING0_H

#include <stddef.h>

#include "vcpu/kvm/paging.h"

/* In every address space, above the guest's addresses, and closed to ring 3. */
#define RING0_BASE    USER_TOP
#define RING0_SYSCALL (RING0_BASE + 2 * VECTOR_COUNT)

#define KERNEL_CS 0x10

/* What the processor pushes. `error` is stale for a vector that has no error code. */
struct exception_frame {
    uint64_t error, rip, cs, rflags, rsp, ss;
};

struct ring0_cpu {
    uint32_t tss[32];
    uint64_t stack[42]; /* spare: a frame is all that is ever pushed */
    struct exception_frame frame;
};

struct ring0 {
    uint8_t stubs[PAGE]; /* a vector's stub is at the offset of its number */
    uint64_t gdt[16];
    uint64_t idt[VECTOR_COUNT][2];
    struct ring0_cpu cpus[];
};

/* Sets errno on failure. */
bool ring0_build(struct vm *vm, unsigned vcpus);

/* Sets up a new vCPU for ring 3 in long mode. Its CPUID comes first. */
bool ring0_set_up_vcpu(const struct vm *vm, int fd, unsigned index, struct failure *failure);

extern const struct kvm_segment user_code_segment, user_stack_segment;

static inline const struct exception_frame *ring0_frame(const struct vm *vm, unsigned index)
{
    return &((struct ring0 *)vm_at(vm, vm->ring0))->cpus[index].frame;
}

#endif
