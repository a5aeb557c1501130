#include "vmm/mm/space.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

/* A block may hold a single page, so a guest can need many more of them than its bytes would fill.
 */
#define SPARSE_BLOCKS 65536

/* MAP_NORESERVE is taken at its word from this size on, or from a quarter of --memory. */
#define ON_DEMAND_FROM (64 * MIB)

/* Either zone may spill into the other. */
#define ZONE_DISTANCE (256 * GIB)

#define SAME_RIGHTS (-1)

struct usage {
    uint64_t writable, backed;
};

static uint64_t size_of(const struct region *region)
{
    return region->end - region->start;
}

static bool is_backed(const struct region *region)
{
    return region->flags & REGION_BACKED;
}

static void add_usage(struct usage *usage, const struct region *region)
{
    if (!is_backed(region))
        return;
    usage->backed += size_of(region);
    if ((region->rights & PROT_WRITE) && !(region->flags & REGION_SHARED))
        usage->writable += size_of(region);
}

static struct usage usage_of(const struct space *space, guest_addr start, guest_addr end)
{
    struct usage usage = {0};

    FOR_REGIONS (region, &space->regions, start, end) {
        const struct region part = region_part(region, start, end);

        add_usage(&usage, &part);
    }
    return usage;
}

static bool can_afford(struct budget *budget, struct usage before, struct usage after)
{
    return (after.writable <= before.writable ||
            budget_has_room(budget, after.writable - before.writable)) &&
           (after.backed <= before.backed ||
            budget->backed + (after.backed - before.backed) <= budget->limit + READ_ONLY_ALLOWANCE);
}

static void charge(struct budget *budget, struct usage before, struct usage after)
{
    budget->writable += after.writable - before.writable;
    budget->backed += after.backed - before.backed;
}

static int check(struct space *space, bool ok)
{
    if (!ok && !space->memory->broken)
        space->memory->broken = errno;
    return ok ? 0 : -EIO;
}

struct space *space_create(struct memory *memory, struct budget *budget)
{
    struct space *space = calloc(1, sizeof(*space));

    if (!space)
        return NULL;
    *space = (struct space){.memory = memory, .budget = budget, .holds = 1};
    LIST_INSERT_HEAD(&memory->spaces, space, link);
    if (regions_reserve(&space->regions) &&
        paging_create(&space->paging, memory->vm, memory->patches != PATCHES_NONE))
        return space;

    int error = errno;

    space_release(space);
    errno = error;
    return NULL;
}

void space_release(struct space *space)
{
    if (!space || --space->holds)
        return;
    LIST_REMOVE(space, link);
    space->budget->blocks -= space->paging.blocks;
    paging_destroy(&space->paging);
    for (size_t i = 0; i < space->regions.count; i++) {
        const struct region *region = &space->regions.items[i];
        struct usage usage = {0};

        add_usage(&usage, region);
        charge(space->budget, usage, (struct usage){0});
        source_release(region->source, size_of(region) / PAGE);
    }
    free(space->regions.items);
    free(space);
}

guest_addr space_place(struct space *space, enum zone zone, uint64_t size, uint64_t alignment)
{
    guest_addr *from = &space->landmarks.search_from[zone][63 - __builtin_clzll(size)];
    guest_addr start =
        regions_find_gap(&space->regions, max_u64(*from, MAPPINGS_START + zone * ZONE_DISTANCE),
                         USER_TOP, size, alignment);

    if (!start)
        start = regions_find_gap(&space->regions, MAPPINGS_START, USER_TOP, size, alignment);
    if (start)
        *from = start;
    return start;
}

/* After an unmapping at `address`: searches look at the whole gap around it. */
static void reopen_gap(struct space *space, guest_addr address)
{
    const struct region *next = regions_from(&space->regions, address);
    guest_addr gap = next > space->regions.items ? next[-1].end : 0;
    guest_addr gap_end = next < regions_end(&space->regions) ? next->start : USER_TOP;

    for (size_t zone = 0; zone < ZONES; zone++) {
        guest_addr *from = space->landmarks.search_from[zone];

        for (size_t i = 0; gap_end > MAPPINGS_START + zone * ZONE_DISTANCE && i < SIZE_CLASSES; i++)
            from[i] = min_u64(from[i], gap);
    }
}

