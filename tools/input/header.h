/* The line that names a CSV file's columns, in any order and in any usual spelling. */
#ifndef TOOLS_INPUT_HEADER_H
#define TOOLS_INPUT_HEADER_H

#include "tools/input/csv.h"

#define HEADER_COLUMNS_MAX 16
#define HEADER_SEPARATORS  ",;\t| "
#define ABSENT             SIZE_MAX

/*
 * What a format calls its columns. The first `needed` must be in the header. Those from `strict` on
 * are mere remarks: a row may end before them, and the header may repeat them.
 */
struct columns {
    const char *const *names;
    size_t count, needed, strict;
};

struct header {
    const struct columns *columns;
    char separator;
    size_t width;
    size_t position[HEADER_COLUMNS_MAX]; /* of each column among the fields, or ABSENT */
    unsigned needed_found;
    const char *missing;  /* a column that is needed */
    const char *repeated; /* a column that is there twice */
};

/* Reads the fields, as they have been split, as a header. */
struct header header_of_fields(const struct csv *csv, const struct columns *columns,
                               char separator);

/* Splits the line by the separator that finds the most needed columns. There may be none. */
struct header header_of_line(struct csv *csv, const struct columns *columns);

/* Whether the header gives a meaning to the field at `position`. */
bool header_uses(const struct header *header, size_t position);

/* Reports a row whose fields would be taken for the wrong columns. */
bool header_fits_row(const struct header *header, const struct csv *csv);

/* After header_fits_row(). Empty for a column that the header lacks. */
const char *header_field(const struct header *header, const struct csv *csv, size_t column);

#endif
