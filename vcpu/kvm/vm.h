/*
 * A KVM virtual machine and its physical memory. Calls on one VM must not overlap, though its vCPUs
 * may be running.
 *
 * Physical memory starts with the pool, which holds what is the monitor's: ring 0, page tables and
 * patched code. Pool pages are never reused, because a KVM that shadows page tables does not see
 * the monitor rewrite them. Guests' memory is added above it, a chunk at a time, because a slot
 * costs kernel memory whether it is touched or not.
 */
#ifndef VCPU_VM_H
#define VCPU_VM_H

#include "vcpu/kvm/host.h"
#include "vcpu/x86.h"

#define CHUNK (32 * MIB)

struct vm {
    const struct host *host;
    int fd;
    uint32_t slots;
    unsigned char *pool;
    uint64_t pool_used, pool_backed;
    uint64_t next_chunk;
    uint64_t ring0;       /* the physical address of struct ring0 */
    uint64_t ring0_entry; /* the top-level entry that maps it */
};

/* After a failure too, release it with vm_destroy(). */
bool vm_create(struct vm *vm, const struct host *host, unsigned vcpus, struct failure *failure);
void vm_destroy(struct vm *vm);

/* The physical address of zeroed pool pages, or 0 with errno set. */
uint64_t vm_allocate(struct vm *vm, uint64_t size, uint64_t alignment);

/* Makes a chunk of host memory visible. Returns its physical address, or 0 with errno set. */
uint64_t vm_add_chunk(struct vm *vm, void *memory);

static inline void *vm_pool_at(const struct vm *vm, uint64_t physical)
{
    return vm->pool + physical;
}

/* Address space that starts on a chunk boundary and has no access, or NULL. */
unsigned char *reserve_chunks(uint64_t size);

#endif
