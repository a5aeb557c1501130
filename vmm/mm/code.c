#include "vmm/mm/code.h"

#include <sys/mman.h>

/* Brings every space's view of [first, last) of a file up to date. */
static bool publish_everywhere(const struct source *source, uint64_t first, uint64_t last)
{
    struct space *space;
    int error = 0;

    LIST_FOREACH (space, &source->memory->spaces, link) {
        FOR_REGIONS (region, &space->regions, 0, USER_TOP) {
            uint64_t from = max_u64(first, region->offset);
            uint64_t to = min_u64(last, region->offset + (region->end - region->start));

            if (region->source != source || !(region->rights & PROT_EXEC) || from >= to)
                continue;

            const struct region part = region_part(region, region->start + (from - region->offset),
                                                   region->start + (to - region->offset));

            error |= space_publish(space, &part);
        }
    }
    return !error;
}

bool code_examine(struct space *space, guest_addr address)
{
    const struct region *region = regions_at(&space->regions, address);
    guest_addr page = round_down(address, PAGE);
    const uint8_t *copy;

    if (!region || !(region->flags & REGION_BACKED))
        return true;
    /* Another vCPU came first, or this one had the old entry cached. */
    if (paging_code_at(&space->paging, address, &copy) != CODE_UNEXAMINED)
        return paging_refresh(&space->paging, page);

    struct source *source = region->source;
    uint64_t offset = region->offset + (page - region->start);

    if (!patch_examine(&source->patch, offset))
        return false;
    space->memory->examined_sources += !source->examined;
    source->examined = true;
    return publish_everywhere(source, offset, offset + PAGE);
}

void code_distrust(struct memory *memory, dev_t device, ino_t inode)
{
    struct source *source;

    TAILQ_FOREACH (source, &memory->sources, link) {
        if (source->patch.pages && !source->distrusted && source_is_file(source, device, inode)) {
            source->distrusted = true;
            /* A failure is noted in `memory`, and ends the run. */
            publish_everywhere(source, 0, UINT64_MAX);
        }
    }
}
