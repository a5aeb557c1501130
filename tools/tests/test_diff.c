/* fpuvm diff, on the first release's files and on edited copies of them. */
#include <string.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"

#define SAMPLES "guest-tests/tests/samples/"

/* The first count of this name in a file is the whole run's. */
#define SET(key, value) "sed '0,/\"" key "\": [0-9]*/s//\"" key "\": " value "/' "

/* $R is a report with 200 saves and no fault, and $C is compare's. `edit` writes NEW. */
static const struct {
    const char *edit, *words;
    int status;
    const char *out, *err;
} cases[] = {
    {"cat $R", "$R $N", 0, "No count changed.\n", ""},
    {"cat $C", "$C - <$N", 0, "No count changed.\n", ""},
    {"iconv -t UTF-16 $R", "$R $N", 0, "No count changed.\n", ""},
    {SET("wall_ns", "999999999999") "$R", "$R $N", 0, "No count changed.\n", ""},
    {"sed 's/\"saves\"/\"assumed_traps\": 5, &/' $R", "$R $N", 0, "No count changed.\n", ""},
    {SET("saves", "210") "$R", "$R $N", 1, "saves  200  210     5.00  fails\n", ""},
    {SET("saves", "210") "$R", "$N $R", 0, "No count grew by more than 0%.\n", ""},
    {SET("saves", "210") "$R", "--fail-above 5% $R $N", 0, "passes\n", ""},
    {SET("saves", "211") "$R", "$R $N --fail-above=5", 1, "1 count grew by more than 5%.\n", ""},
    {SET("fault", "1") "$R", "--fail-above 1000 --format csv $R $N", 1, "\nfault,0,1,,fails\n", ""},
    {SET("switches", "1000") "$C", "--format csv $C $N", 1, "\nguests,lazy,switches,", ""},
    {SET("switches", "1000") "$C", "--format json $C $N", 1, "\"passed\": false", ""},
    {SET("exit_code", "3") "$R", "$R $N", 0, "No count changed", "ends with status 3"},
    {SET("vcpus", "2") "$R", "$R $N", 0, "No count changed", "differ in 'vcpus'"},

    {"head -c 500 $R", "$R $N", 125, "", "new: line "},
    {":", "$R $N", 125, "", "not whole JSON"},
    {"cat $FPUVM", "$R $N", 125, "", "not whole JSON"},
    {"echo '[1]'", "$N $R", 125, "", "new is no report"},
    {"cat " SAMPLES "doctor1.json", "$N $N", 125, "", "new is no report"},
    {"$FPUVM replay --format json tools/replay/sample.csv", "$N $N", 125, "", "new is no report"},
    {SET("saves", "-1") "$R", "$R $N", 125, "", "new is damaged: fpu.saves"},
    {SET("saves", "\"9\"") "$C", "$C $N", 125, "", "new is damaged: fpu.saves"},
    {"sed s/fpu_trap/other/ $R", "$R $N", 125, "", "new is damaged: exits.fpu_trap"},
    {SET("format", "null") "$R", "$R $N", 125, "", "new is damaged: format"},
    {SET("format", "2") "$R", "$R $N", 125, "", "has format 2"},
    {"sed s/lazy/eager/ $C", "$C $N", 125, "", "no workload and policy in common"},
    {":", "$R $C", 125, "", "give two of one kind"},
    {":", "$R /no/such", 125, "", "cannot read /no/such"},
    {":", "$R", 125, "", "takes two files"},
    {":", "--fail-above -1 $R $R", 125, "", "not a percentage"},
};

START_TEST(changes_and_faults_are_told)
{
    struct outcome run =
        test_shell("R=%s N=%s C=" SAMPLES "compare1.json; " SET("saves", "200") SAMPLES
                   "report1.json >$R; "
                   "%s >$N; $FPUVM diff %s",
                   test_scratch("old"), test_scratch("new"), cases[_i].edit, cases[_i].words);

    assert_status(run, cases[_i].status);
    assert_contains(run.out, cases[_i].out);
    assert_contains(run.err, cases[_i].err);
    ck_assert(!*run.out == !*cases[_i].out && !*run.err == !*cases[_i].err);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, changes_and_faults_are_told, 0, COUNT_OF(cases));
}
