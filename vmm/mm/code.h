/* Gathering the patch gate's evidence on demand, and withdrawing it. */
#ifndef VMM_CODE_H
#define VMM_CODE_H

#include "vmm/mm/space.h"

/* After a scan exit: examines the page, for every space that maps it. False, with errno, on
 * failure. */
bool code_examine(struct space *space, guest_addr address);

/* Call before a guest changes a file. Code that is mapped from it is closed whole from then on. */
void code_distrust(struct memory *memory, dev_t device, ino_t inode);

#endif
