/*
 * All the guest kernel there is: the code of stubs.S, the processor's tables, and a stack for each
 * vCPU. Every address space maps it, above the guest's addresses.
 */
#ifndef VCPU_RING0_H
#define VCPU_RING0_H

#include <stddef.h>

#include "vcpu/kvm/paging.h"
#include "vcpu/kvm/stubs.h"

#define RING0_BASE USER_TOP

#define KERNEL_CS 0x10
#define KERNEL_SS 0x18

/* What the processor pushes for an exception, and `iret` pops. */
struct iret_frame {
    uint64_t rip, cs, rflags, rsp, ss;
};

/* What STUB_RESUME pops. */
struct resume_frame {
    uint16_t ds, es, fs, gs;
    uint64_t fs_base, gs_base, rax, rcx, rdx;
    struct iret_frame iret;
};

struct ring0_cpu {
    struct __attribute__((packed, aligned(8))) {
        uint32_t reserved;
        uint64_t stack_top;
        uint8_t unused[90];
        uint16_t port_map; /* an offset from here */
    } tss;
    uint64_t root, kept_root; /* see ring0_keep_root() */
    struct resume_frame resume;
    uint64_t stack[32]; /* spare: a frame is all that is ever pushed */
    uint64_t error;     /* stale after a vector that has no error code */
    struct iret_frame frame;
};

/* The I/O ports that ring 3 may use. */
enum ports {
    PORTS_NONE,
    PORTS_CALL, /* CALL_PORT */
    PORTS_ALL,
};

/* Sets errno on failure. */
bool ring0_build(struct vm *vm, unsigned vcpus);

/* Sets a new vCPU up, halted in ring 0, and leaves its special registers in `sregs`. */
bool ring0_set_up_vcpu(const struct vm *vm, int fd, unsigned index, struct kvm_sregs *sregs,
                       struct failure *failure);

/* Points `syscall` at the stub of the host's route. */
bool ring0_set_call_entry(const struct vm *vm, int fd, struct failure *failure);

/* Gives a vector another handler, or with 0 its `hlt` again. No vCPU may be running. */
void ring0_set_handler(const struct vm *vm, enum vector vector, uint64_t address);

void ring0_open_ports(const struct vm *vm, unsigned index, enum ports ports);

/*
 * A vCPU's CR3 names the last space that it ran, and the next entry fetches STUB_RESUME through it.
 * So each exit notes the root, and a space that ends leaves its root to the vCPUs that noted it.
 */
void ring0_note_root(struct ring0_cpu *cpu, uint64_t cr3);
void ring0_keep_root(struct vm *vm, uint64_t root);

struct ring0_cpu *ring0_cpu(const struct vm *vm, unsigned index);

/* The guest's address for a part of ring0_cpu(). */
static inline uint64_t ring0_address(const struct vm *vm, const void *part)
{
    return RING0_BASE + (uint64_t)((const unsigned char *)part - vm->memory) - vm->ring0;
}

extern const struct kvm_segment user_code_segment, user_stack_segment;
extern const struct kvm_segment kernel_code_segment, kernel_stack_segment;

#endif
