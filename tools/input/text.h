/* A text file that a command reads, as UTF-8 even if it is UTF-16. Functions report their errors.
 */
#ifndef TOOLS_INPUT_TEXT_H
#define TOOLS_INPUT_TEXT_H

#include <iconv.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#define TEXT_BLOCK      16384
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    TEXT_END = -1,
    TEXT_FAILED = -2,
};

struct text_file {
    const char *name; /* for messages */
    FILE *stream;
    bool started, wide;
    iconv_t decoder; /* if `wide` */
    char raw[TEXT_BLOCK];
    size_t raw_size;
    char text[TEXT_BLOCK / 2 * 3];
    size_t next, end;
};

/* "-" is standard input. No output can then replace the file: `role` is for outfile_spare(). */
bool text_open(struct text_file *file, const char *path, const char *role);

/* `name` and `bytes` must outlive the file. */
bool text_open_bytes(struct text_file *file, const char *name, const void *bytes, size_t size);

/* Also after a failure to open. */
void text_close(struct text_file *file);

/* For text_byte(). */
int text_refill(struct text_file *file);

/* The next byte, TEXT_END or TEXT_FAILED. */
static inline int text_byte(struct text_file *file)
{
    return file->next < file->end ? (unsigned char)file->text[file->next++] : text_refill(file);
}

/* The whole file as a new JSON value, or NULL. `remedy` closes the message if it is not JSON. */
json_t *text_json(struct text_file *file, const char *remedy);

#endif
