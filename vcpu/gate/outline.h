/*
 * The little that the search for evidence needs of each instruction. It follows from the bytes
 * before the displacement and the immediate, and a program repeats those, so Zydis is asked once
 * for each.
 */
#ifndef VCPU_OUTLINE_H
#define VCPU_OUTLINE_H

#include "vcpu/gate/decode.h"

#define OUTLINE_CACHE_BITS 13

enum flow {
    FLOW_ON,       /* to the next instruction, or by a conditional branch */
    FLOW_CALL,     /* a call or a system call, which may not return */
    FLOW_JUMP,     /* direct */
    FLOW_INDIRECT, /* a jump through a register or memory */
    FLOW_RETURN,
    FLOW_INVALID, /* ud2 */
    FLOW_FAULT,
};

/* What an instruction's one interesting number is. */
enum operand {
    OPERAND_NONE,
    OPERAND_BRANCH,
    OPERAND_ADDRESS,  /* `lea`, relative to RIP */
    OPERAND_MEMORY,   /* an access, relative to RIP */
    OPERAND_CONSTANT, /* may be an address, in a program that is linked to a fixed one */
};

struct outline {
    uint8_t length, flow;
    uint8_t operand, operand_offset, operand_size;
    bool uses_fpu : 1;
    bool odd : 1; /* common in data that is decoded, and almost unknown in programs */
    bool nop : 1;
    bool grows_stack : 1;
};

/* Starts as zeros. */
struct outline_cache {
    struct outline_entry {
        uint64_t key;
        struct outline outline;
    } entries[1 << OUTLINE_CACHE_BITS];
};

/*
 * False if the bytes do not decode. A lock prefix counts as an instruction of its own, since
 * programs jump over it. `cache` may be NULL.
 */
bool outline_of(struct outline_cache *cache, const uint8_t *bytes, uint64_t size,
                struct outline *outline);

/* The address that the operand gives, for an instruction that has one and lies at `address`. */
uint64_t outline_target(const struct outline *outline, const uint8_t *bytes, uint64_t address);

/*
 * Long padding starts with a jump over its nops, which lands on whatever follows, code or not.
 * Returns whether the instruction at `bytes` is such a jump, and counts the bytes of nops after it.
 */
bool outline_skips_nops(struct outline_cache *cache, const struct outline *outline,
                        const uint8_t *bytes, uint64_t size, uint64_t *nops);

/* How many of the bytes are of the kinds that assemblers and linkers pad with. */
uint64_t outline_padding(struct outline_cache *cache, const uint8_t *bytes, uint64_t size);

#endif