/* The tables of a live space are never freed, so a guest that wanders is bounded too. */
static bool attach(struct space *space, const struct region *region)
{
    struct budget *budget = space->budget;
    size_t most = SPARSE_BLOCKS + (budget->limit + READ_ONLY_ALLOWANCE) / BLOCK;
    size_t before = space->paging.blocks;

    errno = ENOMEM;

    bool ok = budget->blocks + size_of(region) / BLOCK < most && space->paging.tables < 2 * most &&
              paging_attach(&space->paging, region->start, region->end);

    budget->blocks += space->paging.blocks - before;
    return ok;
}

/* Gives back the blocks around a range that no backed region needs. */
static bool trim(struct space *space, guest_addr start, guest_addr end)
{
    size_t before = space->paging.blocks;
    guest_addr from = round_down(start, BLOCK);
    bool ok = true;

    end = round_up(end, BLOCK);
    FOR_REGIONS (region, &space->regions, from, end) {
        if (is_backed(region)) {
            ok &= paging_detach(&space->paging, from, region->start);
            from = region->end;
        }
    }
    ok &= paging_detach(&space->paging, from, end);
    space->budget->blocks -= before - space->paging.blocks;
    return ok;
}

/* Puts the host's pages behind a range that is attached and clear. A guest sees no change. */
static bool install(struct space *space, const struct region *region)
{
    /* Only advice: a kernel without huge pages refuses it. */
    if (region->flags & REGION_HUGE)
        paging_advise(&space->paging, round_down(region->start, BLOCK),
                      round_up(region->end, BLOCK), MADV_HUGEPAGE);
    /* A private mapping that nobody writes shows the file's changes too, and needs no write access.
     */
    return !region->source ||
           paging_map(&space->paging, region->start, region->end, region->source->fd,
                      region->offset, (region->flags & REGION_SHARED) && region->source->writable);
}

static bool has_evidence(const struct region *region)
{
    return region->source && (region->rights & PROT_EXEC) && !(region->flags & REGION_WRITTEN) &&
           !region->source->distrusted;
}

int space_publish(struct space *space, const struct region *part)
{
    struct code_list code = {0};

    if (!is_backed(part))
        return 0;
    if (has_evidence(part))
        code = patch_list(&part->source->patch, part->offset, part->end - part->start);
    return check(space, paging_protect(&space->paging, part->start, part->end, part->rights, code));
}

/* What a region becomes when `span` bytes around it get `rights`. */
static struct region with_rights(const struct space *space, struct region region, int rights,
                                 uint64_t span)
{
    /* Evidence ignores data that shares a page of the file with code, so it cannot vouch for that.
     */
    bool was_data = region.rights == PROT_READ && (rights & PROT_EXEC);

    region.rights = rights;
    if (region.source && ((rights & PROT_WRITE) || was_data))
        region.flags |= REGION_WRITTEN;
    if (!rights || is_backed(&region))
        return region;
    if ((region.flags & REGION_NO_RESERVE) &&
        span > min_u64(ON_DEMAND_FROM, space->budget->limit / 4))
        region.flags |= REGION_ON_DEMAND;
    if (!(region.flags & REGION_ON_DEMAND))
        region.flags |= REGION_BACKED;
    return region;
}

/* Leaves the range with no rights, zeros behind it, and no regions. */
static bool wipe(struct space *space, guest_addr start, guest_addr end)
{
    bool ok = true;

    charge(space->budget, usage_of(space, start, end), (struct usage){0});
    FOR_REGIONS (region, &space->regions, start, end) {
        const struct region part = region_part(region, start, end);

        ok &= !is_backed(&part) || paging_clear(&space->paging, part.start, part.end, part.source);
        source_release(part.source, size_of(&part) / PAGE);
    }
    regions_replace(&space->regions, start, end, NULL);
    return ok;
}

int space_unmap(struct space *space, guest_addr start, guest_addr end)
{
    if (!regions_reserve(&space->regions))
        return -ENOMEM;

    bool ok = wipe(space, start, end) && trim(space, start, end);

    reopen_gap(space, start);
    return check(space, ok);
}

