/*
 * Every address that a file seems to mention, found by one sweep of all its code and one of
 * its data. Only code that has no bounds needs this.
 */
#ifndef VCPU_MENTIONS_H
#define VCPU_MENTIONS_H

#include "vcpu/gate/binary.h"
#include "vcpu/gate/outline.h"

enum mention {
    MENTION_BRANCH = 1,  /* by a far branch */
    MENTION_ADDRESS = 2, /* by a pointer, or an instruction that makes one */
    MENTION_ACCESS = 4,  /* by an instruction that reads or writes it */
    MENTION_NEAR = 8,    /* by any other branch */
};

/* Data often seems to point somewhere near, but seldom to point far and still hit the file. */
bool is_far(uint64_t address, uint64_t target);
bool branch_is_far(const struct outline *outline, uint64_t address, uint64_t target);

/* How the instruction's operand mentions its target, or 0. */
enum mention mention_by(const struct binary *binary, const struct outline *outline);

/* Whether the file is small, or a gap of this size is much of its code. */
bool mentions_affordable(const struct binary *binary, uint64_t gap_size);

/* Fills a shadow of the file. False if some of the file could not be read. */
bool mentions_gather(struct binary *binary, struct outline_cache *cache, uint8_t *mentions);

#endif
