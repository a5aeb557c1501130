#include "tools/output/doc.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "tools/output/html.h"
#include "vcpu/scrub.h"

#define DECIMALS_MAX 6

static void start_paragraph(struct doc *doc)
{
    if (doc->started && !doc->html)
        fputc('\n', doc->out);
    doc->started = true;
}

__attribute__((format(printf, 3, 0))) static void write_line(struct doc *doc, const char *tag,
                                                             const char *format, va_list args)
{
    char *text;

    if (vasprintf(&text, format, args) < 0) {
        doc->failed = true;
        return;
    }
    start_paragraph(doc);
    if (doc->html)
        html_element(doc->out, tag, "%s", text);
    else
        fprintf(doc->out, "%s\n", scrub(text));
    free(text);
}

void doc_heading(struct doc *doc, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    write_line(doc, "h2", format, args);
    va_end(args);
    doc->started = false;
}

void doc_caption(struct doc *doc, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    write_line(doc, "p class=\"note\"", format, args);
    va_end(args);
}

void doc_more(struct doc *doc, const char *format, ...)
{
    va_list args;

    doc->started = false;
    va_start(args, format);
    write_line(doc, "p class=\"note more\"", format, args);
    va_end(args);
}

void doc_table(struct doc *doc, struct table *table)
{
    doc->failed |= table->failed;
    if (!table->failed && doc->html)
        html_table(doc->out, table);
    else if (!table->failed)
        table_print(table, FORMAT_TABLE, doc->out);
    table_free(table);
}

void doc_advice(struct doc *doc, char *lines)
{
    char *rest = lines;

    doc->failed |= !lines;
    start_paragraph(doc);
    if (doc->html)
        fputs("<div class=\"advice\">\n", doc->out);
    while (rest && *rest) {
        char *line = strsep(&rest, "\n");

        if (doc->html)
            html_element(doc->out, "div", "%s", line);
        else
            fprintf(doc->out, "%s\n", scrub(line));
    }
    if (doc->html)
        fputs("</div>\n", doc->out);
    free(lines);
}

void doc_warnings(struct doc *doc, const char *about, const json_t *warnings)
{
    const char *colon = about ? ": " : "";
    const json_t *warning;
    size_t i;

    about = about ? about : "";
    fflush(doc->out);
    json_array_foreach (warnings, i, warning) {
        if (doc->html)
            html_element(doc->out, "p class=\"warning\"", "Warning: %s%s%s", about, colon,
                         json_string_value(warning));
        else
            cli_error("warning: %s%s%s", about, colon, json_string_value(warning));
    }
}

bool doc_finish(const struct doc *doc)
{
    if (doc->failed)
        cli_error("out of memory");
    return !doc->failed;
}

bool prose_start(struct prose *prose)
{
    prose->text = NULL;
    prose->out = open_memstream(&prose->text, &prose->size);
    return prose->out;
}

char *prose_end(struct prose *prose)
{
    bool failed = ferror(prose->out);

    if (fclose(prose->out) == 0 && !failed)
        return prose->text;
    free(prose->text);
    return NULL;
}

json_t *prose_to_json(char *lines)
{
    for (char *at = lines; at && (at = strchr(at, '\n'));) {
        const char *next = at + 1 + strspn(at + 1, " ");

        *at = *next ? ' ' : '\0';
        memmove(at + 1, next, strlen(next) + 1);
    }

    json_t *string = lines ? text_to_json(lines) : NULL;

    free(lines);
    return string;
}

struct figure figure_of(double value)
{
    /* Below 1, two digits say enough. */
    double decimals = value > 0 ? (value < 1 ? 1 : 2) - floor(log10(value)) : 0;
    struct figure figure;

    snprintf(figure.text, sizeof(figure.text), "%.*f", (int)fmin(fmax(decimals, 0), DECIMALS_MAX),
             value);
    return figure;
}

struct figure figure_of_time(double ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    const double step = 1000;
    size_t unit = 0;

    for (; ns >= step && unit + 1 < COUNT_OF(units); unit++)
        ns /= step;

    struct figure figure = figure_of(ns);
    size_t length = strlen(figure.text);

    snprintf(figure.text + length, sizeof(figure.text) - length, " %s", units[unit]);
    return figure;
}
