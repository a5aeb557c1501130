/*
 * One address space: its mappings and page tables. Ranges are whole pages below USER_TOP. Functions
 * that return int give 0 or -errno, and after -ENOMEM nothing has changed.
 *
 *     4 MiB             2 TiB                   3 TiB               USER_TOP
 *     | program, brk -> | <- first stack | vDSO | other mappings -> |
 */
#ifndef VMM_SPACE_H
#define VMM_SPACE_H

#include "vcpu/kvm/paging.h"
#include "vmm/mm/regions.h"
#include "vmm/mm/source.h"

#define BRK_END (2 * TIB)
/* In the middle of a GiB, so that the stack and the first mappings share their page tables. */
#define MAPPINGS_START (3 * TIB + 512 * MIB)
#define VDSO_SIZE      (2 * PAGE)
#define VDSO_START     (MAPPINGS_START - 2 * VDSO_SIZE)
#define STACK_TOP      (VDSO_START - PAGE)

#define ALL_RIGHTS   7 /* PROT_READ | PROT_WRITE | PROT_EXEC */
#define SIZE_CLASSES 48

/* A block can have a huge host page only if nothing else lies in it, so such mappings keep apart.
 */
enum zone {
    ZONE_SMALL_PAGES,
    ZONE_HUGE_PAGES,
    ZONES,
};

/* What a forked space starts with a copy of. */
struct landmarks {
    guest_addr brk_start, brk;
    guest_addr huge_start; /* the heap has huge host pages from here on */
    guest_addr stack_bottom;
    /* By log2(size): the gaps below were too small when last seen. */
    guest_addr search_from[ZONES][SIZE_CLASSES];
    struct warmth {
        uint64_t spent;        /* on mappings that the guest has not been seen to fill */
        guest_addr start, end; /* the last mapping that was large enough to judge */
        bool warmed;
    } warmth;
};

struct space {
    struct paging paging;
    struct regions regions;
    struct landmarks landmarks;
    struct memory *memory;
    struct budget *budget;
    LIST_ENTRY(space) link;
    unsigned holds;
};

/* An empty space with one hold, or NULL with errno set. */
struct space *space_create(struct memory *memory, struct budget *budget);

/* The last release ends it. No vCPU runs in it then. Takes NULL. */
void space_release(struct space *space);

static inline bool is_user_range(guest_addr start, uint64_t size)
{
    return start <= USER_TOP && size <= USER_TOP - start;
}

/* A free range, or 0. */
guest_addr space_place(struct space *space, enum zone zone, uint64_t size, uint64_t alignment);

/* Replaces whatever is there. The region is backed at once if it has rights and is not on demand.
 */
int space_map(struct space *space, const struct region *region);
int space_unmap(struct space *space, guest_addr start, guest_addr end);

/* The next four need a range that is all mapped. */

/* May fail with -EACCES. */
int space_protect(struct space *space, guest_addr start, guest_addr end, int rights);

/* Backs what is not backed yet. */
int space_back(struct space *space, guest_addr start, guest_addr end);

/* As MADV_DONTNEED. */
int space_discard(struct space *space, guest_addr start, guest_addr end);

int space_set_flag(struct space *space, guest_addr start, guest_addr end, unsigned flag, bool on);

/* Writes the page tables for a part of a region again, after a change in what is known of it. */
int space_publish(struct space *space, const struct region *part);

#endif
