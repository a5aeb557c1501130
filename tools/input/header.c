#include "tools/input/header.h"

#include <ctype.h>
#include <string.h>

/* "Used FPU", "usedFpu" and "# used-fpu" all name used_fpu. */
static bool names_column(const char *field, const char *name)
{
    for (;; field++, name++) {
        field += strspn(field, " \t_-.#?:*'");
        name += *name == '_';
        if (tolower((unsigned char)*field) != *name)
            return false;
        if (!*name)
            return true;
    }
}

struct header header_of_fields(const struct csv *csv, const struct columns *columns, char separator)
{
    struct header header = {.columns = columns, .separator = separator, .width = csv->field_count};

    for (size_t column = 0; column < columns->count; column++) {
        header.position[column] = ABSENT;
        for (size_t i = 0; i < csv->field_count; i++) {
            if (!names_column(csv->fields[i], columns->names[column]))
                continue;
            if (header.position[column] != ABSENT && column < columns->strict)
                header.repeated = columns->names[column];
            header.position[column] = i;
        }
        if (column < columns->needed && header.position[column] != ABSENT)
            header.needed_found++;
        else if (column < columns->needed && !header.missing)
            header.missing = columns->names[column];
    }
    return header;
}

bool header_uses(const struct header *header, size_t position)
{
    for (size_t column = 0; column < header->columns->count; column++)
        if (header->position[column] == position)
            return true;
    return false;
}

/* A title may name the columns too. Between spaces, a header must have no other words. */
static bool is_prose(const struct header *header, const struct csv *csv)
{
    for (size_t i = 0; header->separator == ' ' && i < csv->field_count; i++)
        if (*csv->fields[i] && !header_uses(header, i))
            return true;
    return false;
}

struct header header_of_line(struct csv *csv, const struct columns *columns)
{
    struct header best = {.columns = columns, .missing = columns->names[0]};

    /* Some programs write their header as a comment. */
    bool comment = csv->text[0] == '#' && csv->text[1] == ' ';

    if (comment)
        csv->text[0] = ' ';
    for (const char *separator = HEADER_SEPARATORS; *separator; separator++) {
        if (csv_split(csv, *separator) != CSV_OK)
            continue;

        struct header header = header_of_fields(csv, columns, *separator);

        if (header.needed_found > best.needed_found && !is_prose(&header, csv))
            best = header;
    }
    if (best.needed_found)
        csv_split(csv, best.separator);
    if (comment)
        csv->text[0] = '#';
    return best;
}

/* Spreadsheets add and drop empty cells at the end of a row. Any other change shifts columns. */
bool header_fits_row(const struct header *header, const struct csv *csv)
{
    const struct columns *columns = header->columns;

    for (size_t i = header->width; i < csv->field_count; i++)
        if (*csv->fields[i])
            return csv_error(csv,
                             "there are %zu fields, and the header has %zu; put quotes round a "
                             "value that holds the separator",
                             csv->field_count, header->width);
    for (size_t column = 0; column < columns->strict; column++)
        if (header->position[column] != ABSENT && header->position[column] >= csv->field_count)
            return csv_error(csv, "%s is missing: the row has %zu of the header's %zu fields",
                             columns->names[column], csv->field_count, header->width);
    return true;
}

const char *header_field(const struct header *header, const struct csv *csv, size_t column)
{
    return header->position[column] >= csv->field_count ? ""
                                                        : csv->fields[header->position[column]];
}
