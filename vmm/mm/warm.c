#include "vmm/mm/warm.h"

#include <sys/mman.h>
#include <vfpu/copy.h>

#define POPULATE_WRITE 23 /* MADV_POPULATE_WRITE, which Linux refuses before 5.14 */

#define WARM_MIN    (32 * KIB)
#define HUGE_MIN    (512 * KIB)
#define ALWAYS_HUGE (32 * MIB)  /* so few of these fit in --memory that their waste is small */
#define SEGMENT_MAX (256 * KIB) /* a library's variables, most of which relocation writes */
#define CREDIT      (16 * MIB)
#define REWARD      8 /* a mapping that was filled pays for this many */

static bool is_candidate(const struct region *region)
{
    return !region->source && (region->rights & PROT_WRITE) &&
           !(region->flags & REGION_NO_RESERVE) && region->end - region->start >= WARM_MIN;
}

/* What a guest wastes if it touches one byte. */
static uint64_t stake(uint64_t size)
{
    return min_u64(size, BLOCK);
}

guest_addr warm_place(struct space *space, const struct region *region)
{
    uint64_t size = region->end - region->start;
    bool may_be_huge = is_candidate(region) && size >= HUGE_MIN;

    return space_place(space, may_be_huge ? ZONE_HUGE_PAGES : ZONE_SMALL_PAGES, size,
                       may_be_huge && size >= BLOCK ? BLOCK : PAGE);
}

static bool shares_huge_page(const struct space *space, guest_addr page)
{
    FOR_REGIONS (region, &space->regions, round_down(page, BLOCK), round_down(page, BLOCK) + BLOCK)
        if (region->flags & REGION_HUGE)
            return true;
    return false;
}

/* A warmed page is present anyway, so only its contents can tell. */
static bool was_used(const struct space *space, guest_addr page, bool warmed)
{
    const struct region *region = regions_at(&space->regions, page);
    enum page_state state;
    uint64_t size = PAGE;

    if (!region || region->source || !(region->flags & REGION_BACKED))
        return false;

    const void *host = paging_span(&space->paging, page, &size);

    memory_page_states(space->memory, host, 1, &state);
    return state == PAGE_OWN &&
           ((!warmed && space->memory->pagemap_fd >= 0 && !shares_huge_page(space, page)) ||
            !page_is_zero(host));
}

void warm_judge(struct space *space, guest_addr start, guest_addr end)
{
    struct warmth *last = &space->landmarks.warmth;
    uint64_t size = last->end - last->start;

    if (start >= last->end || end <= last->start)
        return;
    if (was_used(space, round_down(last->start + size / 8 * 3, PAGE), last->warmed) &&
        was_used(space, round_down(last->start + size / 8 * 5, PAGE), last->warmed))
        last->spent -= min_u64(last->spent, REWARD * stake(size));
    last->start = last->end = 0;
}

int warm_map(struct space *space, const struct region *wanted)
{
    struct warmth *last = &space->landmarks.warmth;
    struct region region = *wanted;
    uint64_t size = region.end - region.start;
    bool populates = false;

    if (is_candidate(&region) && size >= ALWAYS_HUGE) {
        region.flags |= REGION_HUGE;
    } else if (is_candidate(&region)) {
        warm_judge(space, 0, USER_TOP);

        bool warms = last->spent + stake(size) <= CREDIT;

        *last = (struct warmth){last->spent + (warms ? stake(size) : 0), region.start, region.end,
                                warms};
        region.flags |= warms && size >= HUGE_MIN ? REGION_HUGE : 0;
        populates = warms && size < BLOCK;
    }

    int error = space_map(space, &region);

    if (!error && populates)
        paging_advise(&space->paging, region.start, region.end, POPULATE_WRITE);
    return error;
}

int warm_map_segment(struct space *space, const struct region *region)
{
    int error = space_map(space, region);

    if (!error && (region->rights & PROT_WRITE) && region->end - region->start <= SEGMENT_MAX &&
        !(region->flags & (REGION_SHARED | REGION_NO_RESERVE)))
        paging_advise(&space->paging, region->start, region->end, POPULATE_WRITE);
    return error;
}

void warm_zero(struct space *space, guest_addr start, guest_addr end)
{
    for (uint64_t size; (size = end - start); start += size) {
        void *host = paging_span(&space->paging, start, &size);

        space->memory->copied[vfpu_copy_pages_choice(size / PAGE)] += size;
        vfpu_zero_pages(host, size / PAGE);
    }
}
