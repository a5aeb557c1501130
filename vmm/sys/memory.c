/* The calls that make, move and remove mappings. */
#include <sys/mman.h>

#include "vmm/load/map.h"
#include "vmm/mm/code.h"
#include "vmm/mm/copy.h"
#include "vmm/mm/warm.h"
#include "vmm/sys/syscall.h"

/* Each is a mapping of the monitor's too, and Linux gives all guests together some 65,000. */
#define FILE_MAPPINGS_MAX 4096
#define LOWEST_ADDRESS    (64 * KIB)
#define LOW_START         (1 * GIB) /* MAP_32BIT's range */
#define LOW_END           (2 * GIB)
#define USUAL_STACK       (9 * MIB) /* a larger one is as good as MAP_NORESERVE */

SYSCALL(brk, guest_addr wanted)
{
    struct space *space = thread->space;
    struct landmarks *marks = &space->landmarks;
    guest_addr old_end = round_up(marks->brk, PAGE), new_end = round_up(wanted, PAGE);
    bool ok = wanted >= marks->brk_start && wanted <= BRK_END;

    if (ok && new_end > old_end)
        ok = !regions_overlap(&space->regions, old_end, new_end) &&
             !map_heap(space, old_end, new_end, PROT_READ | PROT_WRITE);
    else if (ok && new_end < old_end)
        ok = !space_unmap(space, new_end, old_end);
    if (ok)
        marks->brk = wanted;
    return (long)marks->brk;
}

static bool has_room_for_file(const struct thread *thread)
{
    const struct space *space = thread->space;
    size_t files = 0;

    if (space->regions.count >= FILE_MAPPINGS_MAX)
        FOR_REGIONS (region, &space->regions, 0, USER_TOP)
            files += region->source && region->source != thread->process->program &&
                     region->start != VDSO_START;
    return files < FILE_MAPPINGS_MAX;
}

/* Gives the region its source, with a hold, if it needs one. */
static int find_source(const struct thread *thread, const struct mappable *file,
                       struct region *region)
{
    struct space *space = thread->space;
    bool shared = region->flags & REGION_SHARED;
    uint64_t size = region->end - region->start;

    if (file->host_fd < 0 && !shared)
        return 0;
    if (!has_room_for_file(thread))
        return -ENOMEM;
    if (file->host_fd < 0) {
        region->source = source_create(space->memory, space->budget, size);
        return region->source ? 0 : -ENOMEM;
    }
    if (shared && !file->writable) {
        if (region->rights & PROT_WRITE)
            return -EACCES;
        region->flags |= REGION_READ_ONLY;
    }
    if (region->offset > INT64_MAX - size)
        return -EOVERFLOW;
    if (!(region->source =
              source_open(space->memory, file->host_fd, file->path, shared && file->writable)))
        return -ENOMEM;
    if (region->source->writable)
        code_distrust(space->memory, region->source->stat.st_dev, region->source->stat.st_ino);
    return 0;
}

static long choose_address(struct space *space, guest_addr wanted, const struct region *region,
                           int flags)
{
    uint64_t size = region->end - region->start;
    guest_addr hint = round_down(wanted, PAGE), found;
    bool fits = hint >= LOWEST_ADDRESS && is_user_range(hint, size);
    bool vacant = fits && !regions_overlap(&space->regions, hint, hint + size);

    if (flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) {
        if (hint != wanted)
            return -EINVAL;
        if (!fits)
            return hint < LOWEST_ADDRESS ? -EPERM : -ENOMEM;
        return vacant || !(flags & MAP_FIXED_NOREPLACE) ? (long)hint : -EEXIST;
    }
    if (vacant)
        return (long)hint;
    found = flags & MAP_32BIT ? regions_find_gap(&space->regions, LOW_START, LOW_END, size, PAGE)
            : (flags & MAP_STACK) ? space_place(space, ZONE_SMALL_PAGES, size, PAGE)
                                  : warm_place(space, region);
    return found ? (long)found : -ENOMEM;
}

