/* What compare concludes from counts and times, and when it finds that two runs differ. */
#include <stdlib.h>
#include <string.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"
#include "tools/compare/outputs.h"
#include "tools/compare/verdict.h"

#define TIMES_MAX 8
#define US        1000

static const struct cost_profile prices[PRICES] = {
    {"host", {1000, 10, 10}, "ns", "", "this host's", 1},
    {"kernel", {5, 1, 1}, "ns", "", "a kernel's", 1},
};

/* Eager makes 1,000 saves and restores, which cost 20 us here. Lazy makes a pair for each trap. */
static const struct {
    int traps;
    int eager[TIMES_MAX], lazy[TIMES_MAX]; /* in us, up to the first 0 */
    bool emulated;
    const char *verdict;
} races[] = {
    {10,
     {100},
     {100},
     false,
     "host's costs: lazy and adaptive, with equal counts, at 51.0% of eager's"},
    {10,
     {100},
     {100},
     false,
     "saves 9.80 us, which is 9.80% of the run. At 9.80 ns a switch, it is 1% of a CPU at 1000000 "
     "switches"},
    {10, {980}, {980}, false, "Use lazy: its saving matters"},
    {10, {981}, {981}, false, "Use eager, which needs no gate: a saving of under 1% of the run"},
    {20,
     {100},
     {100},
     false,
     "host's costs: eager.\nCheapest at a kernel's costs: lazy and adaptive"},
    {20, {100}, {100}, false, "Use eager, which needs no gate: no policy here costs less"},
    {10, {110, 111, 112, 113, 114}, {98, 99, 100, 101, 102}, false, "agrees that eager is slower"},
    /* Times never change the answer. */
    {10,
     {98, 99, 100, 101, 102},
     {110, 111, 112, 113, 114},
     false,
     "disagrees: eager ran faster than the cheapest, by more than the noise.\nUse lazy"},
    /* One overlap in five runs is too likely to be chance. In seven it is not. */
    {10, {101, 111, 112, 113, 114}, {98, 99, 100, 101, 102}, false, "too noisy"},
    {10,
     {101, 111, 112, 113, 114, 115, 900},
     {97, 98, 99, 100, 101, 102, 103},
     false,
     "agrees that"},
    /* A gap of under 1% is none. */
    {10, {1005, 1006, 1007, 1008, 1009}, {1000, 1001, 1002, 1003, 1004}, false, "too noisy"},
    {10, {200, 201, 202, 203}, {100, 101, 102, 103}, false, "it takes 5 runs"},
    {10,
     {110, 111, 112, 113, 114},
     {98, 99, 100, 101, 102},
     true,
     "times are emulated. The counts are exact.\nUse lazy, if you switch often enough"},
};

static json_t *reports_of(const int *times, int traps, int pairs)
{
    json_t *reports = json_array();

    for (; *times; times++)
        json_array_append_new(reports, json_pack("{s:i, s:i, s:i, s:{s:i}, s:{s:i, s:i}}",
                                                 "wall_ns", *times * US, "vcpus", 1, "switches",
                                                 1000, "exits", "fpu_trap", traps, "fpu", "saves",
                                                 pairs, "restores", pairs));
    return reports;
}

static struct comparison race(size_t index)
{
    static struct policy_list policies;
    int traps = races[index].traps;

    policies.count = 0;
    ck_assert(cli_policies("eager,lazy,adaptive", &policies));
    return (struct comparison){.policies = &policies,
                               .prices = prices,
                               .emulated = races[index].emulated,
                               .reports = {reports_of(races[index].eager, 0, 1000),
                                           reports_of(races[index].lazy, traps, traps),
                                           reports_of(races[index].lazy, traps, traps)}};
}

START_TEST(counts_decide_and_times_check)
{
    struct comparison comparison = race(_i);
    char *verdict = workload_verdict(&comparison);

    assert_contains(verdict, races[_i].verdict);
    free(verdict);
    comparison_free(&comparison);
}

/* Lazy costs 51% of what eager does in its 1,000 switches. */
START_TEST(a_saving_that_comes_from_fewer_switches_is_none)
{
    struct comparison comparison = race(0);

    for (size_t i = 1; i < comparison.policies->count; i++)
        json_object_set_new(json_array_get(comparison.reports[i], 0), "switches",
                            json_integer(_i ? 520 : 500));

    char *verdict = workload_verdict(&comparison), *overall = suite_verdict(&comparison, 1);

    assert_contains(overall, _i ? "Use lazy" : "Use eager");
    assert_contains(verdict, _i ? "Use lazy" : "it ran with 500 switches, and eager with 1000");
    assert_contains(verdict, _i ? "That saves" : "Use eager, which needs no gate: lazy costs no");
    free(verdict), free(overall);
    comparison_free(&comparison);
}
END_TEST

