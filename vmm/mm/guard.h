/*
 * Touching a guest's pages in the monitor. A page of a mapped file vanishes if the file is cut
 * short, so these give false where a plain access would raise SIGBUS.
 */
#ifndef VMM_GUARD_H
#define VMM_GUARD_H

#include <stdbool.h>
#include <stdint.h>

void guard_install(void);

/* `copied` counts bytes by kernel. */
bool guard_copy(uint64_t *copied, void *to, const void *from, uint64_t size);
bool guard_copy_pages(uint64_t *copied, void *to, const void *from, uint64_t size);

/* Sets `*seen` to what was there. */
bool guard_compare_exchange(uint32_t *word, uint32_t *seen, uint32_t value);

#endif
