/* Putting a program and its first stack in an empty space. Results are 0 or -errno. */
#ifndef VMM_MAP_H
#define VMM_MAP_H

#include "vmm/load/program.h"
#include "vmm/mm/space.h"

/* Where things went. */
struct placement {
    guest_addr start;          /* the first instruction */
    guest_addr entry, headers; /* the program's own */
    guest_addr interpreter;    /* its base, or 0 */
};

int map_program(struct space *space, const struct program *program, struct placement *placement);

/* The stack ends at STACK_TOP. Its first `eager` bytes are backed at once, and the rest on demand.
 */
int map_stack(struct space *space, const struct program *program, uint64_t size, uint64_t eager);

/* Extends it to `size`, on demand, as far as nothing is in the way. */
int map_more_stack(struct space *space, uint64_t size);

/* Maps zeros from `start` to `end`, which lie in the program's variables or its heap. */
int map_heap(struct space *space, guest_addr start, guest_addr end, int rights);

#endif
