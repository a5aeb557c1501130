/* fpuvm diff */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/commands.h"
#include "tools/diff/runs.h"
#include "tools/launch/metrics.h"
#include "tools/launch/warnings.h"
#include "tools/output/doc.h"

#define STATUS_GREW 1

enum {
    OPTION_FAIL_ABOVE = 1,
    OPTION_FORMAT,
};

static const struct option_spec options[] = {
    {OPTION_FAIL_ABOVE, "--fail-above", "PERCENT", "how much a count may grow (0)"},
    FORMAT_OPTION(OPTION_FORMAT),
    {0},
};

struct diff {
    const char *paths[2];
    double limit; /* in percent */
    enum format format;
    struct runs old, new;
    struct table table;
    struct warnings warnings;
    size_t pairs, changed, failed;
};

static bool take_limit(const struct cli_parser *parser, double *limit)
{
    size_t length = strspn(parser->value, "0123456789.");
    char *end;

    *limit = strtod(parser->value, &end);
    if (length && end == parser->value + length && (!*end || strcmp(end + (*end == ' '), "%") == 0))
        return true;
    cli_error("%s: '%s' is not a percentage; write it like 5 or 0.5%%", parser->name,
              parser->value);
    return false;
}

static bool parse(struct diff *diff, char **argv)
{
    struct cli_parser parser = {.command = &command_diff, .next = argv + 1};
    size_t paths = 0;

    for (int id; (id = cli_next(&parser)) != CLI_END;) {
        if (id == CLI_ERROR || (id == OPTION_FAIL_ABOVE && !take_limit(&parser, &diff->limit)) ||
            (id == OPTION_FORMAT && !cli_format(&parser, &diff->format)))
            return false;
        if (id == CLI_OPERAND && paths++ < COUNT_OF(diff->paths))
            diff->paths[paths - 1] = parser.value;
    }
    if (paths != COUNT_OF(diff->paths))
        cli_error("diff takes two files: OLD and NEW");
    return paths == COUNT_OF(diff->paths);
}

/* A count that only one release has is not compared. */
static void compare_count(struct diff *diff, const json_t *old, const json_t *new,
                          const struct metric *metric)
{
    const json_t *was = metric_find(metric, old, ALL_GUESTS),
                 *is = metric_find(metric, new, ALL_GUESTS);
    json_int_t before = json_integer_value(was), after = json_integer_value(is);

    if (!was || !is || before == after)
        return;

    double percent = 100 * (double)(after - before) / (double)before;

    diff->changed++;
    diff->failed += percent > diff->limit;
    if (diff->new.compared) {
        table_text(&diff->table, "%s", run_text(new, "workload"));
        table_text(&diff->table, "%s", run_text(new, "policy"));
    }
    table_text(&diff->table, "%s", metric->name);
    table_count(&diff->table, (uint64_t)before);
    table_count(&diff->table, (uint64_t)after);
    table_real(&diff->table, percent, 2);
    table_text(&diff->table, "%s", percent > diff->limit ? "fails" : "passes");
}

static bool same_member(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

static bool same_guests(const json_t *old, const json_t *new)
{
    size_t count = json_array_size(json_object_get(old, "guests"));
    bool same = count == json_array_size(json_object_get(new, "guests"));

    for (size_t i = 0; same && i < count; i++) {
        char *was = report_guest_name(old, i, SIZE_MAX), *is = report_guest_name(new, i, SIZE_MAX);

        same = was && is && strcmp(was, is) == 0;
        free(was);
        free(is);
    }
    return same;
}

static void warn_of_run(struct diff *diff, const struct runs *runs, const json_t *report)
{
    struct warnings own = {0};
    const json_t *sentence;
    size_t i;

    warn_of_report(&own, report, FLAW_CUT_SHORT | FLAW_FAILED);
    json_array_foreach (own.sentences, i, sentence)
        warnings_add(&diff->warnings, 0, "%s: %s", runs->name, json_string_value(sentence));
    diff->warnings.failed |= own.failed;
    warnings_free(&own);
}

/* What else could explain a change. Every policy of a workload would say the same. */
static void warn_of_pair(struct diff *diff, const json_t *old, const json_t *new)
{
    static const char *const keys[] = {"policy", "gate", "vcpus", "counts_include_probing"};
    const char *workload = run_text(new, "workload"), *colon = *workload ? ": " : "";

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!same_member(old, new, keys[i]))
            warnings_add(&diff->warnings, 0, "%s%sthe runs differ in '%s'.", workload, colon,
                         keys[i]);
    if (!same_member(json_object_get(old, "settings"), json_object_get(new, "settings"),
                     "slice_ns"))
        warnings_add(&diff->warnings, 0, "%s%sthe runs differ in --slice.", workload, colon);
    if (!same_guests(old, new))
        warnings_add(&diff->warnings, 0, "%s%sthe runs differ in their guests.", workload, colon);
    warn_of_run(diff, &diff->old, old);
    warn_of_run(diff, &diff->new, new);
}

