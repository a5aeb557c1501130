/* What all address spaces share, and what those of one guest do. Under the machine's lock. */
#ifndef VMM_MEMORY_H
#define VMM_MEMORY_H

#include <sys/queue.h>

#include "vcpu/gate/gate.h"
#include "vcpu/kvm/vm.h"

struct memory {
    struct vm *vm;
    enum patches patches; /* what the closed views trap, if there are any */
    uint64_t *copied;     /* the run's bytes by copy kernel */
    int pagemap_fd;       /* the monitor's own, or -1 */
    int broken;           /* the errno of a host call that failed half-way: no guest may run */
    LIST_HEAD(, space) spaces;
    TAILQ_HEAD(, source) sources; /* the least recently used first */
    size_t idle_sources;
    size_t examined_sources;
};

/* Mappings that are not writable, such as files, may exceed a guest's limit by this much. */
#define READ_ONLY_ALLOWANCE (16 * GIB)

struct budget {
    uint64_t limit;    /* --memory */
    uint64_t writable; /* at most `limit` */
    uint64_t backed;   /* writable or not */
    size_t blocks;
    bool ran_out; /* something was refused for `limit` */
};

static inline bool budget_has_room(struct budget *budget, uint64_t size)
{
    bool has_room = budget->writable <= budget->limit && size <= budget->limit - budget->writable;

    budget->ran_out |= !has_room;
    return has_room;
}

/* Charges for memory that the monitor keeps on a guest's behalf. False if that passes the limit. */
static inline bool budget_charge(struct budget *budget, uint64_t size)
{
    if (!budget_has_room(budget, size))
        return false;
    budget->writable += size;
    return true;
}

static inline void budget_refund(struct budget *budget, uint64_t size)
{
    budget->writable -= size;
}

/* The VM need not exist yet. */
void memory_init(struct memory *memory, struct vm *vm, uint64_t *copied);

/* All spaces and sources are gone. */
void memory_destroy(struct memory *memory);

enum page_state {
    PAGE_UNTOUCHED,
    PAGE_OF_FILE, /* a mapped file's own page */
    PAGE_OWN,     /* or it may be: where the host does not tell, every page is this */
};

/* For up to PTE_COUNT of the monitor's pages. */
void memory_page_states(const struct memory *memory, const void *pages, size_t count,
                        enum page_state *states);

bool page_is_zero(const void *page);

#endif
