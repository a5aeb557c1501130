/*
 * One guest's address space: a linear window of host memory, and the page tables that let ring 3 at
 * it. Addresses and sizes are whole pages inside the window; the caller checks that. Functions that
 * return bool set errno.
 *
 * With a patch there are two views, open and closed, which differ only in the pages of code.
 */
#ifndef VCPU_SPACE_H
#define VCPU_SPACE_H

#include "vcpu/gate/patch.h"
#include "vcpu/kvm/vm.h"

#define SPACE_SIZE_MAX (4 * TIB)

/* Set in CR3, this selects the closed view. */
#define CLOSED_VIEW PAGE

struct chunk {
    uint64_t address, physical;
};

struct space {
    struct vm *vm;
    unsigned char *window; /* guest address 0 */
    uint64_t size;
    uint64_t root;
    const struct patch *patch; /* NULL if there is no closed view */
    struct chunk *chunks;
    size_t chunk_count;
    size_t chunk_limit; /* the owner may lower it */
};

/* `patch` may be NULL, and must outlive the space. Release with space_destroy(), after the VM. */
bool space_create(struct space *space, struct vm *vm, uint64_t size, const struct patch *patch);
void space_destroy(struct space *space);

/* Makes a range usable by the host, and ready for space_protect(). Nothing that a guest sees
 * changes. */
bool space_back(struct space *space, uint64_t address, uint64_t size);

/* Sets ring 3's PROT_* rights, on every vCPU. A range that gets any must have been backed. */
bool space_protect(struct space *space, uint64_t address, uint64_t size, int rights);

/* Takes all rights away and drops the contents. */
bool space_clear(struct space *space, uint64_t address, uint64_t size);

#endif