static const struct {
    const char *report, *warning, *cause;
} flaws[] = {
    {"{'exit_code': 3}", "guest 1 (a b?) ends with status 3.", "a guest failed"},
    {"{'unknown_syscalls': {'socket': 1, 'bpf': 2}}", "got ENOSYS for socket, bpf,",
     "a guest got ENOSYS"},
    {"{'pinned': 'is odd'}", "is pinned, so every policy restores it eagerly: it is odd.",
     "a guest was pinned"},
    {"{'exits': {'fpu_trap': 100}, 'fpu': {'assumed_traps': 10}}", "took 10 assumed traps of 100",
     "many traps were assumed"},
    {"{'exits': {'fpu_trap': 101}, 'fpu': {'assumed_traps': 10}}", NULL, NULL},
};

START_TEST(a_flawed_run_gets_no_advice)
{
    struct comparison comparisons[] = {race(0), race(4)};
    char *text = strdup(flaws[_i].report);

    for (char *at = text; (at = strchr(at, '\''));)
        *at = '"';

    json_t *guest = json_loads(text, 0, NULL);
    json_t *report = json_pack("{s:i, s:[o]}", "switches", 1000, "guests", guest);

    json_object_set_new(guest, "argv", json_pack("[ss]", "/bin/a", "b\033"));
    warn_of_report(&comparisons[0].warnings, report, ~0U);

    char *line = warnings_to_line(&comparisons[0].warnings);
    char *one = workload_verdict(comparisons), *both = suite_verdict(comparisons, 2);

    if (flaws[_i].cause) {
        assert_contains(line, flaws[_i].warning);
        assert_contains(one, flaws[_i].cause);
        ck_assert(!strstr(one, "Use "));
        assert_contains(both, "host's costs: eager.");
    } else {
        ck_assert_str_eq(line, "");
        assert_contains(
            both, "host's costs: lazy, at 0.77 of eager's FPU cost on average and 1.02 at worst");
    }
    free(text), free(line), free(one), free(both);
    json_decref(report);
    comparison_free(&comparisons[0]);
    comparison_free(&comparisons[1]);
}

START_TEST(uneven_runs_are_pointed_out)
{
    struct comparison comparison = race(0);
    json_t *lazy = json_array_get(comparison.reports[1], 0);

    comparison.reference = json_incref(json_array_get(comparison.reports[0], 0));
    json_object_set_new(lazy, "switches", json_integer(1090));
    comparison_warn(&comparison);
    ck_assert_ptr_null(comparison.warnings.sentences);
    json_object_set_new(lazy, "switches", json_integer(1110));
    comparison_warn(&comparison);
    assert_contains(json_string_value(json_array_get(comparison.warnings.sentences, 0)),
                    "from 1000 to 1110 switches");
    ck_assert_uint_eq(comparison.warnings.flaws, 0);
    comparison_free(&comparison);
}

START_TEST(output_is_compared_whole_however_it_was_written)
{
    static char text[100000];
    struct guest_record whole = {0}, pieces = {0};
    char difference[DIFFERENCE_MAX];
    uint64_t seed = 1;

    test_random_fill(&seed, text, sizeof(text));
    record_add(&whole, 1, text, sizeof(text));
    for (size_t i = 0; i < sizeof(text); i += 1000)
        record_add(&pieces, 1, text + i, 1000);
    ck_assert(!records_differ(&whole, &pieces, false, difference));

    record_clear(&pieces);
    text[sizeof(text) - 5] ^= 1;
    record_add(&pieces, 1, text, sizeof(text));
    ck_assert(records_differ(&whole, &pieces, false, difference));
    assert_contains(difference, "agree for at least the first 8192");
    ck_assert(!records_differ(&whole, &pieces, true, difference));
    pieces.exit_code = 1;
    ck_assert(records_differ(&whole, &pieces, true, difference));
    record_clear(&whole);
    record_clear(&pieces);
}

START_TEST(the_first_line_that_differs_is_shown)
{
    struct guest_record a = {0}, b = {0};
    char difference[DIFFERENCE_MAX];

    record_add(&a, 2, "same\n3.14\nx", strlen("same\n3.14\nx"));
    record_add(&b, 2, "same\n3.15", strlen("same\n3.15"));
    ck_assert(records_differ(&a, &b, false, difference));
    ck_assert_str_eq(difference, "line 2 of its standard error was '3.14', and then '3.15'");
    record_clear(&a);
    record_clear(&b);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_saving_that_comes_from_fewer_switches_is_none, 0, 2);
    tcase_add_loop_test(tests, counts_decide_and_times_check, 0, COUNT_OF(races));
    tcase_add_loop_test(tests, a_flawed_run_gets_no_advice, 0, COUNT_OF(flaws));
    tcase_add_test(tests, uneven_runs_are_pointed_out);
    tcase_add_test(tests, output_is_compared_whole_however_it_was_written);
    tcase_add_test(tests, the_first_line_that_differs_is_shown);
}
