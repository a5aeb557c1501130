/* A sorted list of what is mapped where. It knows nothing of page tables or host memory. */
#ifndef VMM_REGIONS_H
#define VMM_REGIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REGIONS_MAX 262144

/* An address as a guest sees it. Only access.h turns one into a pointer. */
typedef uint64_t guest_addr;

enum backing {
    BACKING_ANONYMOUS,
    BACKING_IMAGE,       /* the program's own pages, which its other copies see too */
    BACKING_FILE,        /* a private mapping, whose pages vanish if the file is cut short */
    BACKING_SHARED_FILE, /* the same, but asked for as shared, so it can never be writable */
};

struct region {
    guest_addr start, end;
    int rights;
    enum backing backing;
};

struct regions {
    struct region *items; /* in order, apart, and merged where alike, except for files' */
    size_t count, capacity;
};

/* Makes room for one regions_replace() or regions_protect(), which then cannot fail. */
bool regions_reserve(struct regions *regions);

/* The first region that ends after `address`: regions_end() if there is none. */
struct region *regions_from(const struct regions *regions, guest_addr address);

static inline struct region *regions_end(const struct regions *regions)
{
    return regions->items + regions->count;
}

/* Each region that overlaps [first, last). */
#define FOR_REGIONS(name, regions, first, last)                      \
    for (const struct region *(name) = regions_from(regions, first); \
         (name) < regions_end(regions) && (name)->start < (last); (name)++)

/* Empties a range, and puts `region`, unless NULL, in its place. */
void regions_replace(struct regions *regions, guest_addr start, guest_addr end,
                     const struct region *region);

/* With write rights, image pages become a file's. */
void regions_protect(struct regions *regions, guest_addr start, guest_addr end, int rights);

bool regions_cover(const struct regions *regions, guest_addr start, guest_addr end);
bool regions_overlap(const struct regions *regions, guest_addr start, guest_addr end);

/* The lowest aligned gap of `size` bytes in [start, end), or 0. */
guest_addr regions_find_gap(const struct regions *regions, guest_addr start, guest_addr end,
                            uint64_t size, uint64_t alignment);

#endif
