/*
 * Each page that a guest touches first costs a fault in KVM, several times the native one. Huge
 * host pages, or pages that are populated beforehand, avoid most of those, but are wasted on a
 * guest that uses little of what it maps. So a space gets them on credit, which it earns back by
 * filling them.
 */
#ifndef VMM_WARM_H
#define VMM_WARM_H

#include "vmm/mm/space.h"

/* As space_place(), for a region of this size and kind. */
guest_addr warm_place(struct space *space, const struct region *region);

/* As space_map(), for a mapping that the guest is likely to write to soon. */
int warm_map(struct space *space, const struct region *region);

/* The same for a segment of a program or a library. Its variables no longer follow the file. */
int warm_map_segment(struct space *space, const struct region *region);

/* Call before the guest unmaps a range. */
void warm_judge(struct space *space, guest_addr start, guest_addr end);

/* Zeroes anonymous pages that are backed and new, which is cheaper than the guest's faults. */
void warm_zero(struct space *space, guest_addr start, guest_addr end);

#endif
