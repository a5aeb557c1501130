/* Rows and columns, printed for people, as CSV or as JSON. */
#ifndef TOOLS_OUTPUT_TABLE_H
#define TOOLS_OUTPUT_TABLE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "tools/cli/cli.h"

enum format {
    FORMAT_TABLE,
    FORMAT_CSV,
    FORMAT_JSON,
};

#define FORMAT_OPTION(id)                                      \
    {                                                          \
        id, "--format", "FORM", "table (default), csv or json" \
    }

bool cli_format(const struct cli_parser *parser, enum format *format);

/* Cells fill it row by row. Running out of memory is remembered, and reported by table_print(). */
struct table {
    const char *const *columns; /* ends with NULL; the caller's */
    size_t width;
    json_t *values;                      /* every cell as a value, for JSON */
    json_t *texts;                       /* and as text for people */
    const char *last_column, *last_cell; /* if set, CSV has this in every row too */
    bool failed;
};

void table_init(struct table *table, const char *const *columns);
void table_free(struct table *table);

void table_text(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
void table_count(struct table *table, uint64_t count);
/* NAN leaves the cell empty. */
void table_real(struct table *table, double value, int decimals);

/* As JSON: {"format": 1, "rows": table_rows()}. Reports a failure, and returns false. */
bool table_print(const struct table *table, enum format format, FILE *out);

/* A new array with an object for each row, or NULL. */
json_t *table_rows(const struct table *table);

/* A JSON string from any bytes: what is not UTF-8 becomes U+FFFD. */
json_t *text_to_json(const char *text);

/* The same as a C string, with no control characters. The caller frees it. NULL without memory. */
char *text_to_show(const char *text);

/* One cell, which a spreadsheet will not take for a formula. */
void print_csv_text(const char *text, FILE *out);

/* Prints `value` and a newline, and releases it. Reports NULL as lack of memory. */
bool print_json(json_t *value, FILE *out);

#endif
