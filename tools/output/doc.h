/*
 * Headings, sentences and tables, written once for both a terminal and a page. Lack of memory is
 * remembered, and reported by doc_finish().
 */
#ifndef TOOLS_OUTPUT_DOC_H
#define TOOLS_OUTPUT_DOC_H

#include "tools/output/table.h"

struct doc {
    FILE *out;
    bool html;
    bool started, failed;
};

void doc_heading(struct doc *doc, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Starts a paragraph, which on a terminal runs on into the table that follows. */
void doc_caption(struct doc *doc, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A caption's next line. */
void doc_more(struct doc *doc, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Frees the table. */
void doc_table(struct doc *doc, struct table *table);

/* Takes the result of prose_end(). */
void doc_advice(struct doc *doc, char *lines);

/* An array of sentences. A terminal gets them on standard error. `about` may be NULL. */
void doc_warnings(struct doc *doc, const char *about, const json_t *warnings);

bool doc_finish(const struct doc *doc);

/* Text that is built by writing to `out`, a sentence to a line. It must not move. */
struct prose {
    FILE *out;
    char *text;
    size_t size;
};

bool prose_start(struct prose *prose);

/* The text, which the caller frees. NULL if memory ran out. */
char *prose_end(struct prose *prose);

/* Takes the result of prose_end(), and gives it as a new string on one line, or NULL. */
json_t *prose_to_json(char *lines);

/* A number for people, with about three digits and no exponent. */
struct figure {
    char text[48];
};

struct figure figure_of(double value);
struct figure figure_of_time(double ns);

#endif
