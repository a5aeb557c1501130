/*
 * A recorded schedule, one row a slice. It can be played many times, and memory grows only with its
 * contexts: all but the newest rows are kept in an unnamed temporary file.
 *
 * Functions that return bool report their own errors.
 */
#ifndef TOOLS_REPLAY_TRACE_H
#define TOOLS_REPLAY_TRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tools/input/text.h"
#include "tools/launch/warnings.h"

#define TRACE_CONTEXT_BITS 20
#define TRACE_VCPU_BITS    12
#define TRACE_EXITS_BITS   30
#define TRACE_CONTEXTS_MAX (1U << TRACE_CONTEXT_BITS)
#define TRACE_VCPUS_MAX    (1U << TRACE_VCPU_BITS)
#define TRACE_EXITS_MAX    ((1U << TRACE_EXITS_BITS) - 1)
#define TRACE_BLOCK_ROWS   (1U << 18)

/* Contexts and vCPUs are numbered from 0. */
struct packed_row {
    uint32_t context : TRACE_CONTEXT_BITS;
    uint32_t vcpu : TRACE_VCPU_BITS;
    uint32_t exits : TRACE_EXITS_BITS;
    uint32_t used : 1;
    uint32_t pinned : 1;
};

struct trace_context {
    uint64_t last_row;
    uint32_t domain;
};

/* Distinct names, numbered in order of first appearance. Letter case does not distinguish them. */
struct names {
    char **texts;
    uint32_t count;
    uint32_t *slots; /* a hash table of numbers plus 1 */
    uint32_t capacity;
};

/* Starts as zeros. */
struct trace {
    uint64_t rows, used_rows, exits;
    double ns; /* the sum of the slices' lengths, or 0 unless every row has one */
    struct warnings warnings;
    uint32_t context_count, vcpu_count;
    struct trace_context *contexts;
    uint32_t context_capacity;
    struct names context_names; /* empty in a trace that was not read from text */
    struct packed_row *newest;  /* the rows past the last whole block */
    uint64_t spooled;           /* the rows in `spool`, which is open if there are any */
    int spool;
};

/* Reads CSV to its end. */
bool trace_read(struct trace *trace, struct text_file *file);

/* A context keeps the `domain` of its last row. */
bool trace_add(struct trace *trace, struct packed_row row, uint32_t domain);

/*
 * The block of rows that starts at row `first`, a multiple of TRACE_BLOCK_ROWS. It may be put in
 * `buffer`, which has room for one. Reports a failure, and returns NULL.
 */
const struct packed_row *trace_block(const struct trace *trace, uint64_t first,
                                     struct packed_row *buffer, size_t *count);

void trace_free(struct trace *trace);

/* Gives the name's number, adding the name if it is new. Silently false if memory runs out. */
bool names_intern(struct names *names, const char *text, uint32_t *number);
void names_free(struct names *names);

#endif
