/*
 * One self-contained page with no scripts. Any text may be passed: it is escaped here. A failed
 * write shows on the stream.
 */
#ifndef TOOLS_OUTPUT_HTML_H
#define TOOLS_OUTPUT_HTML_H

#include <stdio.h>

#include "tools/output/table.h"

void html_begin(FILE *out, const char *title);
void html_end(FILE *out);

void html_text(FILE *out, const char *text);

/* Formatted text inside an element. `tag` may have attributes, and is not escaped. */
void html_element(FILE *out, const char *tag, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void html_table(FILE *out, const struct table *table);

/* A list of an object's members, nested ones included. */
void html_facts(FILE *out, const json_t *facts);

/* `fpuvm` and `argv`, quoted so that a shell would take them. */
void html_command(FILE *out, char *const *argv);

#endif
