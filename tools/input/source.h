/* A text file that a command reads, as UTF-8 even if it is UTF-16. Functions report their errors.
 */
#ifndef TOOLS_INPUT_SOURCE_H
#define TOOLS_INPUT_SOURCE_H

#include <iconv.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#define SOURCE_BLOCK    16384
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    SOURCE_END = -1,
    SOURCE_FAILED = -2,
};

struct source {
    const char *name; /* for messages */
    FILE *file;
    bool started, wide;
    iconv_t decoder; /* if `wide` */
    char raw[SOURCE_BLOCK];
    size_t raw_size;
    char text[SOURCE_BLOCK / 2 * 3];
    size_t next, end;
};

/* "-" is standard input. No output can then replace the file: `role` is for outfile_spare(). */
bool source_open(struct source *source, const char *path, const char *role);

/* `name` and `bytes` must outlive the source. */
bool source_open_bytes(struct source *source, const char *name, const void *bytes, size_t size);

/* Also after a failure to open. */
void source_close(struct source *source);

/* For source_byte(). */
int source_refill(struct source *source);

/* The next byte, SOURCE_END or SOURCE_FAILED. */
static inline int source_byte(struct source *source)
{
    return source->next < source->end ? (unsigned char)source->text[source->next++]
                                      : source_refill(source);
}

/* The whole file as a new JSON value, or NULL. `remedy` closes the message if it is not JSON. */
json_t *source_json(struct source *source, const char *remedy);

#endif
