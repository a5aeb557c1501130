/* fpuvm doctor */
#include <inttypes.h>
#include <math.h>
#include <vfpu/image.h>

#include "tools/commands.h"
#include "tools/launch/report.h"
#include "tools/launch/supervise.h"
#include "tools/output/table.h"
#include "vcpu/library.h"
#include "vcpu/probe/costs.h"
#include "vcpu/probe/proof.h"
#include "vcpu/probe/survey.h"

#define ROUNDS 101

enum {
    OPTION_FORMAT = 1,
};

static const struct option_spec options[] = {FORMAT_OPTION(OPTION_FORMAT), {0}};

struct subject {
    struct host host;
    struct vm vm;
    struct probe probe;
};

struct findings {
    struct subject subject;
    const struct host *host;
    bool narrows; /* it enforces --features */
    struct vfpu_layout layout;
    struct gate ts, patch, chosen;
    struct costs costs, kernel_costs;
};

/* After a failure too, release it with close_subject(). */
static bool open_subject(struct subject *subject, enum features features, struct failure *failure)
{
    *subject = (struct subject){0};
    return host_open(&subject->host, features, failure) &&
           vm_create(&subject->vm, &subject->host, 0, failure) &&
           probe_create(&subject->probe, &subject->vm, failure) &&
           survey_host(&subject->probe, &subject->host, failure);
}

static void close_subject(struct subject *subject)
{
    probe_destroy(&subject->probe);
    vm_destroy(&subject->vm);
    host_close(&subject->host);
}

static bool narrows(void)
{
    struct subject subject;
    struct failure failure;
    bool ok = open_subject(&subject, FEATURES_SSE, &failure);

    close_subject(&subject);
    return ok;
}

static bool examine(struct findings *findings, struct failure *failure)
{
    struct probe *probe = &findings->subject.probe;

    findings->host = &findings->subject.host;
    findings->narrows = narrows();
    return open_subject(&findings->subject, FEATURES_HOST, failure) &&
           library_ok(vfpu_layout_host(&findings->layout), "lay out", failure) &&
           gate_prove(probe, GATE_TS, &findings->ts, failure) &&
           gate_prove(probe, GATE_PATCH, &findings->patch, failure) &&
           gate_prove(probe, GATE_AUTO, &findings->chosen, failure) &&
           probe_costs(probe, &findings->chosen, ROUNDS, &findings->costs, failure) &&
           probe_kernel_costs(probe, ROUNDS, &findings->kernel_costs, failure);
}

static json_int_t size_as(struct vfpu_layout layout, enum vfpu_form form, uint64_t features)
{
    return vfpu_layout_select(&layout, form, features) ? 0 : (json_int_t)vfpu_layout_size(&layout);
}

static json_t *components_of(const struct findings *findings)
{
    json_t *components = json_array();
    size_t offset, size;

    for (unsigned i = 0; components && i < VFPU_COMPONENTS; i++) {
        if (vfpu_layout_component(&findings->layout, i, &offset, &size) == 0 &&
            json_array_append_new(components,
                                  json_pack("{s:s, s:I, s:I, s:b}", "name", vfpu_component_name(i),
                                            "offset", (json_int_t)offset, "size", (json_int_t)size,
                                            "guests", (int)(findings->host->state >> i & 1)))) {
            json_decref(components);
            return NULL;
        }
    }
    return components;
}

static json_t *cost_of(double ns)
{
    return isnan(ns) ? json_null() : json_integer(llround(fmax(ns, 1)));
}

static json_t *costs_of(const struct costs *costs)
{
    if (isnan(costs->save))
        return json_null();
    return json_pack("{s:o, s:o, s:o, s:o}", "exit_ns", cost_of(costs->exit), "trap_ns",
                     cost_of(costs->trap), "save_ns", cost_of(costs->save), "restore_ns",
                     cost_of(costs->restore));
}

static json_t *to_json(const struct findings *findings)
{
    uint64_t features = vfpu_layout_features(&findings->layout);

    return json_pack(
        "{s:i, s:o, s:b, s:{s:o, s:I, s:I, s:I}, s:{s:b, s:b}, s:s, s:o, s:o}", "format",
        REPORT_FORMAT, "host", report_host(findings->host), "enforces_features", findings->narrows,
        "xsave", "components", components_of(findings), "standard_size",
        size_as(findings->layout, VFPU_FORM_STANDARD, features), "compacted_size",
        size_as(findings->layout, VFPU_FORM_COMPACTED, features), "guest_size",
        size_as(findings->layout, VFPU_FORM_STANDARD, findings->host->state), "gates", "ts",
        findings->ts.kind != GATE_NONE, "patch", findings->patch.kind != GATE_NONE, "gate",
        gate_names[findings->chosen.kind], "costs", costs_of(&findings->costs), "kernel_costs",
        costs_of(&findings->kernel_costs));
}

static void add_names(struct table *table, const char *topic, const char *item)
{
    table_text(table, "%s", topic);
    table_text(table, "%s", item);
}

static void add_fact(struct table *table, const char *topic, const char *item, const char *value,
                     const char *note)
{
    add_names(table, topic, item);
    table_text(table, "%s", value);
    table_text(table, "%s", note);
}

static void add_size(struct table *table, const json_t *xsave, const char *item, const char *key)
{
    add_names(table, "xsave", item);
    table_text(table, "%lld bytes", json_integer_value(json_object_get(xsave, key)));
    table_text(table, "%s", "");
}

