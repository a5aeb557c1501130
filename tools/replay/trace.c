#include "tools/replay/trace.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/cli/cli.h"
#include "tools/output/spool.h"

#define BLOCK_SIZE (TRACE_BLOCK_ROWS * sizeof(struct packed_row))

static bool spool_newest(struct trace *trace)
{
    if (!trace->spooled)
        trace->spool = spool_open();
    if (trace->spool >= 0 && write_whole(trace->spool, trace->newest, BLOCK_SIZE)) {
        trace->spooled += TRACE_BLOCK_ROWS;
        return true;
    }
    cli_error("cannot keep the trace's rows in %s: %s; set TMPDIR to a folder with %zu bytes free "
              "for each row",
              spool_folder(), strerror(errno), sizeof(struct packed_row));
    if (!trace->spooled && trace->spool >= 0)
        close(trace->spool);
    return false;
}

static bool make_room(struct trace *trace, uint32_t context)
{
    if (!trace->newest && !(trace->newest = malloc(BLOCK_SIZE)))
        return false;
    if (context < trace->context_capacity)
        return true;

    uint32_t old = trace->context_capacity, capacity = 2 * context + 1;
    struct trace_context *contexts = reallocarray(trace->contexts, capacity, sizeof(*contexts));

    if (!contexts)
        return false;
    memset(contexts + old, 0, (capacity - old) * sizeof(*contexts));
    trace->contexts = contexts;
    trace->context_capacity = capacity;
    return true;
}

bool trace_add(struct trace *trace, struct packed_row row, uint32_t domain)
{
    if (!make_room(trace, row.context)) {
        cli_error("out of memory");
        return false;
    }
    if (trace->rows - trace->spooled == TRACE_BLOCK_ROWS && !spool_newest(trace))
        return false;
    trace->newest[trace->rows - trace->spooled] = row;
    trace->contexts[row.context] = (struct trace_context){trace->rows++, domain};
    trace->used_rows += row.used;
    trace->exits += row.exits;
    if (row.context >= trace->context_count)
        trace->context_count = row.context + 1U;
    if (row.vcpu >= trace->vcpu_count)
        trace->vcpu_count = row.vcpu + 1U;
    return true;
}

const struct packed_row *trace_block(const struct trace *trace, uint64_t first,
                                     struct packed_row *buffer, size_t *count)
{
    if (first == trace->spooled) {
        *count = trace->rows - first;
        return trace->newest;
    }

    ssize_t size = pread(trace->spool, buffer, BLOCK_SIZE, (off_t)(first * sizeof(*buffer)));

    if (size != (ssize_t)BLOCK_SIZE) {
        cli_error("cannot read the trace's rows back from %s: %s", spool_folder(),
                  strerror(size < 0 ? errno : EIO));
        return NULL;
    }
    *count = TRACE_BLOCK_ROWS;
    return buffer;
}

void trace_free(struct trace *trace)
{
    if (trace->spooled)
        close(trace->spool);
    free(trace->newest);
    free(trace->contexts);
    warnings_free(&trace->warnings);
    names_free(&trace->context_names);
    *trace = (struct trace){0};
}