int space_map(struct space *space, const struct region *wanted)
{
    const struct region region = with_rights(space, *wanted, wanted->rights, size_of(wanted));
    guest_addr start = region.start, end = region.end;
    struct usage before = usage_of(space, start, end), after = {0};

    add_usage(&after, &region);
    if (!can_afford(space->budget, before, after) || !regions_reserve(&space->regions) ||
        (has_evidence(&region) && !source_prepare_code(region.source)))
        return -ENOMEM;
    if (is_backed(&region) && !attach(space, &region))
        return trim(space, start, end) ? -ENOMEM : check(space, false);
    source_hold(region.source, size_of(&region) / PAGE);

    int error = check(space, wipe(space, start, end));

    regions_replace(&space->regions, start, end, &region);
    charge(space->budget, (struct usage){0}, after);
    if (error || !is_backed(&region))
        return error || !before.backed ? error : check(space, trim(space, start, end));
    if (install(space, &region))
        return space_publish(space, &region);
    /* As on Linux, a file that cannot be mapped leaves a hole. */
    error = -errno;
    return space_unmap(space, start, end) ? check(space, false) : error;
}

static struct region changed(const struct space *space, const struct region *region,
                             guest_addr start, guest_addr end, int rights)
{
    struct region part = region_part(region, start, end);

    if (rights != SAME_RIGHTS)
        return with_rights(space, part, rights, end - start);
    part.flags |= REGION_BACKED;
    return part;
}

/* Undoes prepare() for the regions that are not backed. */
static bool abandon(struct space *space, guest_addr start, guest_addr end, guest_addr installed,
                    int rights)
{
    bool ok = true;

    FOR_REGIONS (region, &space->regions, start, installed) {
        const struct region part = changed(space, region, start, end, rights);

        if (part.source && is_backed(&part) && !is_backed(region))
            ok &= paging_clear(&space->paging, part.start, part.end, true);
    }
    return trim(space, start, end) && ok;
}

/* Does all that can fail in a change of rights or of backing, and charges for it. */
static int prepare(struct space *space, guest_addr start, guest_addr end, int rights)
{
    struct usage before = usage_of(space, start, end), after = {0};

    FOR_REGIONS (region, &space->regions, start, end) {
        const struct region part = changed(space, region, start, end, rights);

        if ((part.flags & REGION_READ_ONLY) && (part.rights & PROT_WRITE))
            return -EACCES;
        if (has_evidence(&part) && !source_prepare_code(part.source))
            return -ENOMEM;
        add_usage(&after, &part);
    }
    if (!can_afford(space->budget, before, after) || !regions_reserve(&space->regions))
        return -ENOMEM;
    FOR_REGIONS (region, &space->regions, start, end) {
        const struct region part = changed(space, region, start, end, rights);

        if (!is_backed(&part) || is_backed(region))
            continue;

        bool attached = attach(space, &part);

        if (!attached || !install(space, &part))
            return abandon(space, start, end, attached ? part.end : part.start, rights)
                       ? -ENOMEM
                       : check(space, false);
    }
    charge(space->budget, before, after);
    return 0;
}

static int change(struct space *space, guest_addr start, guest_addr end, int rights)
{
    int error = prepare(space, start, end, rights);

    if (error)
        return error;
    regions_isolate(&space->regions, start, end);
    FOR_REGIONS (region, &space->regions, start, end) {
        const struct region old = *region;

        *region = changed(space, region, start, end, rights);
        if (!error && (region->rights != old.rights || region->flags != old.flags))
            error = space_publish(space, region);
    }
    regions_merge(&space->regions, start, end);
    return error;
}

int space_protect(struct space *space, guest_addr start, guest_addr end, int rights)
{
    return change(space, start, end, rights);
}

int space_back(struct space *space, guest_addr start, guest_addr end)
{
    return change(space, start, end, SAME_RIGHTS);
}

int space_discard(struct space *space, guest_addr start, guest_addr end)
{
    const unsigned refundable = REGION_NO_RESERVE | REGION_ON_DEMAND;
    int error = 0;

    while (!error && start < end) {
        struct region part = region_part(regions_from(&space->regions, start), start, end);

        start = part.end;
        if (!is_backed(&part))
            continue;
        part.flags &= ~(unsigned)REGION_BACKED;
        if ((part.flags & refundable) == refundable)
            error = space_map(space, &part);
        else if (!paging_advise(&space->paging, part.start, part.end, MADV_DONTNEED))
            error = -errno;
    }
    return error;
}

int space_set_flag(struct space *space, guest_addr start, guest_addr end, unsigned flag, bool on)
{
    if (!regions_reserve(&space->regions))
        return -ENOMEM;
    regions_isolate(&space->regions, start, end);
    FOR_REGIONS (region, &space->regions, start, end)
        region->flags = on ? region->flags | flag : region->flags & ~flag;
    regions_merge(&space->regions, start, end);
    return 0;
}
