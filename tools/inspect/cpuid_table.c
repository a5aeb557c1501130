/* CPUID leaf 0xD from text: CSV, rows of "[CPU] SUBLEAF EAX EBX ECX EDX", or `cpuid -r`'s output.
 */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fpu/core/x86.h"
#include "tools/cli/cli.h"
#include "tools/input/header.h"
#include "tools/inspect/feature_names.h"
#include "tools/inspect/processors.h"
#include "vcpu/scrub.h"

#define FIRST_EXTENDED 2 /* the first component with a sub-leaf of its own */
#define CPU_NAME_MAX   256
#define ROW_FORM       "a row of a CPUID table is [CPU] SUBLEAF EAX EBX ECX EDX"

enum column {
    COLUMN_SUBLEAF,
    COLUMN_EAX,
    COLUMN_EBX,
    COLUMN_ECX,
    COLUMN_EDX,
    NUMBERS,
    COLUMN_CPU = NUMBERS,
    COLUMN_LEAF,
    COLUMN_COUNT,
};

static const char *const column_names[] = {"subleaf", "eax", "ebx", "ecx", "edx", "cpu", "leaf"};
static const struct columns columns = {column_names, COLUMN_COUNT, NUMBERS, COLUMN_COUNT};

enum row_kind {
    ROW_BAD,
    ROW_OTHER, /* a blank, a heading or another leaf */
    ROW_SUBLEAF,
};

struct row {
    const char *cpu; /* or "" */
    uint32_t numbers[NUMBERS];
};

struct reader {
    struct csv *csv;
    struct header header; /* with no separator if there is none */
    const char *wanted;   /* a CPU, or NULL */
    char cpu[CPU_NAME_MAX];
    uint64_t seen;
    uint64_t bad_line; /* an error, unless it turns out to be a title above the header */
    bool any_row;
    struct vfpu_cpuid *leaf;
};

/* Decimal, or hexadecimal after 0x. `cpuid -r` puts "eax=" before some, and ":" after one. */
static bool parse_number(const char *word, uint32_t *number)
{
    const char *equals = strchr(word, '=');
    uint64_t whole;
    char *end;

    word = equals ? equals + 1 : word;
    if (csv_whole(word, UINT32_MAX, &whole)) {
        *number = (uint32_t)whole;
        return true;
    }
    errno = 0;

    unsigned long long value = strtoull(word, &end, strncasecmp(word, "0x", 2) == 0 ? 16 : 10);

    *number = (uint32_t)value;
    return isdigit((unsigned char)*word) && !errno && value <= UINT32_MAX &&
           (!*end || strcmp(end, ":") == 0);
}

/* Without a header, the numbers are the last five words. */
static enum row_kind parse_words(const struct csv *csv, struct row *row)
{
    const char *words[NUMBERS + 1];
    size_t count = 0;
    uint32_t leaf;

    for (size_t i = 0; i < csv->field_count; i++) {
        if (*csv->fields[i] && count == COUNT_OF(words))
            return ROW_BAD;
        if (*csv->fields[i])
            words[count++] = csv->fields[i];
    }
    if (count < NUMBERS)
        return count ? ROW_BAD : ROW_OTHER;
    if (strcasecmp(words[count - 1], "edx") == 0)
        return ROW_OTHER;
    for (size_t i = 0; i < NUMBERS; i++)
        if (!parse_number(words[count - NUMBERS + i], &row->numbers[i]))
            return ROW_BAD;
    row->cpu = count > NUMBERS ? words[0] : "";
    if (count == NUMBERS || !strchr(words[1], ':') || !parse_number(words[0], &leaf))
        return ROW_SUBLEAF;
    row->cpu = "";
    return leaf == LEAF_XSAVE ? ROW_SUBLEAF : ROW_OTHER;
}

static enum row_kind parse_bare_row(struct csv *csv, struct row *row)
{
    enum row_kind kind = ROW_BAD;

    for (const char *separator = HEADER_SEPARATORS; kind == ROW_BAD && *separator; separator++) {
        /* Commas and blanks may be mixed. */
        for (char *comma = csv->text; *separator == ' ' && (comma = strchr(comma, ','));)
            *comma = ' ';
        if (csv_split(csv, *separator) == CSV_OK)
            kind = parse_words(csv, row);
    }
    /* `cpuid -r` heads each processor's rows with "CPU 0:". */
    if (kind == ROW_BAD && csv->field_count < NUMBERS &&
        strncmp(csv->text, "CPU", strlen("CPU")) == 0)
        return ROW_OTHER;
    return kind;
}

/* Reports a bad row. */
static enum row_kind parse_headed_row(const struct header *header, struct csv *csv, struct row *row)
{
    uint32_t leaf;

