/* Copying mappings, for fork and mremap. Only pages that were touched are copied. */
#ifndef VMM_COPY_H
#define VMM_COPY_H

#include "vmm/mm/space.h"

/* A new space, or NULL if memory ran out. No thread may be running in `parent`. */
struct space *space_fork(struct space *parent);

/* What a guest takes for the one mapping that holds a range, cut to it. False if there is none. */
bool space_mapping(const struct space *space, guest_addr start, guest_addr end,
                   struct region *mapping);

/* Moves such a mapping to a range of another size, which must not overlap it. */
int space_move(struct space *space, const struct region *mapping, guest_addr to, uint64_t new_size);

#endif
