/* From CSV to a trace: finds the header, and gives each row its meaning. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "tools/cli/cli.h"
#include "tools/input/header.h"
#include "tools/replay/trace.h"

#define HEADER_LINES_MAX 1000
#define WARNINGS_MAX     32
#define NS_MAX           UINT64_C(1000000000000000)
#define NAME_LENGTH_MAX  255
#define HEADER           "vcpu,context,used_fpu"

enum column {
    COLUMN_VCPU,
    COLUMN_CONTEXT,
    COLUMN_USED,
    COLUMNS_NEEDED,
    COLUMN_EXITS = COLUMNS_NEEDED,
    COLUMN_DOMAIN,
    COLUMN_PINNED,
    COLUMN_NS,
    COLUMN_WARNING,
    /* `run` writes these for people. */
    COLUMN_GUEST,
    COLUMN_PID,
    COLUMN_COUNT,
};

static const char *const column_names[] = {"vcpu",   "context", "used_fpu", "exits", "domain",
                                           "pinned", "ns",      "warning",  "guest", "pid"};

static const struct columns columns = {column_names, COLUMN_COUNT, COLUMNS_NEEDED, COLUMN_NS};

struct reader {
    struct csv *csv;
    struct trace *trace;
    struct header header;
    struct names vcpus, domains;
    bool case_noted, pin_noted;
    bool untimed; /* some row has no length */
};

/* Files that were joined repeat their warnings, and there may be any number of them. */
static bool may_warn(struct reader *reader, unsigned flaw)
{
    reader->trace->warnings.flaws |= flaw;
    return json_array_size(reader->trace->warnings.sentences) < WARNINGS_MAX;
}

/* A column such as "exit" or "trust domain" was surely meant to count. */
static const char *near_miss(const struct header *header, const char *field)
{
    static const char *const stems[] = {
        [COLUMN_EXITS] = "exit", [COLUMN_DOMAIN] = "dom", [COLUMN_PINNED] = "pin"};

    for (size_t column = COLUMNS_NEEDED; column < COUNT_OF(stems); column++)
        if (header->position[column] == ABSENT && strcasestr(field, stems[column]))
            return column_names[column];
    return NULL;
}

static void warn_of_ignored_columns(struct reader *reader)
{
    struct warnings *warnings = &reader->trace->warnings;

    for (size_t i = 0; i < reader->csv->field_count; i++) {
        const char *field = reader->csv->fields[i], *meant = near_miss(&reader->header, field);

        if (!*field || header_uses(&reader->header, i) ||
            !may_warn(reader, meant ? FLAW_COLUMN : 0))
            continue;
        if (meant)
            warnings_add(warnings, FLAW_COLUMN,
                         "the column '%.40s' was ignored; if it is '%s', name it so.", field,
                         meant);
        else
            warnings_add(warnings, 0, "the column '%.40s' was ignored.", field);
    }
}

static bool find_header(struct reader *reader)
{
    struct csv *csv = reader->csv;
    struct header *best = &reader->header;
    enum csv_result result = CSV_OK;
    uint64_t best_line = 0;

    while (best->needed_found < COLUMNS_NEEDED && csv->line < HEADER_LINES_MAX &&
           (result = csv_line(csv)) == CSV_OK) {
        struct header header = header_of_line(csv, &columns);

        if (header.needed_found > best->needed_found) {
            *best = header;
            best_line = csv->line;
        }
    }
    if (result == CSV_FAILED)
        return false;
    if (!best_line) {
        cli_error("%s: %s; a trace starts with a line such as " HEADER, csv->name,
                  csv->line > 1 ? "there is no header" : "it is empty");
        return false;
    }
    csv->line = best_line;
    if (best->missing)
        return csv_error(csv, "the header has no column '%s'; it needs " HEADER, best->missing);
    if (best->repeated)
        return csv_error(csv, "the header has two columns '%s'; rename one", best->repeated);
    warn_of_ignored_columns(reader);
    return true;
}

static const char *field_of(const struct reader *reader, enum column column)
{
    return header_field(&reader->header, reader->csv, column);
}

