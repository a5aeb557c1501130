#include "vmm/mm/demand.h"

#include <sys/mman.h>

#define ORDINARY_FAULT (FAULT_PRESENT | FAULT_WRITE | FAULT_USER | FAULT_FETCH)
#define RUN_MAX        (8 * MIB)

/* How much to back next to `address`, judging by how much the guest has already used there. */
static uint64_t run_beside(const struct space *space, guest_addr address)
{
    const unsigned used = REGION_ON_DEMAND | REGION_BACKED;
    const struct region *region = regions_at(&space->regions, address);

    return region && (region->flags & used) == used ? min_u64(region->end - region->start, RUN_MAX)
                                                    : 0;
}

/* A lone page costs a page, and a run doubles, so that few exits fill a large range. */
static bool back_around(struct space *space, const struct region *region, guest_addr page)
{
    uint64_t below = run_beside(space, region->start - 1), above = run_beside(space, region->end);
    guest_addr start = page, end = page + PAGE;

    if (page - region->start < below) {
        start = region->start;
        end = min_u64(page + below, region->end);
    } else if (region->end - end < above) {
        start = end - min_u64(above, end - region->start);
        end = region->end;
    }
    return space_back(space, start, end) == 0 || space_back(space, page, page + PAGE) == 0;
}

enum page_fault space_fault(struct space *space, guest_addr address, uint32_t error)
{
    const struct region *region = regions_at(&space->regions, address);
    guest_addr page = round_down(address, PAGE);
    int needed = error & FAULT_FETCH ? PROT_EXEC : error & FAULT_WRITE ? PROT_WRITE : ALL_RIGHTS;

    if (!region)
        return FAULT_UNMAPPED;
    if (!(region->rights & needed) || (error & ~ORDINARY_FAULT))
        return FAULT_PROTECTED;

    const struct region part = region_part(region, page, page + PAGE);

    if (part.source && part.offset >= source_size(part.source))
        return FAULT_PAST_END;
    if (!(part.flags & REGION_BACKED))
        return back_around(space, region, page) ? FAULT_MENDED : FAULT_NO_MEMORY;
    /* Its file has grown, or another thread changed the mapping after the fault. */
    return space_publish(space, &part) == 0 && paging_refresh(&space->paging, page)
               ? FAULT_MENDED
               : FAULT_NO_MEMORY;
}

bool space_hide_missing_pages(struct space *space)
{
    bool found = false;

    FOR_REGIONS (region, &space->regions, 0, USER_TOP) {
        uint64_t size = region->source ? source_size(region->source) : UINT64_MAX;
        uint64_t kept = size - min_u64(size, region->offset);

        if (kept >= region->end - region->start)
            continue;

        struct region missing = region_part(region, region->start + kept, region->end);

        missing.rights = PROT_NONE;
        found |= space_publish(space, &missing) == 0;
    }
    return found;
}
