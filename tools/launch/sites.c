#include "tools/launch/sites.h"

#include <stdlib.h>
#include <string.h>

#include "tools/launch/functions.h"
#include "tools/launch/metrics.h"

/* With neither a file nor an address, it stands for all that are not listed. */
struct site {
    const char *file, *function;
    uint64_t address, traps;
};

static int order_of(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int order_of_text(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "");
}

/* 0 for sites that share a row. */
static int by_row(const struct site *a, const struct site *b)
{
    int order = order_of_text(a->file, b->file);

    order = order ? order : order_of_text(a->function, b->function);
    return order || a->function ? order : order_of(a->address, b->address);
}

static int by_traps(const void *a, const void *b)
{
    const struct site *x = a, *y = b;
    int order = order_of(y->traps, x->traps);

    order = order ? order : by_row(x, y);
    return order ? order : order_of(x->address, y->address);
}

static int by_row_then_traps(const void *a, const void *b)
{
    int order = by_row(a, b);

    return order ? order : by_traps(a, b);
}

/* A function keeps the address that trapped most. `sites` has room for one more. */
static size_t merge(struct site *sites, size_t count, uint64_t unlisted)
{
    size_t rows = 0;

    qsort(sites, count, sizeof(*sites), by_row_then_traps);
    for (size_t i = 0; i < count; i++) {
        if (!sites[i].file && !sites[i].address)
            unlisted += sites[i].traps;
        else if (rows && by_row(&sites[rows - 1], &sites[i]) == 0)
            sites[rows - 1].traps += sites[i].traps;
        else
            sites[rows++] = sites[i];
    }
    qsort(sites, rows, sizeof(*sites), by_traps);
    while (rows + (unlisted != 0) > SITES_LISTED)
        unlisted += sites[--rows].traps;
    if (unlisted)
        sites[rows++] = (struct site){.traps = unlisted};
    qsort(sites, rows, sizeof(*sites), by_traps);
    return rows;
}

static json_t *text_or_null(const char *text)
{
    return text ? text_to_json(text) : json_null();
}

/* Frees `sites`, which may be NULL. */
static json_t *list(struct site *sites, size_t count, uint64_t unlisted)
{
    json_t *array = sites ? json_array() : NULL;

    count = array ? merge(sites, count, unlisted) : 0;
    for (size_t i = 0; array && i < count; i++) {
        if (json_array_append_new(array, json_pack("{s:o, s:o, s:I, s:I}", "file",
                                                   text_or_null(sites[i].file), "function",
                                                   text_or_null(sites[i].function), "address",
                                                   (json_int_t)sites[i].address, "traps",
                                                   (json_int_t)sites[i].traps))) {
            json_decref(array);
            array = NULL;
        }
    }
    free(sites);
    return array;
}

json_t *sites_to_json(const struct guest_result *guest)
{
    struct site *sites = calloc(guest->site_count + 1, sizeof(*sites));

    for (size_t i = 0; sites && i < guest->site_count; i++) {
        const struct trap_site *site = &guest->sites[i];
        struct code_place place = site->file ? functions_find(site->file, site->fd, site->offset)
                                             : (struct code_place){site->address, NULL};

        sites[i] = (struct site){site->file, place.function, place.address, site->traps};
    }
    return list(sites, guest->site_count, guest->unlisted_traps);
}

static struct site site_of(const json_t *json)
{
    return (struct site){json_string_value(json_object_get(json, "file")),
                         json_string_value(json_object_get(json, "function")),
                         (uint64_t)json_integer_value(json_object_get(json, "address")),
                         (uint64_t)json_integer_value(json_object_get(json, "traps"))};
}

json_t *sites_of_report(const json_t *report, size_t guest)
{
    const json_t *guests = json_object_get(report, "guests"), *site;
    size_t first = guest == ALL_GUESTS ? 0 : guest, count = 0, i;
    size_t end = guest == ALL_GUESTS ? json_array_size(guests) : guest + 1;
    struct site *sites = calloc((end - first) * SITES_LISTED + 1, sizeof(*sites));

    for (guest = first; sites && guest < end; guest++)
        json_array_foreach (json_object_get(json_array_get(guests, guest), "trap_sites"), i, site)
            sites[count++] = site_of(site);
    return list(sites, count, 0);
}

void table_site(struct table *table, const json_t *json)
{
    struct site site = site_of(json);

    if (site.function || !site.address)
        table_text(table, "%s", site.function ? site.function : json ? "(all others)" : "");
    else
        table_text(table, "%#llx", (unsigned long long)site.address);
    table_text(table, "%s", site.file ? basename(site.file) : site.address ? "(no file)" : "");
}
