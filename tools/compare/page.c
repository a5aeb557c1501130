#include "tools/compare/page.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tools/compare/tables.h"
#include "tools/compare/verdict.h"
#include "tools/launch/causes.h"
#include "tools/output/chart.h"
#include "tools/output/html.h"

#define MS_PER_NS 1e-6

static const char *const reasons[] = {"fpu_trap", "syscall", "preempt", "fault"};

void show_warnings(struct doc *doc, const struct comparison *comparison)
{
    doc_warnings(doc, comparison->summary ? comparison->name : NULL,
                 comparison->warnings.sentences);
}

void show_workload(struct doc *doc, const struct comparison *comparison, bool per_guest)
{
    size_t guests = per_guest ? json_array_size(comparison_guests(comparison, 0)) : 0;
    size_t runs = comparison_runs(comparison);

    if (comparison->summary)
        doc_heading(doc, "%s: %s", comparison->name, comparison->summary);
    if (doc->html) {
        doc_advice(doc, workload_verdict(comparison));
        show_warnings(doc, comparison);
    }
    if (runs == 1)
        doc_caption(doc, "One run of each policy.");
    else
        doc_caption(
            doc, "Medians of %zu interleaved runs; ± is half the distance between the quartiles.",
            runs);
    show_counts(doc, comparison, ALL_GUESTS);
    for (size_t guest = 0; guest < guests; guest++) {
        char *name = report_guest_name(comparison->reference, guest, SIZE_MAX);

        doc->failed |= !name;
        doc_caption(doc, "%s:", name ? name : "");
        show_counts(doc, comparison, guest);
        free(name);
    }
    show_costs(doc, comparison);
    show_causes(doc, comparison->census, per_guest);
    if (!doc->html)
        doc_advice(doc, workload_verdict(comparison));
}

static void show_real_causes(struct doc *doc, const struct comparison *comparisons, size_t count)
{
    struct causes causes;

    causes_init(&causes, "workload", true);
    for (const struct comparison *one = comparisons; one < comparisons + count; one++)
        if (one->real && one->census)
            causes_add(&causes, one->name, one->census, ALL_GUESTS);
    causes_show(&causes, doc);
}

void show_suite(struct doc *doc, const struct comparison *comparisons, size_t count)
{
    if (doc->html)
        doc_advice(doc, suite_verdict(comparisons, count));
    show_matrix(doc, comparisons, count);
    show_real_causes(doc, comparisons, count);
    if (!doc->html)
        doc_advice(doc, suite_verdict(comparisons, count));
    for (size_t i = 0; doc->html && i < count; i++)
        show_warnings(doc, &comparisons[i]);
}

static void draw_runs(const struct comparison *comparison, FILE *out)
{
    const struct policy_list *policies = comparison->policies;
    double exits[CLI_POLICIES_MAX][COUNT_OF(reasons)];
    struct series bars[CLI_POLICIES_MAX];
    struct spread times[CLI_POLICIES_MAX];

    for (size_t i = 0; i < policies->count; i++) {
        struct summary ns = comparison_summary(comparison, i, ALL_GUESTS, &metric_wall);

        for (size_t j = 0; j < COUNT_OF(reasons); j++) {
            struct metric metric = {reasons[j], "exits", reasons[j]};

            exits[i][j] = comparison_summary(comparison, i, ALL_GUESTS, &metric).median;
        }
        bars[i] = (struct series){policies->items[i].name, exits[i]};
        times[i] = (struct spread){policies->items[i].name,
                                   {ns.min * MS_PER_NS, ns.lower_quartile * MS_PER_NS,
                                    ns.median * MS_PER_NS, ns.upper_quartile * MS_PER_NS,
                                    ns.max * MS_PER_NS}};
    }
    chart_bars(out, "Exits by reason", reasons, COUNT_OF(reasons), bars, policies->count);
    chart_spreads(out,
                  comparison->emulated ? "Emulated time in ms, which means nothing"
                                       : "Time in ms: median, quartiles and extremes",
                  times, policies->count);
}

static bool draw_replay(const struct comparison *comparison, FILE *out)
{
    struct study study = {
        .trace = &comparison->trace,
        .policies = comparison->policies,
        .profile = comparison->prices[PRICE_MAIN],
    };

    /* The chart measures a trap in saves and restores. */
    if (study.profile.costs.save + study.profile.costs.restore <= 0)
        return true;
    if (!study_play(&study) || !study_sweep(&study))
        return false;
    html_element(out, "p class=\"note\"",
                 "The next two charts replay %" PRIu64
                 " slices from one more run. They price FPU work alone.",
                 comparison->trace.rows);
    study_draw_costs(&study, out);
    return study_draw_timeline(&study, out);
}

static void write_setting(const json_t *report, char *const *argv, FILE *out)
{
    html_element(out, "h2", "Host and command");
    html_command(out, argv);
    html_element(out, "p", "Gate: %s.", json_string_value(json_object_get(report, "gate")));
    html_element(out, "h3", "Host");
    html_facts(out, json_object_get(report, "host"));
    html_element(out, "h3", "Settings");
    html_facts(out, json_object_get(report, "settings"));
}

bool write_page(const struct comparison *comparisons, size_t count, bool per_guest,
                char *const *argv, FILE *out)
{
    struct doc doc = {.out = out, .html = true};

    html_begin(out, "FPU policies compared on KVM");
    if (count > 1)
        show_suite(&doc, comparisons, count);
    for (const struct comparison *one = comparisons; one < comparisons + count; one++) {
        show_workload(&doc, one, per_guest);
        draw_runs(one, out);
        if (!draw_replay(one, out))
            return false;
    }
    write_setting(comparison_typical(comparisons, comparisons->policies->count - 1), argv, out);
    html_end(out);
    return doc_finish(&doc);
}