SYSCALL(mmap, guest_addr wanted, uint64_t length, int rights, int flags, int fd, uint64_t offset)
{
    struct mappable file = {.host_fd = -1};
    uint64_t size = round_up(length, PAGE);
    int type = flags & MAP_TYPE;
    int error = offset % PAGE           ? -EINVAL
                : flags & MAP_ANONYMOUS ? 0
                                        : file_mappable(thread->process, fd, &file);

    if (error)
        return error;
    if (!length || (type != MAP_PRIVATE && type != MAP_SHARED && type != MAP_SHARED_VALIDATE))
        return -EINVAL;
    if (length > USER_TOP || (flags & MAP_HUGETLB))
        return -ENOMEM;

    bool is_stack = flags & MAP_STACK;
    struct region region = {
        .end = size,
        .rights = rights & ALL_RIGHTS,
        .flags =
            (type == MAP_PRIVATE ? 0 : REGION_SHARED) |
            ((flags & MAP_NORESERVE) || (is_stack && size > USUAL_STACK) ? REGION_NO_RESERVE : 0),
        .offset = file.host_fd < 0 ? 0 : offset};

    if ((error = find_source(thread, &file, &region)))
        return error;

    long start = choose_address(thread->space, wanted, &region, flags);

    if (start >= 0) {
        region.start = (guest_addr)start;
        region.end = region.start + size;
        /* Only ld.so still passes MAP_DENYWRITE. */
        error = is_stack                  ? space_map(thread->space, &region)
                : (flags & MAP_DENYWRITE) ? warm_map_segment(thread->space, &region)
                                          : warm_map(thread->space, &region);
    }
    source_release(region.source, 1);
    return error ? error : start;
}

SYSCALL(munmap, guest_addr start, uint64_t length)
{
    if (start % PAGE || !length || start > USER_END || length > USER_END - start)
        return -EINVAL;

    guest_addr end = min_u64(start + round_up(length, PAGE), USER_TOP);

    if (start >= end)
        return 0;
    warm_judge(thread->space, start, end);
    return space_unmap(thread->space, start, end);
}

/* Moves the range to `to` or, if that is 0, grows it where it is or wherever there is room. */
static long remap(struct space *space, guest_addr from, uint64_t old_size, guest_addr to,
                  uint64_t new_size, bool may_move)
{
    struct region mapping;

    if (!space_mapping(space, from, from + old_size, &mapping))
        return -EFAULT;

    struct region whole = mapping;

    whole.end = from + new_size;
    if (!to && is_user_range(from, new_size) &&
        !regions_overlap(&space->regions, mapping.end, whole.end)) {
        const struct region growth = region_part(&whole, mapping.end, whole.end);
        int error = space_map(space, &growth);

        return error ? error : (long)from;
    }
    if (!to && (!may_move || !(to = warm_place(space, &whole))))
        return -ENOMEM;

    int error = space_move(space, &mapping, to, new_size);

    return error ? error : (long)to;
}

SYSCALL(mremap, guest_addr from, uint64_t old_length, uint64_t new_length, uint64_t flags,
        guest_addr to)
{
    struct space *space = thread->space;
    uint64_t old_size = round_up(old_length, PAGE), new_size = round_up(new_length, PAGE);

    if ((flags & ~(uint64_t)(MREMAP_MAYMOVE | MREMAP_FIXED)) || flags == MREMAP_FIXED ||
        from % PAGE || !old_size || !new_size || new_size > USER_END)
        return -EINVAL;
    if (!is_user_range(from, old_size) || !regions_at(&space->regions, from))
        return -EFAULT;
    if (flags & MREMAP_FIXED) {
        if (to % PAGE || to > USER_END - new_size || (to < from + old_size && from < to + new_size))
            return -EINVAL;
        if (to < LOWEST_ADDRESS || !is_user_range(to, new_size))
            return -ENOMEM;
        return remap(space, from, old_size, to, new_size, true);
    }
    if (new_size > old_size)
        return remap(space, from, old_size, 0, new_size, flags & MREMAP_MAYMOVE);

    int error = new_size < old_size ? space_unmap(space, from + new_size, from + old_size) : 0;

    return error ? error : (long)from;
}

const struct syscall memory_calls[] = {CALL(brk), CALL(mmap), CALL(munmap), CALL(mremap), {0}};
