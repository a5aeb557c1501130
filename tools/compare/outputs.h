/* What a run's guests wrote, kept so that another run can be checked against it. */
#ifndef TOOLS_COMPARE_OUTPUTS_H
#define TOOLS_COMPARE_OUTPUTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DIFFERENCE_MAX 512
#define TAIL_SIZE      200

struct stream_record {
    uint64_t size, hash;
    char *head;           /* its first bytes, to show a difference; NULL if memory ran out */
    char tail[TAIL_SIZE]; /* and its last ones, at the end */
};

/* Starts as zeros. */
struct guest_record {
    struct stream_record streams[2]; /* output and error */
    int exit_code;
};

/* `stream` is 1 or 2. */
void record_add(struct guest_record *record, int stream, const void *bytes, size_t size);

/* How many bytes `head` holds. */
size_t record_head_size(const struct stream_record *stream);

/* The last line that is not empty, or its end, with no control characters. Returns `line`. */
const char *record_last_line(const struct stream_record *stream, char line[TAIL_SIZE + 1]);

/* Makes it as new. */
void record_clear(struct guest_record *record);

/* If so, says how in `difference`, with the reference first. */
bool records_differ(const struct guest_record *reference, const struct guest_record *record,
                    bool status_only, char difference[DIFFERENCE_MAX]);

#endif
