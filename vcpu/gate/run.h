/*
 * A run is instructions in a row, up to a jump, a call or code that is already known. This decodes
 * one, and marks its bytes; walk.c says where runs start and which to believe.
 */
#ifndef VCPU_GATE_RUN_H
#define VCPU_GATE_RUN_H

#include "vcpu/gate/binary.h"
#include "vcpu/gate/outline.h"

#define TABLE_ROWS_MAX 2048

enum mark {
    MARK_START = 1, /* an instruction's first byte */
    MARK_BODY = 2,  /* and its others */
    MARK_SITE = 4,
    MARK_CODE = 8, /* without it, a run may be data, but is harmless if it is not */
    MARK_DOUBT = 16,
    MARK_NAMED = 32, /* its address is taken, so data may start here */
    MARK_READ = 64,
    MARK_LISTED = 128, /* in a jump table */
    MARK_CLAIMED = MARK_START | MARK_BODY,
};

/* Why we look for a run at some place, from the best reason to the worst. */
enum lead {
    LEAD_REACHED,    /* it is an entry, or code branches there */
    LEAD_SWEPT,      /* a sweep of the whole file saw a far branch there */
    LEAD_NEARBY,     /* a short branch in a gap, which a string can pass for */
    LEAD_AFTER_CALL, /* the call may never return */
    LEAD_ISLAND,     /* nothing that we have seen leads there */
};

struct worklist {
    uint64_t *items;
    size_t count, capacity;
};

/* The state of one stretch. Positions in it are offsets from `address`. */
struct code_walk {
    struct binary *binary;
    struct outline_cache *cache;
    const uint8_t *bytes;
    const uint8_t *mentions; /* of the whole file, or NULL */
    uint8_t *marks;
    uint64_t address, size;
    bool bounded; /* it is a function, and no gap */

    struct worklist reached, nearby, after_calls; /* for runs with those leads */
    struct worklist unfollowed; /* places that may be reached, and where no run was taken */
    struct worklist tables;     /* addresses at which a jump table may be */
    struct worklist exits;      /* addresses outside the stretch that its code branches to */
    int64_t steps_left;
    bool jumps_indirectly, names_itself, out_of_memory;
};

struct run {
    uint64_t start, end;
    unsigned length; /* in instructions */
    enum {
        RUN_BROKEN, /* data may start inside its next instruction, or steps ran out */
        RUN_UNDECODABLE,
        RUN_OVERLAPS, /* its next instruction is out of step with known ones */
        RUN_OPEN,     /* it comes to the stretch's end, or to what may be data */
        RUN_JOINS,    /* it comes to known code */
        RUN_ENDS,
    } ending;
    enum flow flow; /* of its last instruction */
    bool uses_fpu;
    bool odd;          /* it does what programs do not */
    bool anchored;     /* it does what data does not by chance, such as a far branch to code */
    bool loops;        /* it branches back to its own start */
    bool has_prologue; /* it soon grows the stack, and before it uses the FPU */
};

/* Claims the run's bytes, notes what it names, and lists its branches' targets. */
struct run run_decode(struct code_walk *walk, uint64_t start, enum lead lead);

/* Whether a string at its start may have swallowed an FPU instruction. */
bool run_hides_fpu(const struct code_walk *walk, const struct run *run);

/* Empties `tables`, and marks where they point. */
void run_read_tables(struct code_walk *walk);

void worklist_push(struct code_walk *walk, struct worklist *list, uint64_t item);

/* For a byte that the binary has lent us. */
static inline uint8_t mentions_of(const struct code_walk *walk, const uint8_t *byte)
{
    return walk->mentions ? walk->mentions[byte - walk->binary->bytes] : 0;
}

static inline bool is_known_code(uint8_t marks)
{
    return (marks & (MARK_START | MARK_CODE)) == (MARK_START | MARK_CODE);
}

static inline bool may_be_data(uint8_t marks)
{
    return (marks & MARK_READ) || (marks & (MARK_NAMED | MARK_LISTED)) == MARK_NAMED;
}

#endif
