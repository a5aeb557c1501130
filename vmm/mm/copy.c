#include "vmm/mm/copy.h"

#include <sys/mman.h>

#include "vmm/mm/guard.h"

/*
 * Stacks and heaps are mostly untouched, and a family could not afford a copy of each in full. So a
 * child gets large ones on demand, but for the touched pages and this margin around them.
 */
#define ON_DEMAND_FROM (1 * MIB)
#define MARGIN         (64 * KIB)

struct copy {
    struct space *from, *to;
    struct region target;
    uint64_t shift; /* from an address in `from` to the one in `to` */
};

static int copy_run(const struct copy *copy, const char *host, guest_addr start, guest_addr end)
{
    const struct region *target = &copy->target;
    int error = 0;

    start += copy->shift;
    end += copy->shift;
    if (!(target->flags & REGION_BACKED)) {
        uint64_t margin = target->flags & REGION_NO_RESERVE ? 0 : MARGIN;

        error = space_back(copy->to, start - min_u64(margin, start - target->start),
                           min_u64(end + margin, target->end));
    }
    for (uint64_t size; !error && (size = end - start); start += size, host += size) {
        void *to = paging_span(&copy->to->paging, start, &size);

        /* A page that has vanished from its file has vanished for both. */
        (void)guard_copy_pages(copy->to->memory->copied, to, host, size);
    }
    return error;
}

/* Copies the touched pages of a range inside one block. */
static int copy_block(const struct copy *copy, guest_addr start, guest_addr end)
{
    uint64_t size = end - start;
    const char *host = paging_span(&copy->from->paging, start, &size);
    size_t count = size / PAGE, first = 0;
    enum page_state states[PTE_COUNT];
    int error = 0;

    memory_page_states(copy->from->memory, host, count, states);
    for (size_t i = 0; !error && i <= count; i++) {
        /* A huge page is present as a whole, so zeros are the only sign of what was not touched. */
        if (i < count && states[i] == PAGE_OWN &&
            (copy->target.source || !page_is_zero(host + i * PAGE)))
            continue;
        if (first < i)
            error = copy_run(copy, host + first * PAGE, start + first * PAGE, start + i * PAGE);
        first = i + 1;
    }
    return error;
}

static int copy_contents(const struct copy *copy, const struct region *part)
{
    int error = 0;

    if (!(part->flags & REGION_BACKED) || (part->flags & REGION_SHARED) ||
        (part->source && !(part->flags & REGION_WRITTEN)))
        return 0;
    for (guest_addr at = part->start, next; !error && at < part->end; at = next) {
        next = min_u64(round_down(at, BLOCK) + BLOCK, part->end);
        error = copy_block(copy, at, next);
    }
    return error;
}

static int inherit(struct space *child, struct space *parent, const struct region *region)
{
    struct copy copy = {.from = parent, .to = child, .target = *region};

    if (region->flags & REGION_DONT_FORK)
        return 0;
    if (!region->source && (region->flags & REGION_BACKED) &&
        region->end - region->start >= ON_DEMAND_FROM)
        copy.target.flags = (region->flags & ~(unsigned)REGION_BACKED) | REGION_ON_DEMAND;

    int error = space_map(child, &copy.target);

    return error || (region->flags & REGION_WIPE_ON_FORK) ? error : copy_contents(&copy, region);
}

struct space *space_fork(struct space *parent)
{
    struct space *child = space_create(parent->memory, parent->budget);

    if (!child)
        return NULL;
    child->landmarks = parent->landmarks;
    FOR_REGIONS (region, &parent->regions, 0, USER_TOP) {
        if (inherit(child, parent, region)) {
            space_release(child);
            return NULL;
        }
    }
    return child;
}

bool space_mapping(const struct space *space, guest_addr start, guest_addr end,
                   struct region *mapping)
{
    const struct region *first = regions_at(&space->regions, start);

    if (!first)
        return false;
    *mapping = region_part(first, start, end);
    FOR_REGIONS (region, &space->regions, mapping->end, end) {
        if (mapping->end == end || !region_continues(region - 1, region))
            break;
        mapping->end = min_u64(region->end, end);
        mapping->flags |= region->flags;
    }
    if ((mapping->flags & REGION_ON_DEMAND) || !mapping->rights)
        mapping->flags &= ~(unsigned)REGION_BACKED;
    return mapping->end == end;
}

/* Each step looks the region up again, because backing the target moves the list. */
static int move_contents(const struct copy *copy, guest_addr start, guest_addr end)
{
    int error = 0;

    while (!error && start < end) {
        const struct region part =
            region_part(regions_from(&copy->from->regions, start), start, end);

        error = copy_contents(copy, &part);
        start = part.end;
    }
    return error;
}

int space_move(struct space *space, const struct region *mapping, guest_addr to, uint64_t new_size)
{
    uint64_t old_size = mapping->end - mapping->start, credit = 0;
    struct copy copy = {space, space, *mapping, to - mapping->start};

    copy.target.start = to;
    copy.target.end = to + new_size;
    /* As on Linux, the old range does not count against the new one. */
    FOR_REGIONS (region, &space->regions, mapping->start, mapping->end)
        if ((region->flags & REGION_BACKED) && (region->rights & PROT_WRITE))
            credit += min_u64(region->end, mapping->end) - max_u64(region->start, mapping->start);
    space->budget->limit += credit;

    int error = space_map(space, &copy.target);

    if (!error) {
        copy.target = region_part(regions_at(&space->regions, to), to, to + new_size);
        error = move_contents(&copy, mapping->start, mapping->start + min_u64(old_size, new_size));
        if (!error)
            error = space_unmap(space, mapping->start, mapping->end);
        if (error)
            space_unmap(space, to, to + new_size);
    }
    space->budget->limit -= credit;
    return error;
}
