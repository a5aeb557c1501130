#include "vcpu/gate/patch.h"

#include <stdlib.h>
#include <string.h>

/*
 * `push es`, which 64-bit mode lacks. It faults, so RIP stays on the instruction. With int3, KVM
 * would not show a queued #BP when a timer interrupts it, and the wrong context could take it.
 */
#define TRAPPING_BYTE 0x06

static int by_address(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

    return (x > y) - (x < y);
}

static const uint64_t *find(const uint64_t *addresses, size_t count, uint64_t address)
{
    return count ? bsearch(&address, addresses, count, sizeof(address), by_address) : NULL;
}

uint64_t patch_frame(const struct patch *patch, uint64_t address)
{
    const uint64_t *page = find(patch->pages, patch->page_count, round_down(address, PAGE));

    return page ? patch->frames + (uint64_t)(page - patch->pages) * PAGE : 0;
}

bool patch_is_site(const struct patch *patch, uint64_t address)
{
    return find(patch->scan->sites, patch->scan->site_count, address);
}

static bool starts_page(const struct scan *scan, size_t site)
{
    return site == 0 || scan->sites[site] / PAGE != scan->sites[site - 1] / PAGE;
}

bool patch_create(struct patch *patch, struct vm *vm, const struct code *code,
                  const struct scan *scan)
{
    const struct code_range *range = code->ranges;
    uint8_t *copy = NULL;
    size_t count = 0;

    for (size_t i = 0; i < scan->site_count; i++)
        count += starts_page(scan, i);
    *patch = (struct patch){.scan = scan, .pages = calloc(count + 1, sizeof(*patch->pages))};
    if (!patch->pages || !(patch->frames = vm_allocate(vm, count * PAGE, PAGE)))
        return false;
    for (size_t i = 0; i < scan->site_count; i++) {
        uint64_t site = scan->sites[i];

        while (site >= range->address + range->size)
            range++;
        if (starts_page(scan, i)) {
            copy = vm_pool_at(vm, patch->frames + patch->page_count * PAGE);
            memcpy(copy, range->bytes + (site - range->address) - site % PAGE, PAGE);
            patch->pages[patch->page_count++] = round_down(site, PAGE);
        }
        copy[site % PAGE] = TRAPPING_BYTE;
    }
    return true;
}

void patch_destroy(struct patch *patch)
{
    free(patch->pages);
    *patch = (struct patch){0};
}
