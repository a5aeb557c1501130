#include "tools/run/summary.h"

#include "tools/launch/causes.h"
#include "tools/launch/warnings.h"

#define NS_PER_US 1e3
#define NS_PER_MS 1e6

static double number_of(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static void print_exits(const json_t *report, FILE *out)
{
    const json_t *exits = json_object_get(report, "exits");
    double assumed = metric_value(&metric_counts[COUNT_ASSUMED], report, ALL_GUESTS);

    fprintf(out, "  exits %.0f: fpu_trap %.0f", number_of(exits, "total"),
            number_of(exits, "fpu_trap"));
    if (assumed > 0)
        fprintf(out, " (assumed %.0f)", assumed);
    fprintf(out, ", syscall %.0f, preempt %.0f, fault %.0f", number_of(exits, "syscall"),
            number_of(exits, "preempt"), number_of(exits, "fault"));
    if (number_of(report, "scan_exits") > 0)
        fprintf(out, "; and %.0f to scan code", number_of(report, "scan_exits"));
    fputc('\n', out);
}

static void print_counts(const json_t *report, FILE *out)
{
    const json_t *fpu = json_object_get(report, "fpu");
    size_t guests = json_array_size(json_object_get(report, "guests"));
    double vcpus = number_of(report, "vcpus");

    fprintf(
        out, "fpuvm: %zu guest%s on %.0f vCPU%s, policy %s, gate %s: %.0f switches in %.1f ms%s\n",
        guests, guests == 1 ? "" : "s", vcpus, vcpus == 1 ? "" : "s", text_of(report, "policy"),
        text_of(report, "gate"), number_of(report, "switches"),
        number_of(report, "wall_ns") / NS_PER_MS,
        json_is_true(json_object_get(json_object_get(report, "host"), "emulated")) ? " (emulated)"
                                                                                   : "");
    print_exits(report, out);
    fprintf(out, "  saves %.0f, restores %.0f (preloads %.0f), owner hits %.0f",
            number_of(fpu, "saves"), number_of(fpu, "restores"), number_of(fpu, "preloads"),
            number_of(fpu, "owner_hits"));
    if (vcpus > 1)
        fprintf(out, ", remote flushes %.0f", number_of(fpu, "remote_flushes"));
    if (number_of(fpu, "reads") + number_of(fpu, "writes") > 0)
        fprintf(out, "; and %.0f saves and %.0f restores for signals, clone and execve",
                number_of(fpu, "reads"), number_of(fpu, "writes"));
    fputc('\n', out);
    if (json_is_true(json_object_get(report, "counts_include_probing")))
        fputs("  these counts include the traps that --trace adds\n", out);
    if (text_of(report, "cut_short"))
        fprintf(out, "  cut short: %s\n", text_of(report, "cut_short"));
}

static void show_times(struct doc *doc, json_t *times)
{
    static const char *const columns[] = {"what",      "count",  "total ms", "time %",
                                          "median us", "p99 us", "max us",   NULL};
    const char *name;
    json_t *time;
    double total = 0;
    struct table table;

    json_object_foreach (times, name, time)
        total += number_of(time, "total_ns");
    if (total == 0)
        return;
    doc_caption(doc, "The monitor's time for each exit reason, and for saves and restores:");
    table_init(&table, columns);
    json_object_foreach (times, name, time) {
        if (number_of(time, "count") == 0)
            continue;
        table_text(&table, "%s", name);
        table_real(&table, number_of(time, "count"), 0);
        table_real(&table, number_of(time, "total_ns") / NS_PER_MS, 3);
        table_real(&table, 100 * number_of(time, "total_ns") / total, 1);
        table_real(&table, number_of(time, "median_ns") / NS_PER_US, 2);
        table_real(&table, number_of(time, "p99_ns") / NS_PER_US, 2);
        table_real(&table, number_of(time, "max_ns") / NS_PER_US, 2);
    }
    doc_table(doc, &table);
}

bool print_summary(const json_t *report, FILE *out)
{
    struct doc doc = {.out = out, .started = true};
    struct warnings warnings = {0};

    print_counts(report, out);
    show_times(&doc, json_object_get(report, "exit_times"));
    show_causes(&doc, report, false);
    /* Last, where they are seen. */
    warn_of_report(&warnings, report, FLAW_ENOSYS | FLAW_PINNED | FLAW_ASSUMED);
    doc_warnings(&doc, NULL, warnings.sentences);
    doc.failed |= warnings.failed;
    warnings_free(&warnings);
    return doc_finish(&doc);
}
