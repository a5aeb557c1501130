/*
 * A guest's mappings. Ranges are whole pages. Functions that return int give 0 or -errno, and after
 * -ENOMEM nothing has changed.
 *
 * The window's lower half has huge host pages, which make fresh memory much cheaper to touch under
 * KVM, but cost 2 MiB at a time. So it takes only what is likely to be filled:
 *
 *     0              1/4                     1/2
 *     | program, brk | mappings from 128 KiB | stack | stacks, small mappings, reservations |
 */
#ifndef VMM_MEMORY_H
#define VMM_MEMORY_H

#include "vcpu/kvm/space.h"
#include "vmm/load/program.h"
#include "vmm/mm/regions.h"

/* Mappings that are readable only, such as files, may exceed the limit by this much. */
#define READ_ONLY_ALLOWANCE (16 * GIB)

/* Nothing is placed this near the first stack, so that an overflow faults. */
#define STACK_GUARD (2 * MIB)

enum zone {
    ZONE_DENSE,
    ZONE_SPARSE,
    ZONES,
};

struct memory {
    struct space space;
    struct regions regions;
    const struct program *program;
    uint64_t limit, writable, accessible;
    guest_addr huge_start;
    guest_addr search_from[ZONES]; /* gaps below were too small when last seen */
    guest_addr brk_start, brk;
    uint64_t stack_size;
    uint64_t *copied; /* the run's bytes by copy kernel */
    int broken;       /* the errno of a host call that failed half-way: the guest must not run */
};

/* Sets errno on failure. Release with memory_destroy() in any case, after the VM. */
bool memory_create(struct memory *memory, struct vm *vm, uint64_t size, uint64_t limit,
                   const struct program *program, uint64_t *copied);
void memory_destroy(struct memory *memory);

bool memory_in_window(const struct memory *memory, guest_addr start, uint64_t size);

/* A free range, or 0. */
guest_addr memory_place(struct memory *memory, uint64_t size, int rights, bool is_stack);

/* Replaces whatever is there. `fd` and `offset` are for backings other than anonymous. */
int memory_map(struct memory *memory, const struct region *region, int fd, uint64_t offset);
int memory_unmap(struct memory *memory, guest_addr start, guest_addr end);
int memory_protect(struct memory *memory, guest_addr start, guest_addr end, int rights);

/* As MADV_DONTNEED. */
int memory_discard(struct memory *memory, guest_addr start, guest_addr end);

/* Moves part of one anonymous region to a range of another size, which must not overlap it. */
int memory_move(struct memory *memory, guest_addr from, uint64_t old_size, guest_addr to,
                uint64_t new_size);

/* Whether any page of the range has one of `rights`. */
bool memory_any(const struct memory *memory, guest_addr start, guest_addr end, int rights);

/* In image.c: unmaps everything, then maps the program and an empty stack that ends at `*top`. */
int memory_load(struct memory *memory, guest_addr *top);

#endif
