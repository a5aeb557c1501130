/* Lines and fields of CSV as programs and spreadsheets write it. */
#ifndef TOOLS_INPUT_CSV_H
#define TOOLS_INPUT_CSV_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tools/input/text.h"

#define CSV_LINE_MAX   65536 /* bytes of UTF-8 in a row */
#define CSV_FIELDS_MAX (CSV_LINE_MAX + 1)

struct csv {
    const char *name;
    uint64_t line; /* where the row starts, from 1 */
    char text[CSV_LINE_MAX + 1];
    size_t length;
    char *fields[CSV_FIELDS_MAX]; /* unquoted and trimmed */
    size_t field_count;

    /* The rest is the reader's own. */
    struct text_file *file;
    uint64_t lines_read;
    bool after_return; /* a line feed that comes next belongs to the last line's end */
    char cells[CSV_LINE_MAX + 1];
};

enum csv_result {
    CSV_OK,
    CSV_END,
    CSV_FAILED,      /* already reported */
    CSV_OPEN_QUOTE,  /* the text ends inside quotes */
    CSV_STRAY_QUOTE, /* something follows a closing quote */
};

/* Release it with free(). `file` stays the caller's. Reports lack of memory, and gives NULL. */
struct csv *csv_open(struct text_file *file);

/* Reads one line into `text`. */
enum csv_result csv_line(struct csv *csv);

/* Splits `text` into `fields`. A space as the separator stands for any run of blanks. */
enum csv_result csv_split(struct csv *csv, char separator);

/* Splits `text`, and takes in further lines while a quote is open. Reports its errors. */
bool csv_split_row(struct csv *csv, char separator);

/* Whether every field is empty. */
bool csv_is_blank(const struct csv *csv);

/* How many zeros follow the point or comma at `text`, or -1 if anything else does. */
long csv_zero_decimals(const char *text);

/* Reads a whole number up to `most`, such as 7 or 7.0. */
bool csv_whole(const char *text, uint64_t most, uint64_t *count);

/* Prints a message with the file's name and the row's line, and returns false. */
bool csv_error(const struct csv *csv, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
