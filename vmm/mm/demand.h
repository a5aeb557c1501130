/* Page faults that are the monitor's to mend. */
#ifndef VMM_DEMAND_H
#define VMM_DEMAND_H

#include "vmm/mm/space.h"

enum page_fault {
    FAULT_MENDED, /* try the instruction again */
    FAULT_UNMAPPED,
    FAULT_PROTECTED,
    FAULT_PAST_END, /* of a mapped file */
    FAULT_NO_MEMORY,
};

/* `error` is the processor's code. */
enum page_fault space_fault(struct space *space, guest_addr address, uint32_t error);

/*
 * KVM does not say which page the host could not give. This takes away every page that lies past
 * the end of its file, so that a second try faults with an address. False if there is none.
 */
bool space_hide_missing_pages(struct space *space);

#endif