static void warn_of_unmatched(struct diff *diff, const struct runs *runs, const struct runs *other)
{
    const json_t *report;
    size_t i;

    json_array_foreach (runs->reports, i, report)
        if (!runs_match(other, runs, i))
            warnings_add(&diff->warnings, 0, "only %s has %s under %s.", runs->name,
                         run_text(report, "workload"), run_text(report, "policy"));
}

static void compare_runs(struct diff *diff)
{
    const json_t *new, *last = NULL;
    size_t index;

    json_array_foreach (diff->new.reports, index, new) {
        const json_t *old = runs_match(&diff->old, &diff->new, index);

        if (!old)
            continue;
        diff->pairs++;
        if (!last || !same_member(last, new, "workload"))
            warn_of_pair(diff, old, new);
        last = new;
        for (size_t i = 0; i < COUNTS; i++)
            compare_count(diff, old, new, &metric_counts[i]);
        for (size_t i = 0; i < RUN_COUNTS; i++)
            compare_count(diff, old, new, &metric_run_counts[i]);
    }
    warn_of_unmatched(diff, &diff->old, &diff->new);
    warn_of_unmatched(diff, &diff->new, &diff->old);
}

static bool print(struct diff *diff)
{
    diff->table.failed |= diff->warnings.failed;
    doc_warnings(&(struct doc){.out = stdout}, NULL, diff->warnings.sentences);
    if (diff->format == FORMAT_JSON)
        return print_json(json_pack("{s:i, s:b, s:o, s:o}", "format", 1, "passed", !diff->failed,
                                    "rows", table_rows(&diff->table), "warnings",
                                    warnings_to_json(&diff->warnings)),
                          stdout);
    if (diff->format == FORMAT_CSV)
        return table_print(&diff->table, FORMAT_CSV, stdout);
    if ((diff->changed || diff->table.failed) && !table_print(&diff->table, FORMAT_TABLE, stdout))
        return false;
    if (diff->failed)
        printf("%zu count%s grew by more than %g%%.\n", diff->failed, diff->failed == 1 ? "" : "s",
               diff->limit);
    else if (diff->changed)
        printf("No count grew by more than %g%%.\n", diff->limit);
    else
        puts("No count changed.");
    return true;
}

static int execute(struct diff *diff)
{
    static const char *const columns[] = {"workload", "policy",  "count",  "old",
                                          "new",      "percent", "result", NULL};

    if (!runs_read(&diff->old, diff->paths[0]) || !runs_read(&diff->new, diff->paths[1]))
        return STATUS_FAILED;
    if (diff->old.compared != diff->new.compared)
        return cli_error("%s is from compare, and %s from run; give two of one kind",
                         diff->old.compared ? diff->old.name : diff->new.name,
                         diff->old.compared ? diff->new.name : diff->old.name);
    table_init(&diff->table, columns + (diff->new.compared ? 0 : 2));
    compare_runs(diff);
    if (!diff->pairs)
        return cli_error("%s and %s have no workload and policy in common", diff->old.name,
                         diff->new.name);
    return !print(diff) ? STATUS_FAILED : diff->failed ? STATUS_GREW : 0;
}

static int diff_main(int argc, char **argv)
{
    struct diff diff = {0};
    int status = parse(&diff, argv) ? execute(&diff) : STATUS_FAILED;

    (void)argc;
    table_free(&diff.table);
    warnings_free(&diff.warnings);
    runs_free(&diff.old);
    runs_free(&diff.new);
    return status;
}

const struct command command_diff = {
    .name = "diff",
    .usage = "[OPTION...] OLD NEW",
    .summary = "Show how the counts changed between two reports; needs no KVM",
    .details =
        "OLD and NEW are both from 'fpuvm run --report', or both from 'fpuvm compare --format\n"
        "json'. The status is 1 if a count grew by more than PERCENT, and 125 after an error.\n"
        "Times are not compared. Counts repeat exactly with --slice 0.",
    .options = {options},
    .main = diff_main,
};
