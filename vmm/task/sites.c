#include "vmm/task/sites.h"

#include <stdlib.h>
#include <string.h>

static bool is_before(const struct trap_site *a, const struct trap_site *b)
{
    if (a->source != b->source)
        return (uintptr_t)a->source < (uintptr_t)b->source;
    return a->source ? a->offset < b->offset : a->address < b->address;
}

static size_t index_for(const struct guest_result *result, const struct trap_site *site)
{
    size_t low = 0, high = result->site_count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (is_before(&result->sites[middle], site))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool insert(struct guest_result *result, size_t index, const struct trap_site *site)
{
    size_t count = result->site_count;
    struct trap_site *sites = result->sites;

    if (count == TRAP_SITES_MAX ||
        (!(count & (count - 1)) &&
         !(sites = reallocarray(sites, count ? 2 * count : 1, sizeof(*sites)))))
        return false;
    memmove(sites + index + 1, sites + index, (count - index) * sizeof(*sites));
    sites[index] = *site;
    source_hold(site->source, 1);
    result->sites = sites;
    result->site_count++;
    return true;
}

void sites_add(struct guest_result *result, const struct space *space, guest_addr address,
               unsigned traps)
{
    const struct region *region = regions_at(&space->regions, address);
    struct trap_site site = {.fd = -1, .address = address, .traps = traps};

    if (region && region->source && region->source->path && !region->source->writable) {
        site.source = region->source;
        site.file = site.source->path;
        site.fd = site.source->fd;
        site.offset = region->offset + (address - region->start);
    }

    size_t index = index_for(result, &site);

    if (index < result->site_count && !is_before(&site, &result->sites[index]))
        result->sites[index].traps += traps;
    else if (!insert(result, index, &site))
        result->unlisted_traps += traps;
}

void sites_free(struct guest_result *result)
{
    for (size_t i = 0; i < result->site_count; i++)
        source_release(result->sites[i].source, 1);
    free(result->sites);
}
