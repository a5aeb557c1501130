/* Counting a guest's traps by the instruction that caused them. */
#ifndef VMM_SITES_H
#define VMM_SITES_H

#include "vmm/mm/space.h"
#include "vmm/result.h"

/* Traps for which there is no room, or no memory, are counted as unlisted. */
void sites_add(struct guest_result *result, const struct space *space, guest_addr address,
               unsigned traps);
void sites_free(struct guest_result *result);

#endif
