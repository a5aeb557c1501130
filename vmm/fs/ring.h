/* A queue of bytes between guests' buffers. It grows as it fills, so an idle pipe costs nothing. */
#ifndef VMM_RING_H
#define VMM_RING_H

#include "vmm/mm/access.h"

/* It starts from zeros. */
struct ring {
    char *bytes;
    uint64_t capacity, start, used;
};

/* Makes room for `size` more bytes. False if the budget or memory ran out. */
bool ring_reserve(struct ring *ring, uint64_t size, struct budget *budget);
void ring_free(struct ring *ring, struct budget *budget);

/* These append to the queue, in reserved room. After -EFAULT it is as it was. */
void ring_put(struct ring *ring, const void *from, uint64_t size);
int ring_from_guest(struct ring *ring, const struct transfer *from, uint64_t skip, uint64_t size);

/* These copy from its front, or from `offset` bytes behind that, and remove nothing. */
void ring_peek(const struct ring *ring, void *to, uint64_t size);
int ring_to_guest(const struct ring *ring, uint64_t offset, const struct transfer *to,
                  uint64_t skip, uint64_t size);

void ring_drop(struct ring *ring, uint64_t size);

#endif
