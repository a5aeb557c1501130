/* The stack that a program starts with: its arguments, its variables and the auxiliary vector. */
#ifndef VMM_STACK_H
#define VMM_STACK_H

#include "vmm/load/map.h"
#include "vmm/task/commons.h"

struct launch {
    const struct program *program;
    const char *const *argv, *const *env;
    uint64_t stack_size, eager_stack; /* as for map_stack() */
    /* From launch_build(). */
    struct placement placement;
    guest_addr sp;
};

/* What the lists take of a stack, with their pointers. */
uint64_t launch_size(const struct launch *launch);

/* Whether they leave the program room to start. */
bool launch_fits(const struct launch *launch);

/* Fills an empty space, if the launch fits. Returns 0 or -errno. */
int launch_build(struct launch *launch, struct space *space, const struct commons *commons);

#endif
