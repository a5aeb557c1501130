/* fpuvm replay: counts worked out from the policies' rules, costs, sweeps and pages. */
#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"

#define FULL "vcpu,context,used_fpu,exits,domain,pinned\\n"
/* Two steady users, with 1,001 slices each. */
#define STEADY \
    "{ echo vcpu,context,used_fpu; yes '0,a,1\n0,b,1' | head -n 2002; } | $FPUVM replay - "

static const struct {
    const char *rows;
    const char *counts; /* policy, traps, saves, restores, preloads, owner hits, remote flushes */
} cases[] = {
    /* A context's last exit ends it, so nothing is saved then. */
    {"0,a,1,3,0,0 0,b,1,1,0,0 0,a,1,2,0,0", "always,0,4,6,6,0,0"},
    {"0,a,1,3,0,0 0,b,1,1,0,0 0,a,1,2,0,0", "eager,0,1,3,3,0,0"},
    /* With no exit, the switch does the save. */
    {"0,a,1,0,0,0 0,b,1,0,0,0 0,a,1,0,0,0", "always,0,1,3,3,0,0"},
    /* Consecutive rows of one context are no switch. */
    {"0,a,0,1,0,0 0,a,1,1,0,0 0,a,1,1,0,0", "semi-lazy,1,0,1,0,0,0"},
    {"0,a,0,1,0,0 0,a,1,1,0,0 0,a,1,1,0,0", "always,0,2,3,3,0,0"},
    /* One user beside an idle context. */
    {"0,a,1,1,0,0 0,b,0,1,0,0 0,a,1,1,0,0", "lazy,1,0,1,0,1,0"},
    {"0,a,1,1,0,0 0,b,0,1,0,0 0,a,1,1,0,0", "semi-lazy,2,1,2,0,0,0"},
    {"0,a,1,1,0,0 0,b,0,1,0,0 0,a,1,1,0,0", "oracle,0,0,1,1,1,0"},
    /* Another domain's values, and pinning, force a preload. They bind the oracle too. */
    {"0,a,1,1,0,0 0,b,0,1,1,0 0,a,1,1,0,0", "lazy,1,1,3,2,0,0"},
    {"0,a,1,1,0,0 0,b,0,1,1,0 0,a,1,1,0,0", "oracle,0,1,3,3,0,0"},
    {"0,a,1,1,0,0 0,b,0,1,0,1 0,a,1,1,0,0 0,b,0,1,0,0", "lazy,2,2,4,2,0,0"},
    /* State follows a context to another vCPU and back, and only on need. */
    {"0,a,1,1,0,0 1,a,1,1,0,0 0,a,1,1,0,0", "lazy,3,2,3,0,0,2"},
    {"0,a,1,1,0,0 1,a,0,1,0,0 0,a,1,1,0,0", "lazy,1,0,1,0,1,0"},
    {"0,a,1,1,0,0 1,a,1,1,0,0 0,a,1,1,0,0", "eager,0,2,3,3,0,0"},
    /* It ends away from its state, which is dropped. */
    {"0,a,1,1,0,0 1,a,0,1,0,0 0,b,1,1,0,0", "lazy,2,0,2,0,0,0"},
};

START_TEST(counts_follow_the_rules)
{
    struct outcome run =
        test_shell("{ printf '" FULL "'; printf '%%s\\n' %s; } | $FPUVM replay --format csv -",
                   cases[_i].rows);
    char row[64];

    snprintf(row, sizeof(row), "\n%s,", cases[_i].counts);
    assert_status(run, 0);
    assert_contains(run.out, row);
}

static json_t *parse(struct outcome run)
{
    assert_status(run, 0);

    json_t *json = json_loads(run.out, 0, NULL);

    ck_assert_ptr_nonnull(json);
    return json;
}

static double number_at(const json_t *json, const char *array, size_t index, const char *key)
{
    const json_t *value = json_object_get(json_array_get(json_object_get(json, array), index), key);

    ck_assert(json_is_number(value));
    return json_number_value(value);
}

START_TEST(cost_is_counts_times_costs)
{
    json_t *json = parse(test_shell(STEADY "--format json --policy adaptive,lazy --trap-cost 1.5 "
                                           "--save-cost 0.25 --restore-cost 2"));

    /* Each takes 6 traps in every 256 slices. */
    ck_assert_double_eq(number_at(json, "runs", 0, "traps"), 48);
    ck_assert_double_eq(number_at(json, "runs", 0, "cost"), 48 * 1.5 + 2000 * 0.25 + 2002 * 2);
    ck_assert_double_eq(number_at(json, "runs", 1, "over_oracle"), 2002 * 1.5);
    ck_assert_uint_eq(json_array_size(json_object_get(json, "runs")), 2);
    ck_assert_double_eq(json_number_value(json_object_get(json_object_get(json, "oracle"), "cost")),
                        2000 * 0.25 + 2002 * 2);
    json_decref(json);
}

