#include "tools/compare/causes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define GUESTS_SHOWN 8
#define SITES_SHOWN  4
#define CAPTION      "Where each slice first used the FPU, as a share of all slices:"

static const struct metric metric_fpu_slices = {"fpu_slices", NULL, "fpu_slices"};

double survey_fpu_share(const json_t *survey, size_t guest)
{
    if (!json_is_number(metric_find(&metric_fpu_slices, survey, guest)))
        return NAN;
    return metric_value(&metric_fpu_slices, survey, guest) /
           metric_value(&metric_slices, survey, guest);
}

struct cause {
    const char *file, *function;
    json_int_t address, traps;
};

static bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

static int by_traps(const void *a, const void *b)
{
    const struct cause *x = a, *y = b;

    return x->traps != y->traps ? (x->traps < y->traps) - (x->traps > y->traps)
                                : (x->address > y->address) - (x->address < y->address);
}

static void add_cause(struct cause *causes, size_t *count, const json_t *site)
{
    struct cause cause = {json_string_value(json_object_get(site, "file")),
                          json_string_value(json_object_get(site, "function")),
                          json_integer_value(json_object_get(site, "address")),
                          json_integer_value(json_object_get(site, "traps"))};

    for (struct cause *known = causes; known < causes + *count; known++) {
        if (same_text(known->file, cause.file) && same_text(known->function, cause.function) &&
            (cause.function || known->address == cause.address)) {
            known->traps += cause.traps;
            return;
        }
    }
    causes[(*count)++] = cause;
}

/* The sites of one guest or of all, most traps first. The caller frees them. Or NULL. */
static struct cause *gather(const json_t *survey, size_t guest, size_t *count)
{
    const json_t *guests = json_object_get(survey, "guests"), *site;
    size_t first = guest == ALL_GUESTS ? 0 : guest, room = 1, i;
    size_t end = guest == ALL_GUESTS ? json_array_size(guests) : guest + 1;

    for (guest = first; guest < end; guest++)
        room += json_array_size(json_object_get(json_array_get(guests, guest), "trap_sites"));

    struct cause *causes = calloc(room, sizeof(*causes));

    *count = 0;
    if (!causes)
        return NULL;
    for (guest = first; guest < end; guest++)
        json_array_foreach (json_object_get(json_array_get(guests, guest), "trap_sites"), i, site)
            add_cause(causes, count, site);
    qsort(causes, *count, sizeof(*causes), by_traps);
    return causes;
}

static void add_rows(struct table *table, const char *name, const json_t *survey, size_t guest)
{
    size_t count;
    struct cause *causes = gather(survey, guest, &count);

    table->failed |= !causes || !name;
    for (size_t i = 0; !table->failed && i < SITES_SHOWN && (i < count || !i); i++) {
        const struct cause *cause = &causes[i];

        table_text(table, "%s", i ? "" : name);
        table_real(table, i ? NAN : 100 * survey_fpu_share(survey, guest), 1);
        table_real(table,
                   count ? 100 * (double)cause->traps / metric_value(&metric_slices, survey, guest)
                         : NAN,
                   1);
        if (cause->function || !cause->file)
            table_text(table, "%s",
                       cause->function ? cause->function
                       : count         ? "(other code)"
                                       : "");
        else
            table_text(table, "%#llx", cause->address);
        table_text(table, "%s", cause->file ? basename(cause->file) : "");
    }
    free(causes);
}

void show_guests_causes(struct doc *doc, const struct comparison *comparison, bool all)
{
    static const char *const columns[] = {"guest", "FPU %", "here %", "function", "file", NULL};
    size_t guests = json_array_size(json_object_get(comparison->survey, "guests"));
    size_t shown = all || guests < GUESTS_SHOWN ? guests : GUESTS_SHOWN;
    struct table table;

    if (isnan(survey_fpu_share(comparison->survey, ALL_GUESTS)))
        return;
    doc_caption(doc, CAPTION);
    table_init(&table, columns);
    for (size_t guest = 0; guest < shown; guest++) {
        char *name = report_guest_name(comparison->survey, guest, GUEST_NAME_SHORT);

        add_rows(&table, name, comparison->survey, guest);
        free(name);
    }
    doc_table(doc, &table);
    if (shown < guests)
        doc_caption(doc, "--per-guest shows the other %zu guests too.", guests - shown);
}

void show_real_causes(struct doc *doc, const struct comparison *comparisons, size_t count)
{
    static const char *const columns[] = {"workload", "FPU %", "here %", "function", "file", NULL};
    struct table table;

    table_init(&table, columns);
    for (const struct comparison *one = comparisons; one < comparisons + count; one++)
        if (one->real && one->survey)
            add_rows(&table, one->name, one->survey, ALL_GUESTS);
    if (!json_array_size(table.values) && !table.failed) {
        table_free(&table);
        return;
    }
    doc_caption(doc, CAPTION);
    doc_table(doc, &table);
}