static bool read_flag(const struct reader *reader, enum column column, bool *flag)
{
    static const char *const words[] = {"false", "true", "no", "yes", "n", "y", "f", "t"};
    const char *text = field_of(reader, column);

    *flag = *text == '1';
    if (*text ? (*text == '0' || *text == '1') && csv_zero_decimals(text + 1) >= 0
              : column >= COLUMNS_NEEDED)
        return true;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *flag = i % 2;
            return true;
        }
    }
    return csv_error(reader->csv, "%s is '%.40s'; it must be 0 or 1", column_names[column], text);
}

static bool read_exits(const struct reader *reader, uint32_t *exits)
{
    const char *text = field_of(reader, COLUMN_EXITS);
    uint64_t count = 1;

    if (reader->header.position[COLUMN_EXITS] != ABSENT &&
        !csv_whole(text, TRACE_EXITS_MAX, &count))
        return csv_error(reader->csv,
                         "exits is '%.40s'; it must be a whole number from 0 to %u, with no "
                         "separators between its digits",
                         text, TRACE_EXITS_MAX);
    *exits = (uint32_t)count;
    return true;
}

/* What spreadsheets and data frames write in place of a value that they have lost. */
static bool is_placeholder(const char *text)
{
    static const char *const words[] = {"#N/A",   "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!",
                                        "#NULL!", "n/a",   "NaN",     "<NA>",    "\\N"};

    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return true;
    return false;
}

static bool is_number(const char *text)
{
    return !text[strspn(text, "0123456789")];
}

/* A slip in a name would silently make one more context or vCPU. */
static bool check_new_name(const struct reader *reader, enum column column,
                           const struct names *names, uint32_t limit)
{
    const char *text = names->texts[names->count - 1], *what = column_names[column];

    if (names->count > limit)
        return csv_error(reader->csv, "%s '%.40s' is one more than the limit of %u", what, text,
                         limit);
    if (strlen(text) > NAME_LENGTH_MAX)
        return csv_error(reader->csv, "%s is over the limit of %d bytes", what, NAME_LENGTH_MAX);
    if (is_placeholder(text))
        return csv_error(reader->csv, "%s is '%s', which stands for a missing value", what, text);
    if (column == COLUMN_VCPU && is_number(text) != is_number(names->texts[0]))
        return csv_error(reader->csv,
                         "vcpu is '%.40s' here and '%.40s' in the first row; give all vCPUs plain "
                         "numbers, or all names",
                         text, names->texts[0]);
    return true;
}

static bool read_name(struct reader *reader, enum column column, struct names *names,
                      uint32_t limit, uint32_t *number)
{
    const char *text = field_of(reader, column), *what = column_names[column];
    uint32_t known = names->count;

    if (!*text && column < COLUMNS_NEEDED)
        return csv_error(reader->csv, "%s is empty; every row needs one", what);
    if (!*text)
        text = "0";
    if (!names_intern(names, text, number))
        return csv_error(reader->csv, "out of memory");
    if (*number == known)
        return check_new_name(reader, column, names, limit);
    if (!reader->case_noted && strcmp(text, names->texts[*number]) != 0) {
        csv_error(reader->csv, "note: %s '%.40s' is taken as '%.40s', since case does not count",
                  what, text, names->texts[*number]);
        reader->case_noted = true;
    }
    return true;
}

/* What does not change the counts: the slice's length, and reasons to doubt them. */
static void read_remarks(struct reader *reader, bool pinned)
{
    struct trace *trace = reader->trace;
    const char *ns = field_of(reader, COLUMN_NS), *warning = field_of(reader, COLUMN_WARNING);
    uint64_t length = 0;

    if (!reader->untimed && !csv_whole(ns, NS_MAX, &length)) {
        reader->untimed = true;
        if (reader->header.position[COLUMN_NS] != ABSENT)
            warnings_add(&trace->warnings, 0,
                         "the column 'ns' was ignored: '%.40s' in line %" PRIu64
                         " is not a plain whole number.",
                         ns, reader->csv->line);
    }
    trace->ns = reader->untimed ? 0 : trace->ns + (double)length;
    if (*warning && may_warn(reader, FLAW_RECORDED))
        warnings_add(&trace->warnings, FLAW_RECORDED, "when it was recorded, %s", warning);
    if (pinned && !reader->pin_noted)
        warnings_add(&trace->warnings, FLAW_PINNED,
                     "context '%.40s' is pinned, so every policy restores it eagerly.",
                     field_of(reader, COLUMN_CONTEXT));
    reader->pin_noted |= pinned;
}