static struct outcome with_doctor(const char *costs, const char *options)
{
    return test_shell("echo '{\"format\": 1, \"costs\": {%s}}' >%s; " STEADY "--costs %s %s", costs,
                      test_scratch("doctor"), test_scratch("doctor"), options);
}

START_TEST(costs_come_from_profiles_doctor_and_flags)
{
    static const char unknown[] = "\"trap_ns\": null, \"save_ns\": 1, \"restore_ns\": 2.5";

    assert_contains(test_shell(STEADY).out, "trap: 1750  save: 175  restore: 175 cycles");
    assert_contains(test_shell(STEADY "--save-cost 9 --costs PVM").out,
                    "trap: 70000  save: 9  restore: 750 ns");
    assert_contains(with_doctor(unknown, "--trap-cost 7").out, "trap: 7  save: 1  restore: 2.5 ns");
    assert_contains(with_doctor(unknown, "").err, "could not measure a trap; give --trap-cost");
    assert_contains(with_doctor("\"trap_ns\": -1", "").err,
                    "costs.trap_ns is missing or is no cost");
    assert_contains(
        test_shell(
            "echo '{\"kernel_costs\": {\"trap_ns\": 300, \"save_ns\": 40, \"restore_ns\": 50}}' | "
            "$FPUVM replay --costs kernel:- tools/replay/sample.csv")
            .out,
        "trap: 300  save: 40  restore: 50 ns");
    assert_contains(test_shell("echo '{\"kernel_costs\": null}' | $FPUVM replay --costs kernel:- "
                               "tools/replay/sample.csv")
                        .err,
                    "could not measure a kernel's costs");
    assert_contains(with_doctor("oops", "").err, "line 1");
    assert_contains(test_shell("$FPUVM replay --profiles").out, "seL4 RFC-18");
}

static const struct {
    const char *options, *message;
} misuses[] = {
    {"--costs nosuch", "or a profile: kernel, pvm"},
    {"--trap-cost -1", "not a cost"},
    {"--trap-cost nan", "not a cost"},
    {"--trap-cost 1,8", "not a cost"},
    {"--sweep colour", "not one of trap-cost"},
    {"--sweep counter --policy lazy", "none of these policies has a counter"},
    {"--sweep trap-cost --save-cost 0 --restore-cost 0", "which cost 0 here"},
    {"--html /no/such/page", "cannot write /no/such/page"},
    {"other.csv", "is a second"},
};

START_TEST(misuse_is_explained)
{
    struct outcome run = test_shell(STEADY "%s", misuses[_i].options);

    assert_status(run, 125);
    assert_contains(run.err, misuses[_i].message);
}

/* One user beside an idle context: lazy saves 397 moves less a trap, or 27.09 us. */
static const struct {
    const char *columns, *cells, *warning, *verdict;
} remarks[] = {
    {"", "", "", "Use lazy, if you switch often enough"},
    {",ns", ",10000", "", "which is 1.35% of the run"},
    {",ns", ",1000000", "", "a saving of under 1% of the run does not matter"},
    {",ns,warning", ",10000.0", "", "which is 1.35% of the run"},
    {",ns", ",1.5", "the column 'ns' was ignored", "Use lazy, if"},
    {",note", ",x", "the column 'note' was ignored.", "Use lazy"},
    {",Exit count", ",5", "if it is 'exits', name it so",
     "No advice, because a column was ignored"},
    {",trust domain", ",x", "if it is 'domain'", "No advice"},
    {",pinned", ",1", "context 'a' is pinned", "No advice, because a guest was pinned"},
    {",warning", ",it broke", "when it was recorded, it broke", "No advice"},
};

START_TEST(advice_weighs_the_run_and_its_flaws)
{
    static const char *const formats[] = {"table", "csv", "json"};

    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct outcome run = test_shell(
            "{ echo 'vcpu,context,used_fpu%s'; yes '0,a,1%s\n0,b,0%s' | head -n 200; } | "
            "$FPUVM replay - --policy eager,lazy --format %s --html %s",
            remarks[_i].columns, remarks[_i].cells, remarks[_i].cells, formats[i],
            test_scratch("page"));

        assert_status(run, 0);
        assert_contains(run.err, remarks[_i].warning);
        ck_assert(!*run.err == !*remarks[_i].warning);
        if (strcmp(formats[i], "table") != 0)
            assert_contains(run.out, remarks[_i].warning);
        if (strcmp(formats[i], "csv") != 0)
            assert_contains(run.out, remarks[_i].verdict);
    }
    assert_contains(test_read_file(test_scratch("page"), NULL), remarks[_i].verdict);
}

