/* Finds the instructions in one stretch, by following its flow of control. See docs/gates.md. */
#ifndef VCPU_WALK_H
#define VCPU_WALK_H

#include "vcpu/gate/bounds.h"
#include "vcpu/gate/outline.h"

enum finding {
    FOUND_NOT_YET,
    FOUND_NOTHING,  /* it may be data, or any byte of an instruction */
    FOUND_HARMLESS, /* padding, or a byte of an instruction that is no site */
    FOUND_SITE,
    FOUND_DOUBT, /* it may be run, and we cannot tell as what */
};

/*
 * Writes a finding for each byte of a function or a gap. `mentions` are those of the whole file, or
 * NULL; without it, a gap's only code is what the loader starts. False if memory ran out.
 */
bool walk_stretch(struct binary *binary, struct outline_cache *cache, const struct stretch *stretch,
                  const uint8_t *mentions, uint8_t *findings);

#define NEIGHBOUR_MAX 512

/*
 * Writes a function's findings again, if a branch that is reached from the entry of another leads
 * into it. That one has at most NEIGHBOUR_MAX bytes. False if memory ran out.
 */
bool walk_from_neighbour(struct binary *binary, struct outline_cache *cache,
                         const struct stretch *function, const struct stretch *neighbour,
                         uint8_t *findings);

#endif