static bool read_row(struct reader *reader)
{
    struct trace *trace = reader->trace;
    uint32_t vcpu = 0, context = 0, domain = 0, exits = 0;
    bool used, pinned;

    if (!header_fits_row(&reader->header, reader->csv) ||
        !read_name(reader, COLUMN_VCPU, &reader->vcpus, TRACE_VCPUS_MAX, &vcpu) ||
        !read_name(reader, COLUMN_CONTEXT, &trace->context_names, TRACE_CONTEXTS_MAX, &context) ||
        !read_flag(reader, COLUMN_USED, &used) || !read_flag(reader, COLUMN_PINNED, &pinned) ||
        !read_exits(reader, &exits))
        return false;
    read_remarks(reader, pinned);
    if (reader->header.position[COLUMN_DOMAIN] != ABSENT &&
        !read_name(reader, COLUMN_DOMAIN, &reader->domains, TRACE_CONTEXTS_MAX, &domain))
        return false;
    if (context < trace->context_count && trace->contexts[context].domain != domain)
        return csv_error(reader->csv,
                         "context '%.40s' is in domain '%.40s' here, and in '%.40s' above; give "
                         "the contexts of different domains different names",
                         trace->context_names.texts[context], reader->domains.texts[domain],
                         reader->domains.texts[trace->contexts[context].domain]);

    struct packed_row row = {.context = context & (TRACE_CONTEXTS_MAX - 1),
                             .vcpu = vcpu & (TRACE_VCPUS_MAX - 1),
                             .exits = exits & TRACE_EXITS_MAX,
                             .used = used,
                             .pinned = pinned};

    return trace_add(trace, row, domain);
}

/* Where a name or an unknown column comes first, a '#' may just as well begin a value. */
static bool is_comment(const struct reader *reader)
{
    const struct header *header = &reader->header;
    struct csv *csv = reader->csv;

    if (csv->text[0] != '#')
        return false;
    if (csv_split(csv, header->separator) != CSV_OK || csv->field_count != header->width)
        return true;
    return (header->position[COLUMN_VCPU] == 0 || header->position[COLUMN_USED] == 0) &&
           !is_placeholder(csv->fields[0]);
}

/* Files that were joined repeat the header, perhaps with the columns in another order. */
static bool take_header(struct reader *reader)
{
    const struct csv *csv = reader->csv;
    size_t used = reader->header.position[COLUMN_USED];

    if (used < csv->field_count && isdigit((unsigned char)*csv->fields[used]))
        return false;

    struct header header = header_of_fields(csv, &columns, reader->header.separator);

    if (header.missing || header.repeated)
        return false;
    if (memcmp(header.position, reader->header.position, sizeof(header.position)) != 0 ||
        header.width != reader->header.width) {
        reader->header = header;
        warn_of_ignored_columns(reader);
    }
    return true;
}

static bool read_rows(struct reader *reader)
{
    struct csv *csv = reader->csv;
    enum csv_result result;

    while ((result = csv_line(csv)) == CSV_OK) {
        if (is_comment(reader))
            continue;
        if (!csv_split_row(csv, reader->header.separator))
            return false;
        if (!csv_is_blank(csv) && !take_header(reader) && !read_row(reader))
            return false;
    }
    if (result == CSV_END && !reader->trace->rows)
        cli_error("%s: there are no rows below the header", csv->name);
    return result == CSV_END && reader->trace->rows;
}

bool trace_read(struct trace *trace, struct text_file *file)
{
    struct reader reader = {.csv = csv_open(file), .trace = trace};
    uint32_t first;

    if (!reader.csv)
        return false;

    /* Domain 0 is that of rows that name none. */
    bool ok = names_intern(&reader.domains, "0", &first);

    if (!ok)
        cli_error("out of memory");
    ok = ok && find_header(&reader) && read_rows(&reader);
    names_free(&reader.vcpus);
    names_free(&reader.domains);
    free(reader.csv);
    return ok;
}
