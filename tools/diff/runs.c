#include "tools/diff/runs.h"

#include <string.h>

#include "tools/input/text.h"
#include "tools/launch/metrics.h"
#include "tools/launch/report.h"

#define REMEDY "diff takes files from 'fpuvm run --report' or 'fpuvm compare --format json'"

const char *run_text(const json_t *report, const char *key)
{
    const char *text = json_string_value(json_object_get(report, key));

    return text ? text : "";
}

static bool damaged(const struct runs *runs, const char *group, const char *key)
{
    cli_error("%s is damaged: %s%s%s is missing, or has a wrong value", runs->name,
              group ? group : "", group ? "." : "", key);
    return false;
}

static bool has_count(const struct runs *runs, const json_t *report, const struct metric *metric,
                      bool needed)
{
    const json_t *value = metric_find(metric, report, ALL_GUESTS);

    return (json_is_integer(value) && json_integer_value(value) >= 0) || (!value && !needed) ||
           damaged(runs, metric->group, metric->key);
}

static bool is_whole(const struct runs *runs, const json_t *report)
{
    if (!*run_text(report, "policy"))
        return damaged(runs, NULL, "policy");
    if (runs->compared && !*run_text(report, "workload"))
        return damaged(runs, NULL, "workload");
    if (!json_is_array(json_object_get(report, "guests")))
        return damaged(runs, NULL, "guests");
    for (size_t i = 0; i < COUNTS; i++)
        if (!has_count(runs, report, &metric_counts[i], i != COUNT_ASSUMED))
            return false;
    for (size_t i = 0; i < RUN_COUNTS; i++)
        if (!has_count(runs, report, &metric_run_counts[i], i != RUN_COUNT_SCAN_EXITS))
            return false;
    return true;
}

static bool take_reports(struct runs *runs, json_t *json)
{
    const json_t *format = json_object_get(json, "format"), *report;
    size_t i;

    runs->compared = json_object_get(json, "workloads");
    if (!format ||
        !(runs->compared || json_object_get(json, "exits") || json_object_get(json, "guests"))) {
        cli_error("%s is no report; " REMEDY, runs->name);
        return false;
    }
    if (!json_is_integer(format))
        return damaged(runs, NULL, "format");
    if (json_integer_value(format) != REPORT_FORMAT) {
        cli_error("%s has format %lld, and this fpuvm reads format %d", runs->name,
                  json_integer_value(format), REPORT_FORMAT);
        return false;
    }
    runs->reports =
        runs->compared ? json_incref(json_object_get(json, "runs")) : json_pack("[O]", json);
    if (!json_array_size(runs->reports))
        return damaged(runs, NULL, "runs");
    json_array_foreach (runs->reports, i, report)
        if (!is_whole(runs, report))
            return false;
    return true;
}

bool runs_read(struct runs *runs, const char *path)
{
    struct text_file file;
    json_t *json = text_open(&file, path, "an input") ? text_json(&file, REMEDY) : NULL;

    *runs = (struct runs){.name = file.name};
    text_close(&file);

    bool ok = json && take_reports(runs, json);

    json_decref(json);
    return ok;
}

void runs_free(struct runs *runs)
{
    json_decref(runs->reports);
}

static bool alike(const json_t *a, const json_t *b)
{
    return strcmp(run_text(a, "workload"), run_text(b, "workload")) == 0 &&
           strcmp(run_text(a, "policy"), run_text(b, "policy")) == 0;
}

const json_t *runs_match(const struct runs *runs, const struct runs *other, size_t index)
{
    const json_t *wanted = json_array_get(other->reports, index);
    const json_t *report = json_array_get(runs->reports, index);

    /* The same place first, since a policy can be listed twice. */
    if (!runs->compared || alike(report, wanted))
        return report;
    json_array_foreach (runs->reports, index, report)
        if (alike(report, wanted))
            return report;
    return NULL;
}
