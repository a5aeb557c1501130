#include "vmm/mm/access.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "vmm/mm/guard.h"

/* On x86 any right allows reading. */
int guest_check(struct space *space, guest_addr start, uint64_t size, int rights)
{
    guest_addr checked = start, end = start + size;
    bool backed = true;

    if (!size)
        return 0;
    if (!is_user_range(start, size))
        return -EFAULT;
    FOR_REGIONS (region, &space->regions, start, end) {
        if (region->start > checked ||
            !(rights == PROT_READ ? region->rights : region->rights & rights))
            return -EFAULT;
        backed &= (region->flags & REGION_BACKED) != 0;
        checked = region->end;
    }
    if (checked < end)
        return -EFAULT;
    return backed || space_back(space, round_down(start, PAGE), round_up(end, PAGE)) == 0 ? 0
                                                                                          : -EFAULT;
}

static int copy(struct space *space, guest_addr address, char *buffer, uint64_t size, int rights)
{
    if (guest_check(space, address, size, rights))
        return -EFAULT;
    for (uint64_t part; (part = size); address += part, buffer += part, size -= part) {
        char *host = paging_span(&space->paging, address, &part);

        if (!guard_copy(space->memory->copied, rights == PROT_WRITE ? host : buffer,
                        rights == PROT_WRITE ? buffer : host, part))
            return -EFAULT;
    }
    return 0;
}

int guest_read(struct space *space, void *to, guest_addr from, uint64_t size)
{
    return copy(space, from, to, size, PROT_READ);
}

int guest_write(struct space *space, guest_addr to, const void *from, uint64_t size)
{
    return copy(space, to, (char *)from, size, PROT_WRITE);
}

int guest_read_string(struct space *space, char *to, guest_addr from, uint64_t capacity)
{
    /* In steps that never cross a page, since the string may end just before a bad one. */
    const uint64_t step = 128;

    for (uint64_t done = 0, size; done < capacity; done += size) {
        size = min_u64(step - (from + done) % step, capacity - done);
        if (guest_read(space, to + done, from + done, size))
            return -EFAULT;
        if (memchr(to + done, '\0', size))
            return 0;
    }
    return -ENAMETOOLONG;
}

int guest_compare_exchange(struct space *space, guest_addr at, uint32_t *expected, uint32_t value)
{
    uint64_t size = sizeof(value);
    uint32_t wanted = *expected;

    if (guest_check(space, at, size, PROT_WRITE) ||
        !guard_compare_exchange(paging_span(&space->paging, at, &size), expected, value))
        return -EFAULT;
    return *expected == wanted ? 0 : -EAGAIN;
}

static int transfer_copy(const struct transfer *transfer, uint64_t skip, char *buffer,
                         uint64_t size, int rights)
{
    for (const struct piece *piece = transfer->pieces; size; piece++) {
        uint64_t skipped = min_u64(skip, piece->size);
        uint64_t part = min_u64(size, piece->size - skipped);

        if (copy(transfer->space, piece->start + skipped, buffer, part, rights))
            return -EFAULT;
        skip -= skipped;
        buffer += part;
        size -= part;
    }
    return 0;
}

int transfer_read(const struct transfer *transfer, uint64_t skip, void *to, uint64_t size)
{
    return transfer_copy(transfer, skip, to, size, PROT_READ);
}

int transfer_write(const struct transfer *transfer, uint64_t skip, const void *from, uint64_t size)
{
    return transfer_copy(transfer, skip, (char *)from, size, PROT_WRITE);
}

int transfer_in_place(const struct transfer *transfer, uint64_t skip, int rights,
                      struct iovec vectors[PIECES_MAX])
{
    int count = 0;

    for (const struct piece *piece = transfer->pieces; piece < transfer->pieces + transfer->count;
         piece++) {
        uint64_t done = min_u64(skip, piece->size);

        skip -= done;
        if (guest_check(transfer->space, piece->start + done, piece->size - done, rights))
            return -EFAULT;
        for (uint64_t size; count < PIECES_MAX && (size = piece->size - done); done += size) {
            vectors[count].iov_base =
                paging_span(&transfer->space->paging, piece->start + done, &size);
            vectors[count++].iov_len = size;
        }
    }
    return count;
}
