#include "vmm/mm/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "vmm/mm/access.h"

#define DENSE_MIN   (128 * KIB) /* where malloc starts to map blocks of their own */
#define SMALL_HEAP  (256 * KIB) /* a program that needs no more gets no huge page */
#define STACK_SIZE  (8 * MIB)
#define HOST_RIGHTS (PROT_READ | PROT_WRITE)

static guest_addr zone_start(const struct memory *memory, enum zone zone)
{
    uint64_t size = memory->space.size;

    return zone == ZONE_DENSE ? size / 4
                              : size / 2 + STACK_GUARD + memory->stack_size + STACK_GUARD;
}

static guest_addr zone_end(const struct memory *memory, enum zone zone)
{
    return zone == ZONE_DENSE ? memory->space.size / 2 : memory->space.size;
}

/* Only advice: a kernel without huge pages refuses it. */
static void advise(const struct memory *memory, guest_addr start, guest_addr end)
{
    guest_addr huge_start = max_u64(start, memory->huge_start);
    guest_addr huge_end = min_u64(end, zone_end(memory, ZONE_DENSE));

    madvise(memory->space.window + start, end - start, MADV_NOHUGEPAGE);
    if (huge_start < huge_end)
        madvise(memory->space.window + huge_start, huge_end - huge_start, MADV_HUGEPAGE);
}

bool memory_create(struct memory *memory, struct vm *vm, uint64_t size, uint64_t limit,
                   const struct program *program, uint64_t *copied)
{
    const struct segment *last = &program->segments[program->segment_count - 1];

    *memory = (struct memory){
        .program = program,
        .limit = limit,
        .huge_start = round_up(last->file_end + SMALL_HEAP, HUGE_PAGE),
        .stack_size = min_u64(STACK_SIZE, round_up(limit / 4, PAGE)),
        .copied = copied,
    };
    memory->brk_start = max_u64(last->end, memory->huge_start - SMALL_HEAP);
    if (!regions_reserve(&memory->regions) ||
        !space_create(&memory->space, vm, size, program->patch.scan ? &program->patch : NULL))
        return false;
    /* Slots are never given back, so a guest that wanders over its window must not use up the VM's.
     */
    memory->space.chunk_limit = 2 * (limit + READ_ONLY_ALLOWANCE) / CHUNK;
    advise(memory, 0, size);
    return true;
}

void memory_destroy(struct memory *memory)
{
    space_destroy(&memory->space);
    free(memory->regions.items);
}

bool memory_in_window(const struct memory *memory, guest_addr start, uint64_t size)
{
    return start <= memory->space.size && size <= memory->space.size - start;
}

static guest_addr place_in(struct memory *memory, enum zone zone, guest_addr from, uint64_t size)
{
    uint64_t alignment = zone == ZONE_DENSE && size >= HUGE_PAGE ? HUGE_PAGE : PAGE;
    guest_addr start = regions_find_gap(&memory->regions, max_u64(from, zone_start(memory, zone)),
                                        zone_end(memory, zone), size, alignment);

    if (start)
        memory->search_from[zone] = start;
    return start;
}

guest_addr memory_place(struct memory *memory, uint64_t size, int rights, bool is_stack)
{
    enum zone zone = rights && !is_stack && size >= DENSE_MIN ? ZONE_DENSE : ZONE_SPARSE;
    guest_addr start = place_in(memory, zone, memory->search_from[zone], size);

    for (unsigned i = 0; !start && i < ZONES; i++)
        start = place_in(memory, (zone + i) % ZONES, 0, size);
    return start;
}

static uint64_t bytes_with(const struct memory *memory, guest_addr start, guest_addr end,
                           int rights)
{
    uint64_t total = 0;

    FOR_REGIONS (region, &memory->regions, start, end)
        if (region->rights & rights)
            total += min_u64(region->end, end) - max_u64(region->start, start);
    return total;
}

bool memory_any(const struct memory *memory, guest_addr start, guest_addr end, int rights)
{
    return bytes_with(memory, start, end, rights) != 0;
}

static bool back(struct memory *memory, guest_addr start, guest_addr end)
{
    uint64_t allowed = memory->limit + READ_ONLY_ALLOWANCE;

    return end - start <= allowed && space_back(&memory->space, start, end - start);
}

/* Does all that can fail cleanly in giving a range `rights`, and charges for it. */
static bool admit(struct memory *memory, guest_addr start, guest_addr end, int rights,
                  bool needs_host)
{
    uint64_t writable = memory->writable - bytes_with(memory, start, end, PROT_WRITE) +
                        (rights & PROT_WRITE ? end - start : 0);
    uint64_t accessible =
        memory->accessible - bytes_with(memory, start, end, ~0) + (rights ? end - start : 0);

    if (writable > memory->limit || accessible > memory->limit + READ_ONLY_ALLOWANCE ||
        !regions_reserve(&memory->regions) || (needs_host && !back(memory, start, end)))
        return false;
    memory->writable = writable;
    memory->accessible = accessible;
    return true;
}

