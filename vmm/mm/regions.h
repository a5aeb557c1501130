/* A sorted list of what is mapped where. It knows nothing of page tables or host memory. */
#ifndef VMM_REGIONS_H
#define VMM_REGIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REGIONS_MAX 262144

/* An address as a guest sees it. Only vmm/mm/ turns one into a pointer. */
typedef uint64_t guest_addr;

enum region_flags {
    /* What the guest asked for. */
    REGION_SHARED = 1 << 0,
    REGION_READ_ONLY = 1 << 1, /* it can never be made writable */
    REGION_NO_RESERVE = 1 << 2,
    REGION_DONT_FORK = 1 << 3,
    REGION_WIPE_ON_FORK = 1 << 4,
    /* How the monitor keeps it. */
    REGION_BACKED = 1 << 8,    /* memory stands behind it, and is charged for */
    REGION_ON_DEMAND = 1 << 9, /* it is backed when it is touched, and not when it gets rights */
    REGION_HUGE = 1 << 10,     /* in huge host pages */
    REGION_WRITTEN = 1 << 11,  /* a file's private pages that have been writable, or were data */
    REGION_KEEPING = 0xff00,
};

struct region {
    guest_addr start, end;
    int rights;
    unsigned flags;
    struct source *source; /* the file, or NULL for private anonymous memory */
    uint64_t offset;       /* in the file */
};

struct regions {
    struct region *items; /* in order, apart, and merged where they are the same */
    size_t count, capacity;
};

/* Makes room for one regions_replace() or regions_isolate(), which then cannot fail. */
bool regions_reserve(struct regions *regions);

/* The first region that ends after `address`: regions_end() if there is none. */
struct region *regions_from(const struct regions *regions, guest_addr address);

/* The region that holds `address`, or NULL. */
const struct region *regions_at(const struct regions *regions, guest_addr address);

static inline struct region *regions_end(const struct regions *regions)
{
    return regions->items + regions->count;
}

/* Each region that overlaps [first, last). */
#define FOR_REGIONS(name, regions, first, last)                 \
    for (struct region * (name) = regions_from(regions, first); \
         (name) < regions_end(regions) && (name)->start < (last); (name)++)

/* The part of a region inside [start, end), which it overlaps. */
struct region region_part(const struct region *region, guest_addr start, guest_addr end);

/* Whether a guest would take the two for one mapping. */
bool region_continues(const struct region *first, const struct region *second);

/* Empties a range, and puts `region`, unless NULL, in its place. */
void regions_replace(struct regions *regions, guest_addr start, guest_addr end,
                     const struct region *region);

/* Splits regions at both ends of a range. Change those inside, and then call regions_merge(). */
void regions_isolate(struct regions *regions, guest_addr start, guest_addr end);
void regions_merge(struct regions *regions, guest_addr start, guest_addr end);

bool regions_cover(const struct regions *regions, guest_addr start, guest_addr end);
bool regions_overlap(const struct regions *regions, guest_addr start, guest_addr end);

/* The lowest aligned gap of `size` bytes in [start, end), or 0. */
guest_addr regions_find_gap(const struct regions *regions, guest_addr start, guest_addr end,
                            uint64_t size, uint64_t alignment);

#endif