    if (!csv_split_row(csv, header->separator))
        return ROW_BAD;
    if (csv_is_blank(csv))
        return ROW_OTHER;
    if (!header_fits_row(header, csv))
        return ROW_BAD;
    for (size_t i = 0; i < NUMBERS; i++) {
        if (!parse_number(header_field(header, csv, i), &row->numbers[i])) {
            csv_error(csv, "%s is '%.40s'; it must be 32 bits, in decimal or after 0x",
                      column_names[i], header_field(header, csv, i));
            return ROW_BAD;
        }
    }
    row->cpu = header_field(header, csv, COLUMN_CPU);
    return parse_number(header_field(header, csv, COLUMN_LEAF), &leaf) && leaf != LEAF_XSAVE
               ? ROW_OTHER
               : ROW_SUBLEAF;
}

static bool take_row(struct reader *reader, const struct row *row)
{
    const uint32_t *numbers = row->numbers, subleaf = numbers[COLUMN_SUBLEAF];
    const struct vfpu_cpuid value = {numbers[COLUMN_EAX], numbers[COLUMN_EBX], numbers[COLUMN_ECX],
                                     numbers[COLUMN_EDX]};
    const char *name = reader->csv->name;

    reader->any_row = true;
    if (subleaf >= VFPU_COMPONENTS || (reader->wanted && strcmp(row->cpu, reader->wanted) != 0))
        return true;
    if (!reader->seen)
        snprintf(reader->cpu, sizeof(reader->cpu), "%s", row->cpu);
    if (strncmp(row->cpu, reader->cpu, sizeof(reader->cpu) - 1) != 0) {
        cli_error("%s has several processors: name one, as in %s:%s", name, name,
                  scrub(reader->cpu));
        return false;
    }
    if (reader->seen & FEATURE(subleaf) &&
        memcmp(&reader->leaf[subleaf], &value, sizeof(value)) != 0)
        return csv_error(reader->csv, "sub-leaf %u had other values before", subleaf);
    reader->seen |= FEATURE(subleaf);
    reader->leaf[subleaf] = value;
    return true;
}

static bool take_header(struct reader *reader)
{
    struct header header = header_of_line(reader->csv, &columns);

    if (header.missing || header.repeated)
        return false;
    /* In the usual order, the first column is the processor's whatever it is called. */
    if (header.position[COLUMN_CPU] == ABSENT && header.position[COLUMN_SUBLEAF] == 1 &&
        !header_uses(&header, 0))
        header.position[COLUMN_CPU] = 0;
    reader->header = header;
    reader->bad_line = 0;
    return true;
}

static void drop_comment(char *line)
{
    char *at = strchr(line, '#');

    if (at && at > line && strchr(" \t,", at[-1]) && !strchr(at, '"'))
        *at = '\0';
}

static bool read_rows(struct reader *reader)
{
    struct csv *csv = reader->csv;
    enum csv_result result = CSV_OK;

    while (!(reader->bad_line && reader->any_row) && (result = csv_line(csv)) == CSV_OK) {
        struct row row;

        if (csv->text[0] == '#' || take_header(reader))
            continue;
        drop_comment(csv->text);

        bool headed = reader->header.separator;
        enum row_kind kind =
            headed ? parse_headed_row(&reader->header, csv, &row) : parse_bare_row(csv, &row);

        if ((kind == ROW_BAD && headed) || (kind == ROW_SUBLEAF && !take_row(reader, &row)))
            return false;
        if (kind == ROW_BAD && !reader->bad_line)
            reader->bad_line = csv->line;
    }
    csv->line = reader->bad_line;
    return result != CSV_FAILED && (!reader->bad_line || csv_error(csv, ROW_FORM));
}

/* Sub-leaf 0 lists the user components, and each from AVX on has a sub-leaf. */
static bool is_whole(const struct reader *reader)
{
    uint64_t listed = (uint64_t)reader->leaf[0].edx << 32 | reader->leaf[0].eax;
    uint64_t missing = ((listed & -FEATURE(FIRST_EXTENDED)) | FEATURE(0)) & ~reader->seen;

    if (missing)
        cli_error("%s has no sub-leaf %d of CPUID leaf 0xD%s%s%s", reader->csv->name,
                  __builtin_ctzll(missing), reader->wanted ? " for " : "",
                  reader->wanted ? reader->wanted : "",
                  missing & FEATURE(0) ? "" : ", though sub-leaf 0 lists that component");
    return !missing;
}

bool cpuid_table_read(const struct contents *file, const char *cpu,
                      struct vfpu_cpuid leaf[VFPU_COMPONENTS])
{
    struct reader reader = {.wanted = cpu, .leaf = leaf};
    struct text_file text;

    memset(leaf, 0, VFPU_COMPONENTS * sizeof(*leaf));

    bool ok = text_open_bytes(&text, file->name, file->bytes, file->size) &&
              (reader.csv = csv_open(&text)) && read_rows(&reader) && is_whole(&reader);

    free(reader.csv);
    text_close(&text);
    return ok;
}
