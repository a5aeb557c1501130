#include "tools/run/timeline.h"

#include <inttypes.h>

#include "tools/output/table.h"

/* The format counts in microseconds. Its threads are our vCPUs, from 1, since 0 means idle. */
#define TIME        "%" PRIu64 ".%03" PRIu64
#define TIME_OF(ns) (ns) / MICROSECOND, (ns) % MICROSECOND
#define EVENT       ",\n{\"pid\": 1, \"tid\": %u, "

void timeline_begin(const struct timeline *timeline, unsigned vcpus)
{
    fputs(
        "{\"displayTimeUnit\": \"ns\", \"traceEvents\": [\n"
        "{\"pid\": 1, \"ph\": \"M\", \"name\": \"process_name\", \"args\": {\"name\": \"fpuvm\"}}",
        timeline->out);
    for (unsigned vcpu = 0; vcpu < vcpus; vcpu++)
        fprintf(timeline->out,
                EVENT
                "\"ph\": \"M\", \"name\": \"thread_name\", \"args\": {\"name\": \"vCPU %u\"}}",
                vcpu + 1, vcpu);
}

void timeline_end(const struct timeline *timeline)
{
    fputs("\n]}\n", timeline->out);
}

bool timeline_slice(const struct timeline *timeline, const struct trace_row *row)
{
    char text[sizeof(row->name) + 1];

    snprintf(text, sizeof(text), "%.*s", (int)sizeof(row->name), row->name);
    fprintf(timeline->out,
            EVENT "\"ph\": \"X\", \"cat\": \"slice\", \"ts\": " TIME ", \"dur\": " TIME
                  ", \"args\": {\"guest\": %zu, \"pid\": %d, \"tid\": %d, \"context\": %" PRIu64
                  ", \"exits\": %" PRIu64 "}, \"name\": ",
            row->vcpu + 1, TIME_OF(row->start_ns - timeline->origin_ns),
            TIME_OF(row->end_ns - row->start_ns), row->guest + 1, row->pid, row->tid, row->context,
            row->exits);

    json_t *name = text_to_json(text);
    bool ok = json_dumpf(name, timeline->out, JSON_ENCODE_ANY) == 0;

    json_decref(name);
    return ok && fputc('}', timeline->out) != EOF && !ferror(timeline->out);
}

bool timeline_mark(const struct timeline *timeline, const struct trace_row *row, enum mark mark,
                   uint64_t ns)
{
    static const char *const names[] = {
        [MARK_TRAP] = "trap", [MARK_PRELOAD] = "preload", [MARK_REMOTE_FLUSH] = "remote flush"};

    return fprintf(timeline->out,
                   EVENT "\"ph\": \"i\", \"s\": \"t\", \"cat\": \"fpu\", \"ts\": " TIME
                         ", \"name\": \"%s\"}",
                   row->vcpu + 1, TIME_OF(ns - timeline->origin_ns), names[mark]) > 0;
}
