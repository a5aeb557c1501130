#include "tools/output/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "vcpu/scrub.h"

#define COLUMNS_MAX 64
#define REPLACEMENT "\xef\xbf\xbd"

bool cli_format(const struct cli_parser *parser, enum format *format)
{
    static const char *const names[] = {"table", "csv", "json", NULL};
    unsigned index;

    if (!cli_choice(parser, names, &index))
        return false;
    *format = (enum format)index;
    return true;
}

/* The length of the well-formed UTF-8 character at `text`, or 0. */
static size_t character_length(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};

    if (*text < 0x80)
        return 1;

    size_t length = (size_t)__builtin_clz(~((uint32_t)*text << 24));

    if (length < 2 || length > 4)
        return 0;

    uint32_t code = *text & (0x7fU >> length);

    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    return code < least[length] || code > 0x10ffff || (code >> 11) == (0xd800 >> 11) ? 0 : length;
}

static char *to_utf8(const char *text)
{
    char *clean = malloc(strlen(text) * strlen(REPLACEMENT) + 1);
    char *end = clean;

    if (!clean)
        return NULL;
    while (*text) {
        size_t length = character_length((const unsigned char *)text);

        end = length ? mempcpy(end, text, length) : stpcpy(end, REPLACEMENT);
        text += length ? length : 1;
    }
    *end = '\0';
    return clean;
}

json_t *text_to_json(const char *text)
{
    char *clean = to_utf8(text);
    json_t *string = json_string(clean);

    free(clean);
    return string;
}

char *text_to_show(const char *text)
{
    char *clean = to_utf8(text);

    return clean ? scrub(clean) : NULL;
}

bool print_json(json_t *value, FILE *out)
{
    /* A failed write shows on the stream, whose owner reports it. */
    bool done = value && (json_dumpf(value, out, JSON_INDENT(2) | JSON_REAL_PRECISION(15)) == 0 ||
                          ferror(out));

    json_decref(value);
    if (done)
        fputc('\n', out);
    else
        cli_error("out of memory");
    return done;
}

void table_init(struct table *table, const char *const *columns)
{
    *table = (struct table){.columns = columns, .values = json_array(), .texts = json_array()};
    while (columns[table->width])
        table->width++;
    table->failed = !table->values || !table->texts || !table->width || table->width > COLUMNS_MAX;
}

void table_free(struct table *table)
{
    json_decref(table->values);
    json_decref(table->texts);
}

static void add_cell(struct table *table, json_t *value, json_t *text)
{
    table->failed |= json_array_append_new(table->values, value) != 0;
    table->failed |= json_array_append_new(table->texts, text) != 0;
}

void table_text(struct table *table, const char *format, ...)
{
    va_list args;
    char *text;

    va_start(args, format);
    if (vasprintf(&text, format, args) < 0)
        text = NULL;
    va_end(args);

    json_t *value = text ? text_to_json(text) : NULL;

    add_cell(table, value, text ? text_to_json(scrub(text)) : NULL);
    free(text);
}

void table_count(struct table *table, uint64_t count)
{
    add_cell(table, json_integer((json_int_t)count), json_sprintf("%" PRIu64, count));
}

void table_real(struct table *table, double value, int decimals)
{
    if (isfinite(value))
        add_cell(table, json_real(value), json_sprintf("%.*f", decimals, value));
    else
        add_cell(table, json_null(), json_string(""));
}

static size_t row_count(const struct table *table)
{
    return json_array_size(table->values) / table->width;
}

json_t *table_rows(const struct table *table)
{
    json_t *rows = table->failed ? NULL : json_array();

    for (size_t row = 0; rows && row < row_count(table); row++) {
        json_t *object = json_object();
        int error = json_array_append_new(rows, object);

        for (size_t i = 0; !error && i < table->width; i++)
            error = json_object_set(object, table->columns[i],
                                    json_array_get(table->values, row * table->width + i));
        if (error) {
            json_decref(rows);
            return NULL;
        }
    }
    return rows;
}

/* Row 0 is the header. */
static const char *text_at(const struct table *table, size_t row, size_t column)
{
    if (row == 0)
        return table->columns[column];
    return json_string_value(json_array_get(table->texts, (row - 1) * table->width + column));
}

static const json_t *value_at(const struct table *table, size_t row, size_t column)
{
    return row ? json_array_get(table->values, (row - 1) * table->width + column) : NULL;
}

void print_csv_text(const char *text, FILE *out)
{
    /* A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first. */
    const char *start = text + strspn(text, " ");
    bool formula = *start && strchr("=+-@\t\r\n", *start);

    if (!formula && !strpbrk(text, ",;\t\"\r\n")) {
        fputs(text, out);
        return;
    }
    fputs(formula ? "\"'" : "\"", out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputc('"', out);
}

static void print_csv(const struct table *table, FILE *out)
{
    for (size_t row = 0; row <= row_count(table); row++) {
        for (size_t i = 0; i < table->width; i++) {
            const json_t *value = value_at(table, row, i);

            if (json_is_number(value))
                fputs(text_at(table, row, i), out);
            else
                print_csv_text(
                    json_is_string(value) ? json_string_value(value) : text_at(table, row, i), out);
            if (i + 1 < table->width || table->last_column)
                fputc(',', out);
        }
        if (table->last_column)
            print_csv_text(row ? table->last_cell : table->last_column, out);
        fputc('\n', out);
    }
}

static int display_width(const char *text)
{
    int width = 0;

    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

static void print_aligned(const struct table *table, FILE *out)
{
    int widths[COLUMNS_MAX] = {0};
    bool numeric[COLUMNS_MAX] = {false};

    for (size_t row = 0; row <= row_count(table); row++) {
        for (size_t i = 0; i < table->width; i++) {
            int width = display_width(text_at(table, row, i));

            widths[i] = width > widths[i] ? width : widths[i];
            numeric[i] |= json_is_number(value_at(table, row, i));
        }
    }
    for (size_t row = 0; row <= row_count(table); row++) {
        int gap = 0; /* owed, and printed only before text, so that no line ends in spaces */

        for (size_t i = 0; i < table->width; i++) {
            const char *text = text_at(table, row, i);
            int slack = widths[i] - display_width(text);

            gap += numeric[i] ? slack : 0;
            if (*text) {
                fprintf(out, "%*s%s", gap, "", text);
                gap = 0;
            }
            gap += (numeric[i] ? 0 : slack) + 2;
        }
        fputc('\n', out);
    }
}

bool table_print(const struct table *table, enum format format, FILE *out)
{
    if (table->failed) {
        cli_error("out of memory");
        return false;
    }
    if (format == FORMAT_JSON)
        return print_json(json_pack("{s:i, s:o}", "format", 1, "rows", table_rows(table)), out);
    if (format == FORMAT_CSV)
        print_csv(table, out);
    else
        print_aligned(table, out);
    return true;
}
