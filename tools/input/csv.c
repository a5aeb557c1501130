#include "tools/input/csv.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/cli.h"
#include "vcpu/scrub.h"

#define MESSAGE_MAX     512
#define NO_BREAK_SPACE  "\xc2\xa0"
#define DOS_END_OF_FILE '\x1a'

struct csv *csv_open(struct text_file *file)
{
    struct csv *csv = calloc(1, sizeof(*csv));

    if (!csv) {
        cli_error("out of memory");
        return NULL;
    }
    csv->file = file;
    csv->name = file->name;
    return csv;
}

bool csv_error(const struct csv *csv, const char *format, ...)
{
    char message[MESSAGE_MAX];
    va_list args;

    va_start(args, format);
    vsnprintf(message, sizeof(message), format, args);
    va_end(args);
    cli_error("%s: line %" PRIu64 ": %s", csv->name, csv->line, scrub(message));
    return false;
}

static enum csv_result too_long(const struct csv *csv)
{
    csv_error(csv, "%s the limit of %d bytes a row",
              csv->lines_read < csv->line ? "this is over" : "a quote is still open at",
              CSV_LINE_MAX);
    return CSV_FAILED;
}

/* Adds the next line to `text`. It ends with LF, CRLF, CR or the file. */
static enum csv_result append_line(struct csv *csv)
{
    size_t start = csv->length;

    for (;;) {
        int byte = text_byte(csv->file);

        if (byte == TEXT_END && csv->length > start)
            break;
        if (byte < 0)
            return byte == TEXT_END ? CSV_END : CSV_FAILED;

        bool after_return = csv->after_return;

        csv->after_return = byte == '\r';
        if (byte == '\n' && after_return)
            continue;
        if (byte == '\n' || byte == '\r')
            break;
        if (!byte) {
            csv_error(csv, "this is not UTF-8 or UTF-16 text; export a workbook as CSV, and "
                           "unpack a compressed file into a pipe");
            return CSV_FAILED;
        }
        if (csv->length == CSV_LINE_MAX)
            return too_long(csv);
        csv->text[csv->length++] = (char)byte;
    }
    csv->text[csv->length] = '\0';
    csv->lines_read++;
    return CSV_OK;
}

enum csv_result csv_line(struct csv *csv)
{
    const size_t mark = strlen(BYTE_ORDER_MARK);

    csv->line = csv->lines_read + 1;
    csv->length = 0;

    enum csv_result result = append_line(csv);

    /* Files that were joined have marks further on too. */
    while (result == CSV_OK && csv->length >= mark && !memcmp(csv->text, BYTE_ORDER_MARK, mark)) {
        csv->length -= mark;
        memmove(csv->text, csv->text + mark, csv->length + 1);
    }
    return result;
}

static bool separates(char byte, char separator)
{
    return byte == separator || (separator == ' ' && byte == '\t');
}

static size_t blank_length(const char *at)
{
    if (*at == ' ' || *at == '\t' || *at == DOS_END_OF_FILE)
        return 1;
    return at[0] == NO_BREAK_SPACE[0] && at[1] == NO_BREAK_SPACE[1] ? 2 : 0;
}

static const char *skip_blanks(const char *at, char stop)
{
    while (*at != stop && blank_length(at))
        at += blank_length(at);
    return at;
}

static char *trim(char *start, char *end)
{
    *end = '\0';
    start += skip_blanks(start, '\0') - start;
    while (end > start) {
        if (blank_length(end - 1))
            end--;
        else if (end - start >= 2 && blank_length(end - 2) == 2)
            end -= 2;
        else
            break;
        *end = '\0';
    }
    return start;
}

/* Copies what is between the quotes that open at `in`. Returns what follows, or NULL. */
static const char *unquote(const char *in, char **out)
{
    for (in++; *in; in++) {
        if (*in == '"' && *++in != '"')
            return in;
        *(*out)++ = *in;
    }
    return NULL;
}

enum csv_result csv_split(struct csv *csv, char separator)
{
    const char *in = csv->text;
    char *out = csv->cells;

    csv->field_count = 0;
    do {
        char *start = out;

        in = skip_blanks(in, separator == '\t' ? '\t' : '\0');
        if (*in == '"') {
            if (!(in = unquote(in, &out)))
                return CSV_OPEN_QUOTE;
            if (!separates(*in, separator))
                in = skip_blanks(in, separator);
            if (*in && !separates(*in, separator))
                return CSV_STRAY_QUOTE;
        }
        while (*in && !separates(*in, separator))
            *out++ = *in++;
        csv->fields[csv->field_count++] = trim(start, out++);
    } while (*in++);
    return CSV_OK;
}

bool csv_split_row(struct csv *csv, char separator)
{
    enum csv_result result = csv_split(csv, separator);

    while (result == CSV_OPEN_QUOTE) {
        size_t start = csv->length;

        if (start == CSV_LINE_MAX) {
            too_long(csv);
            return false;
        }
        csv->text[csv->length++] = '\n';
        result = append_line(csv);
        if (result == CSV_OK)
            result = strchr(csv->text + start, '"') ? csv_split(csv, separator) : CSV_OPEN_QUOTE;
    }
    if (result == CSV_END)
        return csv_error(csv, "a quote opens here and is never closed");
    if (result == CSV_STRAY_QUOTE)
        return csv_error(csv, "text follows a closing quote; inside quotes, write a quote twice");
    return result == CSV_OK;
}

bool csv_is_blank(const struct csv *csv)
{
    for (size_t i = 0; i < csv->field_count; i++)
        if (*csv->fields[i])
            return false;
    return true;
}

long csv_zero_decimals(const char *text)
{
    if (!*text)
        return 0;

    size_t zeros = strspn(text + 1, "0");

    return (*text == '.' || *text == ',') && !text[1 + zeros] ? (long)zeros : -1;
}

bool csv_whole(const char *text, uint64_t most, uint64_t *count)
{
    const long group = 3; /* 1,000 and 1.000 are one in some countries, a thousand in others */
    const char *at = text;

    for (*count = 0; isdigit((unsigned char)*at) && *count <= most; at++)
        *count = *count * 10 + (uint64_t)(*at - '0');

    long decimals = csv_zero_decimals(at);

    return at != text && *count <= most && decimals >= 0 && (decimals != group || !*count);
}