/* Of four contexts, two use the FPU. Lazy makes half of eager's moves, with a trap for each. */
START_TEST(the_sweep_finds_where_the_winner_changes)
{
    json_t *json = parse(test_shell(
        "{ echo vcpu,context,used_fpu; yes '0,a,1\n0,b,1\n0,c,0\n0,d,0' | head -n 4000; } | "
        "$FPUVM replay - --policy eager,lazy --sweep trap-cost --format json"));
    json_t *changes = json_object_get(json, "changes");

    ck_assert_uint_eq(json_array_size(changes), 1);
    ck_assert_str_eq(json_string_value(json_object_get(json_array_get(changes, 0), "to")), "eager");
    ck_assert_double_eq_tol(number_at(json, "changes", 0, "trap_in_pairs"), 0.9995, 1e-9);
    json_decref(json);
}

START_TEST(the_counter_is_swept)
{
    struct outcome run = test_shell(STEADY "--policy adaptive,eager --sweep counter --format csv");

    /* 1,001 slices begin 16 periods of 64, with 3 traps in each. */
    assert_contains(run.out, "\nadaptive,2,64,96,2000,2002,");
    assert_contains(run.out, ",eager,\n");
    assert_contains(
        test_shell(STEADY "--policy sleazy:period=64 --sweep threshold --format csv").out,
        "\nsleazy:period=64,2,64,96,");
}

START_TEST(the_page_is_whole_and_names_stay_text)
{
    static const char trace[] = "vcpu,context,used_fpu\n0,<b>&,1\n0,\xff,0\n0,<b>&,1\n";
    static const char *const parts[] = {"No advice, because there were hardly any switches",
                                        "Warning: this workload hardly switched (2 times)",
                                        "Exits by reason",
                                        "Cost against the cost of a trap",
                                        "The first slices",
                                        "context &#60;b&#62;&#38;",
                                        "context \xef\xbf\xbd",
                                        "&#60;script&#62;",
                                        "</html>"};

    test_write_file(test_scratch("<script>"), trace, strlen(trace));
    assert_status(test_shell("$FPUVM replay --trap-cost 10 --html %s '%s'", test_scratch("page"),
                             test_scratch("<script>")),
                  0);

    const char *page = test_read_file(test_scratch("page"), NULL);

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        assert_contains(page, parts[i]);
    ck_assert(!strstr(page, "<script") && !strstr(page, "<b>"));
    ck_assert(!strstr(page, "src=") && !strstr(page, "href=") && !strstr(page, "nan"));
}

/* These are the counts of live runs of the guests that the sample was recorded from. */
START_TEST(the_sample_gives_the_live_counts_and_the_chart_in_the_docs)
{
    static const char *const rows[] = {"\nalways,0,7518,7522,",       "\neager,0,6000,6004,",
                                       "\nsemi-lazy,2373,2372,2373,", "\nlazy,1703,1702,1703,",
                                       "\nsleazy,90,3804,3805,",      "\nadaptive,90,3766,3767,"};
    struct outcome run = test_shell("$FPUVM replay --format csv --svg %s tools/replay/sample.csv",
                                    test_scratch("chart"));

    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_contains(run.out, rows[i]);
    ck_assert_msg(test_shell("cmp %s docs/cost.svg", test_scratch("chart")).status == 0,
                  "run: fpuvm replay --svg docs/cost.svg tools/replay/sample.csv");
}

START_TEST(the_chart_of_a_flawed_trace_says_so)
{
    struct outcome run =
        test_shell("printf 'vcpu,context,used_fpu\\n0,a,1\\n' | $FPUVM replay --svg - -");

    assert_status(run, 0);
    assert_contains(run.out, "(from a flawed trace)");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_chart_of_a_flawed_trace_says_so);
    tcase_add_loop_test(tests, counts_follow_the_rules, 0, COUNT_OF(cases));
    tcase_add_test(tests, the_sample_gives_the_live_counts_and_the_chart_in_the_docs);
    tcase_add_test(tests, cost_is_counts_times_costs);
    tcase_add_test(tests, costs_come_from_profiles_doctor_and_flags);
    tcase_add_loop_test(tests, misuse_is_explained, 0, COUNT_OF(misuses));
    tcase_add_test(tests, the_sweep_finds_where_the_winner_changes);
    tcase_add_loop_test(tests, advice_weighs_the_run_and_its_flaws, 0, COUNT_OF(remarks));
    tcase_add_test(tests, the_counter_is_swept);
    tcase_add_test(tests, the_page_is_whole_and_names_stay_text);
}
