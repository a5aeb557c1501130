#include "tools/output/html.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define SHELL_SAFE "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=:,./@%"

static const char style[] =
    "body{font:15px/1.5 system-ui,sans-serif;color:#1f2328;background:#fff;max-width:60rem;"
    "margin:2rem auto;padding:0 1rem;overflow-wrap:anywhere}\n"
    "h1{font-size:1.6rem}\n"
    "h2{font-size:1.25rem;margin-top:2.2rem;border-bottom:1px solid #d0d7de}\n"
    "h3{font-size:1rem;margin:1.4rem 0 .3rem}\n"
    ".advice,.warning{padding:.7rem 1rem;border-left:4px solid #0072b2;background:#eef6fb}\n"
    ".advice div:last-child{font-weight:600}\n"
    ".warning{border-color:#d55e00;background:#fdf1e8}\n"
    ".note,dt{color:#59636e}\n"
    ".more{margin-top:-1em}\n"
    ".wide{overflow-x:auto;margin:1rem 0}\n"
    "table{border-collapse:collapse;font-size:.87rem;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:.2rem .5rem;text-align:left;border-bottom:1px solid #e6e9ec;"
    "overflow-wrap:normal}\n"
    "td:first-child{white-space:nowrap}\n"
    "th{vertical-align:bottom}\n"
    ".number{text-align:right}\n"
    "pre{background:#f6f8fa;padding:.7rem 1rem;white-space:pre-wrap}\n"
    "dl{display:grid;grid-template-columns:max-content 1fr;gap:.1rem 1.2rem;margin:0}\n"
    "dd{margin:0}\n"
    "body>svg{display:block;max-width:100%;height:auto;margin:1rem 0}\n";

void html_text(FILE *out, const char *text)
{
    char *clean = text_to_show(text);

    for (const char *at = clean ? clean : "?"; *at; at++) {
        if (strchr("<>&\"'", *at))
            fprintf(out, "&#%d;", *at);
        else
            fputc(*at, out);
    }
    free(clean);
}

void html_element(FILE *out, const char *tag, const char *format, ...)
{
    va_list args;
    char *text;

    va_start(args, format);
    if (vasprintf(&text, format, args) < 0)
        text = NULL;
    va_end(args);
    fprintf(out, "<%s>", tag);
    html_text(out, text ? text : "?");
    fprintf(out, "</%.*s>\n", (int)strcspn(tag, " "), tag);
    free(text);
}

void html_begin(FILE *out, const char *title)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" "
          "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n",
          out);
    html_element(out, "title", "%s", title);
    fprintf(out, "<style>\n%s</style>\n</head>\n<body>\n", style);
    html_element(out, "h1", "%s", title);
}

void html_end(FILE *out)
{
    fputs("<p class=\"note\">Written by fpuvm " FPUVM_VERSION ".</p>\n</body>\n</html>\n", out);
}

static bool is_numeric(const struct table *table, size_t column)
{
    for (size_t i = column; i < json_array_size(table->values); i += table->width)
        if (json_is_number(json_array_get(table->values, i)))
            return true;
    return false;
}

void html_table(FILE *out, const struct table *table)
{
    fputs("<div class=\"wide\"><table>\n<tr>", out);
    for (size_t i = 0; i < table->width; i++) {
        char title[CLI_POLICY_NAME_MAX];

        snprintf(title, sizeof(title), "%s", table->columns[i]);
        for (char *at = title; (at = strchr(at, '_'));)
            *at = ' ';
        html_element(out, is_numeric(table, i) ? "th class=\"number\"" : "th", "%s", title);
    }
    for (size_t row = 0; row < json_array_size(table->texts); row += table->width) {
        fputs("</tr>\n<tr>", out);
        for (size_t i = row; i < row + table->width && !table->failed; i++) {
            bool number = json_is_number(json_array_get(table->values, i));

            html_element(out, number ? "td class=\"number\"" : "td", "%s",
                         json_string_value(json_array_get(table->texts, i)));
        }
    }
    fputs("</tr>\n</table></div>\n", out);
}

/* NOLINTNEXTLINE(misc-no-recursion): it is as deep as objects that fpuvm built itself */
void html_facts(FILE *out, const json_t *facts)
{
    const char *key;
    json_t *value;

    fputs("<dl>\n", out);
    json_object_foreach ((json_t *)facts, key, value) {
        html_element(out, "dt", "%s", key);
        fputs("<dd>", out);
        if (json_is_object(value)) {
            html_facts(out, value);
        } else if (json_is_string(value)) {
            html_text(out, json_string_value(value));
        } else {
            char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(10));

            html_text(out, text ? text : "?");
            free(text);
        }
        fputs("</dd>\n", out);
    }
    fputs("</dl>\n", out);
}

static void print_quoted(FILE *out, const char *word)
{
    html_text(out, "'");
    while (*word) {
        size_t length = strcspn(word, "'");
        char *part = length ? strndup(word, length) : strdup("'\\''");

        html_text(out, part ? part : "?");
        free(part);
        word += length ? length : 1;
    }
    html_text(out, "'");
}

void html_command(FILE *out, char *const *argv)
{
    fputs("<pre>fpuvm", out);
    for (; *argv; argv++) {
        fputc(' ', out);
        if (**argv && !(*argv)[strspn(*argv, SHELL_SAFE)])
            html_text(out, *argv);
        else
            print_quoted(out, *argv);
    }
    fputs("</pre>\n", out);
}