static int check(struct memory *memory, bool ok)
{
    if (!ok && !memory->broken)
        memory->broken = errno;
    return ok ? 0 : -EIO;
}

static bool map_host(const struct memory *memory, guest_addr start, guest_addr end, int flags,
                     int fd, uint64_t offset)
{
    return mmap(memory->space.window + start, end - start, HOST_RIGHTS,
                flags | MAP_FIXED | MAP_NORESERVE, fd, (off_t)offset) != MAP_FAILED;
}

/* Leaves the range with no rights, and zeros behind it. */
static bool wipe(struct memory *memory, guest_addr start, guest_addr end)
{
    FOR_REGIONS (region, &memory->regions, start, end) {
        guest_addr first = max_u64(region->start, start), last = min_u64(region->end, end);

        if (!space_clear(&memory->space, first, last - first))
            return false;
        if (region->backing == BACKING_ANONYMOUS)
            continue;
        if (!map_host(memory, first, last, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))
            return false;
        advise(memory, first, last);
    }
    return true;
}

int memory_map(struct memory *memory, const struct region *region, int fd, uint64_t offset)
{
    guest_addr start = region->start, end = region->end;
    /* KVM maps a page's neighbours with it, but only those that the host has present and writable.
     */
    int flags = region->backing == BACKING_IMAGE ? MAP_SHARED | MAP_POPULATE : MAP_PRIVATE;

    if (!admit(memory, start, end, region->rights, region->rights || region->backing))
        return -ENOMEM;

    bool ok =
        wipe(memory, start, end) &&
        (region->backing == BACKING_ANONYMOUS || map_host(memory, start, end, flags, fd, offset)) &&
        (!region->rights || space_protect(&memory->space, start, end - start, region->rights));

    regions_replace(&memory->regions, start, end, region);
    return check(memory, ok);
}

int memory_unmap(struct memory *memory, guest_addr start, guest_addr end)
{
    if (!admit(memory, start, end, PROT_NONE, false))
        return -ENOMEM;

    bool ok = wipe(memory, start, end);

    regions_replace(&memory->regions, start, end, NULL);
    for (enum zone zone = 0; zone < ZONES; zone++)
        if (end > zone_start(memory, zone) && start < zone_end(memory, zone))
            memory->search_from[zone] = min_u64(memory->search_from[zone], start);
    return check(memory, ok);
}

/* Before image pages become writable, the guest gets a view of them that is its own. */
static bool unshare_image(const struct memory *memory, guest_addr start, guest_addr end)
{
    const struct program *program = memory->program;

    FOR_REGIONS (region, &memory->regions, start, end) {
        guest_addr first = max_u64(region->start, start);

        if (region->backing == BACKING_IMAGE &&
            !map_host(memory, first, min_u64(region->end, end), MAP_PRIVATE, program->image_fd,
                      first - program->segments[0].start))
            return false;
    }
    return true;
}

int memory_protect(struct memory *memory, guest_addr start, guest_addr end, int rights)
{
    if (!regions_cover(&memory->regions, start, end) || !admit(memory, start, end, rights, rights))
        return -ENOMEM;

    bool ok = (!(rights & PROT_WRITE) || unshare_image(memory, start, end)) &&
              space_protect(&memory->space, start, end - start, rights);

    if (ok)
        regions_protect(&memory->regions, start, end, rights);
    return check(memory, ok);
}

int memory_discard(struct memory *memory, guest_addr start, guest_addr end)
{
    if (!regions_cover(&memory->regions, start, end))
        return -ENOMEM;
    return madvise(memory->space.window + start, end - start, MADV_DONTNEED) ? -errno : 0;
}

int memory_move(struct memory *memory, guest_addr from, uint64_t old_size, guest_addr to,
                uint64_t new_size)
{
    const struct region region = {to, to + new_size, regions_from(&memory->regions, from)->rights,
                                  BACKING_ANONYMOUS};
    uint64_t size = min_u64(old_size, new_size);

    /* As on Linux, the old range does not count against the new one. */
    uint64_t credit = region.rights & PROT_WRITE ? old_size : 0;

    /* The copy touches every page, whatever its rights. */
    if (size > memory->limit || !back(memory, from, from + size) || !back(memory, to, to + size))
        return -ENOMEM;
    memory->limit += credit;

    int error = memory_map(memory, &region, -1, 0);

    if (!error) {
        copy_pages(memory, to, memory->space.window + from, size);
        error = memory_unmap(memory, from, from + old_size);
    }
    memory->limit -= credit;
    return error;
}
