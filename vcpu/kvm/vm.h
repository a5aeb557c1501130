/*
 * A KVM virtual machine and its physical memory. Calls on one VM must not overlap, though its vCPUs
 * may be running.
 *
 * Physical memory is one range of the monitor's own addresses. It grows a slot at a time, because a
 * slot costs kernel memory whether it is touched or not, and is lent out in blocks.
 */
#ifndef VCPU_VM_H
#define VCPU_VM_H

#include "vcpu/kvm/host.h"
#include "vcpu/kvm/tables.h"
#include "vcpu/x86.h"

/* As much as one last-level page table maps, and as one huge host page holds. */
#define BLOCK HUGE_PAGE

struct vm {
    const struct host *host;
    int fd;
    unsigned char *memory; /* physical address 0 */
    uint64_t size, top;    /* of that range, and of the part that has slots */
    uint32_t slots, slot_limit;
    char shortage[96]; /* which of the host's limits memory last ran into, or "" */
    uint64_t *free_blocks;
    size_t free_count, block_count;
    struct tables tables;
    uint64_t ring0;       /* the physical address of struct ring0 */
    uint64_t ring0_entry; /* the top-level entry that maps it */
    uint64_t empty_root;  /* a top-level table with no other entry */
    unsigned ring0_cpus;  /* the guests' vCPUs, and then the probe's */
    unsigned next_vcpu_id;
};

/* After a failure too, release it with vm_destroy(). */
bool vm_create(struct vm *vm, const struct host *host, unsigned vcpus, struct failure *failure);

/* Whatever was lent out goes with it, and giving that back afterwards does nothing. */
void vm_destroy(struct vm *vm);

static inline void *vm_at(const struct vm *vm, uint64_t physical)
{
    return vm->memory + physical;
}

/* The rest set errno on failure. */

/* Makes `size` more bytes visible, in a new slot, whose number is `vm->slots - 1`. */
bool vm_add_slot(struct vm *vm, uint64_t size, uint64_t *physical);

/* Deletes a slot and adds it again, which makes KVM forget all that it derived from it. */
bool vm_renew_slot(struct vm *vm, uint32_t slot, uint64_t physical, uint64_t size);

/* A block of zeros, or 0. Blocks that are taken one after another tend to be adjacent. */
uint64_t vm_take_block(struct vm *vm);

/* Drops the contents of adjacent blocks, and lends them out again. If that fails, they never are.
 */
bool vm_give_blocks(struct vm *vm, uint64_t physical, uint64_t size);

/* Puts untouched memory, in small pages, in the place of whatever is there. */
bool vm_wipe(const struct vm *vm, uint64_t physical, uint64_t size);

/* Makes every TLB and shadow page table forget a range, whose contents stay. */
bool vm_forget(const struct vm *vm, uint64_t physical, uint64_t size);

#endif
