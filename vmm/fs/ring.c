#include "vmm/fs/ring.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A stretch of the queue is `first` bytes at `at`, and the rest at the start of the buffer. */
struct ring_stretch {
    char *at;
    uint64_t first;
};

static struct ring_stretch stretch_of(const struct ring *ring, uint64_t offset, uint64_t size)
{
    uint64_t index = (ring->start + offset) & (ring->capacity - 1);

    return (struct ring_stretch){ring->bytes + index, min_u64(size, ring->capacity - index)};
}

void ring_peek(const struct ring *ring, void *to, uint64_t size)
{
    struct ring_stretch part = stretch_of(ring, 0, size);

    memcpy(mempcpy(to, part.at, part.first), ring->bytes, size - part.first);
}

void ring_put(struct ring *ring, const void *from, uint64_t size)
{
    struct ring_stretch part = stretch_of(ring, ring->used, size);

    memcpy(part.at, from, part.first);
    memcpy(ring->bytes, (const char *)from + part.first, size - part.first);
    ring->used += size;
}

int ring_to_guest(const struct ring *ring, uint64_t offset, const struct transfer *to,
                  uint64_t skip, uint64_t size)
{
    if (!size)
        return 0;

    struct ring_stretch part = stretch_of(ring, offset, size);

    return transfer_write(to, skip, part.at, part.first) ||
                   transfer_write(to, skip + part.first, ring->bytes, size - part.first)
               ? -EFAULT
               : 0;
}

int ring_from_guest(struct ring *ring, const struct transfer *from, uint64_t skip, uint64_t size)
{
    if (!size)
        return 0;

    struct ring_stretch part = stretch_of(ring, ring->used, size);

    if (transfer_read(from, skip, part.at, part.first) ||
        transfer_read(from, skip + part.first, ring->bytes, size - part.first))
        return -EFAULT;
    ring->used += size;
    return 0;
}

/* Starting again at the front keeps a lightly used queue in the cache. */
void ring_drop(struct ring *ring, uint64_t size)
{
    ring->used -= size;
    ring->start = ring->used ? ring->start + size : 0;
}

bool ring_reserve(struct ring *ring, uint64_t size, struct budget *budget)
{
    uint64_t capacity = max_u64(ring->capacity, PAGE), used = ring->used;

    if (size <= ring->capacity - used)
        return true;
    while (capacity < used + size)
        capacity *= 2;

    char *bytes = malloc(capacity);

    if (!bytes || !budget_charge(budget, capacity)) {
        free(bytes);
        return false;
    }
    if (used)
        ring_peek(ring, bytes, used);
    ring_free(ring, budget);
    *ring = (struct ring){.bytes = bytes, .capacity = capacity, .used = used};
    return true;
}

void ring_free(struct ring *ring, struct budget *budget)
{
    budget_refund(budget, ring->capacity);
    free(ring->bytes);
}
