#include "vmm/mm/regions.h"

#include <stdlib.h>
#include <string.h>

#include "vcpu/x86.h"

#define SPARE 3 /* a change splits at most two regions, and adds one */

bool regions_reserve(struct regions *regions)
{
    if (regions->count + SPARE <= regions->capacity)
        return true;

    size_t capacity = regions->capacity ? 2 * regions->capacity : 16;
    struct region *items =
        capacity > REGIONS_MAX ? NULL : reallocarray(regions->items, capacity, sizeof(*items));

    if (items)
        *regions = (struct regions){items, regions->count, capacity};
    return items != NULL;
}

struct region *regions_from(const struct regions *regions, guest_addr address)
{
    size_t low = 0, high = regions->count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (regions->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return regions->items + low;
}

const struct region *regions_at(const struct regions *regions, guest_addr address)
{
    const struct region *region = regions_from(regions, address);

    return region < regions_end(regions) && region->start <= address ? region : NULL;
}

struct region region_part(const struct region *region, guest_addr start, guest_addr end)
{
    struct region part = *region;

    part.start = max_u64(start, region->start);
    part.end = min_u64(end, region->end);
    if (part.source)
        part.offset += part.start - region->start;
    return part;
}

bool region_continues(const struct region *first, const struct region *second)
{
    return first->end == second->start && first->rights == second->rights &&
           !((first->flags ^ second->flags) & ~(unsigned)REGION_KEEPING) &&
           first->source == second->source &&
           (!first->source || first->offset + (first->end - first->start) == second->offset);
}

/* Moves everything from `from` on to `to`. */
static void shift(struct regions *regions, struct region *to, const struct region *from)
{
    size_t tail = (size_t)(regions_end(regions) - from);

    if (to != from)
        memmove(to, from, tail * sizeof(*to));
    regions->count = (size_t)(to - regions->items) + tail;
}

/* Makes `address` a boundary, and returns the first region at or above it. */
static struct region *split(struct regions *regions, guest_addr address)
{
    struct region *region = regions_from(regions, address);

    if (region == regions_end(regions) || region->start >= address)
        return region;
    shift(regions, region + 1, region);
    region[1] = region_part(region, address, region->end);
    region[0].end = address;
    return region + 1;
}

/* Joins like neighbours among [first, last) and the two regions around them. */
static void merge(struct regions *regions, struct region *first, struct region *last)
{
    struct region *kept = first > regions->items ? first - 1 : first;

    last += last < regions_end(regions);
    for (const struct region *next = kept + 1; next < last; next++) {
        if (region_continues(kept, next) && kept->flags == next->flags)
            kept->end = next->end;
        else
            *++kept = *next;
    }
    shift(regions, kept + 1, last);
}

void regions_replace(struct regions *regions, guest_addr start, guest_addr end,
                     const struct region *region)
{
    struct region *first = split(regions, start);

    shift(regions, region ? first + 1 : first, split(regions, end));
    if (region) {
        *first = *region;
        merge(regions, first, first + 1);
    }
}

void regions_isolate(struct regions *regions, guest_addr start, guest_addr end)
{
    split(regions, start);
    split(regions, end);
}

void regions_merge(struct regions *regions, guest_addr start, guest_addr end)
{
    struct region *first = regions_from(regions, start), *last = regions_from(regions, end);

    if (first < last)
        merge(regions, first, last);
}

bool regions_cover(const struct regions *regions, guest_addr start, guest_addr end)
{
    FOR_REGIONS (region, regions, start, end) {
        if (region->start > start)
            break;
        start = region->end;
    }
    return start >= end;
}

bool regions_overlap(const struct regions *regions, guest_addr start, guest_addr end)
{
    const struct region *region = regions_from(regions, start);

    return region < regions_end(regions) && region->start < end;
}

guest_addr regions_find_gap(const struct regions *regions, guest_addr start, guest_addr end,
                            uint64_t size, uint64_t alignment)
{
    start = round_up(start, alignment);
    FOR_REGIONS (region, regions, start, end) {
        if (region->start >= start && region->start - start >= size)
            break;
        start = max_u64(start, round_up(region->end, alignment));
    }
    return start <= end && end - start >= size ? start : 0;
}