static void add_xsave(struct table *table, const json_t *xsave)
{
    const json_t *component;
    size_t i;

    json_array_foreach (json_object_get(xsave, "components"), i, component) {
        add_names(table, "xsave", json_string_value(json_object_get(component, "name")));
        table_text(table, "%lld bytes", json_integer_value(json_object_get(component, "size")));
        table_text(
            table, "at offset %lld%s", json_integer_value(json_object_get(component, "offset")),
            json_is_true(json_object_get(component, "guests")) ? "" : "; not offered to guests");
    }
    add_size(table, xsave, "standard image", "standard_size");
    add_size(table, xsave, "compacted image", "compacted_size");
    add_size(table, xsave, "a guest's image", "guest_size");
}

static void add_gate(struct table *table, const struct findings *findings, enum gate_kind kind,
                     const char *if_not)
{
    const struct gate *gate = kind == GATE_TS ? &findings->ts : &findings->patch;

    if (gate->kind == GATE_NONE) {
        add_fact(table, "gate", gate_names[kind], "does not trap", if_not);
        return;
    }
    add_names(table, "gate", gate_names[kind]);
    table_text(table, "traps%s",
               gate->patches == PATCHES_LEAKS ? ", with xsave and emms patched" : "");
    table_text(table, "%s",
               gate->unguarded                 ? "it cannot guard all state, so guests are pinned"
               : kind == findings->chosen.kind ? "--gate auto takes this one"
                                               : "");
}

static void add_cost(struct table *table, const char *topic, const char *item, double ns,
                     const char *note)
{
    if (isnan(ns))
        return;
    add_names(table, topic, item);
    table_text(table, "%.2f us", ns / MICROSECOND);
    table_text(table, "%s", note);
}

static void add_moves(struct table *table, const char *topic, const struct costs *costs,
                      const char *save, const char *restore)
{
    char ratio[80];

    snprintf(ratio, sizeof(ratio), "%.1f times a save and a restore",
             costs->trap / (costs->save + costs->restore));
    add_cost(table, topic, "trap", costs->trap, ratio);
    add_cost(table, topic, "save", costs->save, save);
    add_cost(table, topic, "restore", costs->restore, restore);
}

static bool print_table(const struct findings *findings, json_t *json, enum format format)
{
    static const char *const columns[] = {"topic", "item", "value", "note", NULL};
    const json_t *host = json_object_get(json, "host");
    struct table table;

    table_init(&table, columns);
    add_fact(&table, "host", "processor", json_string_value(json_object_get(host, "processor")),
             json_is_true(json_object_get(host, "emulated")) ? "emulated: the costs mean nothing"
                                                             : "");
    add_fact(&table, "host", "kernel", json_string_value(json_object_get(host, "kernel")), "");
    add_fact(&table, "host", "features", feature_names[findings->host->features],
             findings->narrows ? "the most that --features takes"
                               : "guests get these whatever --features says");
    add_fact(&table, "host", "route", route_names[findings->host->route],
             findings->host->route == ROUTE_RING0 ? "guests return through ring 0, which is native"
                                                  : "guests leave by `out`: ring 0 is emulated");
    add_xsave(&table, json_object_get(json, "xsave"));
    add_gate(&table, findings, GATE_TS, "this KVM ignores CR0.TS");
    add_gate(&table, findings, GATE_PATCH, "this KVM runs past a patched instruction");
    add_cost(&table, "cost", "exit", findings->costs.exit, "to the monitor and back");
    add_moves(&table, "cost", &findings->costs, "KVM_GET_XSAVE2", "KVM_SET_XSAVE");
    add_moves(&table, "kernel cost", &findings->kernel_costs, "XSAVE", "XRSTOR");
    if (isnan(findings->kernel_costs.trap))
        add_fact(&table, "kernel cost", "all", "cannot be measured", "ring 0 is emulated here");

    bool ok = table_print(&table, format, stdout);

    table_free(&table);
    json_decref(json);
    return ok;
}

static int print(const struct findings *findings, enum format format)
{
    json_t *json = to_json(findings);
    bool ok = format == FORMAT_JSON || !json ? print_json(json, stdout)
                                             : print_table(findings, json, format);

    return ok ? 0 : STATUS_FAILED;
}

static int doctor_main(int argc, char **argv)
{
    struct cli_parser parser = {.command = &command_doctor, .next = argv + 1};
    enum format format = FORMAT_TABLE;
    struct findings findings;
    struct failure failure;

    (void)argc;
    for (int id; (id = cli_next(&parser)) != CLI_END;) {
        if (id == CLI_OPERAND)
            return cli_error("doctor takes no argument, and was given '%s'", parser.value);
        if (id != OPTION_FORMAT || !cli_format(&parser, &format))
            return STATUS_FAILED;
    }

    int status = examine(&findings, &failure) ? print(&findings, format) : report_failure(&failure);

    close_subject(&findings.subject);
    return status;
}

const struct command command_doctor = {
    .name = "doctor",
    .usage = "[OPTION...]",
    .summary = "Show what this host's KVM can do, and what it costs",
    .details = "The costs are medians. 'fpuvm replay' and 'fpuvm compare' read them from the JSON\n"
               "form: this monitor's with --costs FILE, and a kernel's with --costs kernel:FILE.",
    .options = {options},
    .main = doctor_main,
};
