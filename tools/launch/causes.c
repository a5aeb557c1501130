#include "tools/launch/causes.h"

#include <math.h>
#include <stdlib.h>

#include "tools/launch/sites.h"
#include "tools/launch/warnings.h"

#define GUESTS_SHOWN    8
#define SITES_SHOWN     4
#define PROCESSES_SHOWN 10

double report_fpu_share(const json_t *report, size_t guest)
{
    size_t first = guest == ALL_GUESTS ? 0 : guest;
    size_t end =
        guest == ALL_GUESTS ? json_array_size(json_object_get(report, "guests")) : guest + 1;
    double used = 0;

    if (!json_is_number(metric_find(&metric_fpu_slices, report, first)))
        return NAN;
    for (size_t i = first; i < end; i++)
        used += metric_value(&metric_fpu_slices, report, i);
    return used / metric_value(&metric_slices, report, guest);
}

void causes_init(struct causes *causes, const char *subject, bool watched)
{
    const char **column = causes->columns;

    causes->watched = watched;
    *column++ = subject;
    if (watched)
        *column++ = "FPU %";
    *column++ = "traps";
    *column++ = "% of slices";
    *column++ = "function";
    *column++ = "file";
    *column = NULL;
    table_init(&causes->table, causes->columns);
}

void causes_add(struct causes *causes, const char *name, const json_t *report, size_t guest)
{
    struct table *table = &causes->table;
    json_t *sites = sites_of_report(report, guest);

    table->failed |= !sites || !name;
    for (size_t i = 0; !table->failed && i < SITES_SHOWN && (!i || i < json_array_size(sites));
         i++) {
        const json_t *site = json_array_get(sites, i);
        double traps = json_number_value(json_object_get(site, "traps"));

        table_text(table, "%s", i ? "" : name);
        if (causes->watched)
            table_real(table, i ? NAN : 100 * report_fpu_share(report, guest), 1);
        table_count(table, (uint64_t)traps);
        table_real(table, 100 * traps / metric_value(&metric_slices, report, guest), 1);
        table_site(table, site);
    }
    json_decref(sites);
}

void causes_show(struct causes *causes, struct doc *doc)
{
    if (!json_array_size(causes->table.values) && !causes->table.failed) {
        table_free(&causes->table);
        return;
    }
    doc_caption(doc, "Top trap sites, where slices first used the FPU:");
    doc_table(doc, &causes->table);
}

/* Guests that never trapped are listed only if the run was watched, and so shows that they had no
 * need. */
static void show_sites(struct doc *doc, const json_t *report, bool all)
{
    size_t guests = json_array_size(json_object_get(report, "guests")), shown = 0, hidden = 0;
    bool watched = !isnan(report_fpu_share(report, ALL_GUESTS));
    struct causes causes;

    causes_init(&causes, "guest", watched);
    for (size_t guest = 0; guest < guests; guest++) {
        bool trapped = metric_value(&metric_counts[COUNT_TRAPS], report, guest) > 0;

        if (!trapped && !(watched && (all || guests <= GUESTS_SHOWN)))
            continue;
        if (!all && shown++ >= GUESTS_SHOWN) {
            hidden++;
            continue;
        }

        char *name = report_guest_name(report, guest, GUEST_NAME_SHORT);

        causes_add(&causes, name, report, guest);
        free(name);
    }
    causes_show(&causes, doc);
    if (hidden)
        doc_caption(doc, "%zu more guests trapped; the JSON form has them all.", hidden);
}

struct process_row {
    size_t guest;
    const json_t *json;
    double slices;
    json_int_t pid;
};

static int by_slices(const void *a, const void *b)
{
    const struct process_row *x = a, *y = b;

    if (x->slices != y->slices)
        return x->slices > y->slices ? -1 : 1;
    return x->guest != y->guest ? (x->guest < y->guest ? -1 : 1)
                                : (x->pid > y->pid) - (x->pid < y->pid);
}

/* Those of guests that have several. With no `rows`, it only counts them. */
static size_t list_processes(const json_t *report, struct process_row *rows)
{
    const json_t *guest, *process;
    size_t count = 0, number, i;

    json_array_foreach (json_object_get(report, "guests"), number, guest) {
        const json_t *processes = json_object_get(guest, "processes");

        if (json_array_size(processes) < 2)
            continue;
        json_array_foreach (processes, i, process) {
            if (rows)
                rows[count] = (struct process_row){
                    number, process, metric_value(&metric_slices, process, ALL_GUESTS),
                    json_integer_value(json_object_get(process, "pid"))};
            count++;
        }
    }
    return count;
}

static void add_process(struct table *table, const struct process_row *row)
{
    const json_t *code = json_object_get(row->json, "exit_code");
    struct prose command;
    char *text = NULL;

    table_count(table, row->guest + 1);
    table_count(table, (uint64_t)row->pid);
    table_count(table, (uint64_t)row->slices);
    table_real(table, metric_value(&metric_counts[COUNT_EXITS], row->json, ALL_GUESTS), 0);
    table_real(table, metric_value(&metric_counts[COUNT_TRAPS], row->json, ALL_GUESTS), 0);
    table_real(table, metric_value(&metric_counts[COUNT_ASSUMED], row->json, ALL_GUESTS), 0);
    table_real(table, json_is_number(code) ? json_number_value(code) : NAN, 0);
    if (prose_start(&command)) {
        print_argv(json_object_get(row->json, "argv"), GUEST_NAME_SHORT, command.out);
        text = prose_end(&command);
    }
    table->failed |= !text;
    table_text(table, "%s", !row->pid || !text ? "(all later processes)" : text);
    free(text);
}

static void show_processes(struct doc *doc, const json_t *report, bool all)
{
    static const char *const columns[] = {"guest",   "pid",    "slices",  "exits", "traps",
                                          "assumed", "status", "command", NULL};
    size_t count = list_processes(report, NULL);
    size_t shown = all || count < PROCESSES_SHOWN ? count : PROCESSES_SHOWN;
    struct process_row *rows = count ? calloc(count, sizeof(*rows)) : NULL;
    struct table table;

    doc->failed |= count && !rows;
    if (!rows)
        return;
    list_processes(report, rows);
    qsort(rows, count, sizeof(*rows), by_slices);
    if (shown < count)
        doc_caption(doc, "The %zu processes with the most slices, of %zu:", shown, count);
    else
        doc_caption(doc, "Processes:");
    table_init(&table, columns);
    for (size_t i = 0; i < shown; i++)
        add_process(&table, &rows[i]);
    doc_table(doc, &table);
    free(rows);
}

void show_causes(struct doc *doc, const json_t *report, bool all)
{
    show_sites(doc, report, all);
    show_processes(doc, report, all);
}
