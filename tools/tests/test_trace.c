/* Reading traces as people and programs write them. */
#include <stdio.h>
#include <string.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"
#include "tools/replay/trace.h"

#define HEADER "vcpu,context,used_fpu\n"
#define REPLAY "$FPUVM replay --format csv --policy lazy"

/* Contexts a, b, a, b, of which the third slice alone does not use the FPU. */
#define PLAIN  HEADER "0,a,1\n0,b,1\n0,a,0\n0,b,1\n"
#define COUNTS "\nlazy,2,1,2,0,1,0,"

static struct outcome replay(const char *text)
{
    test_write_file(test_scratch("trace"), text, strlen(text));
    return test_shell(REPLAY " %s", test_scratch("trace"));
}

static const char *const spellings[] = {
    PLAIN,
    HEADER "0,a,1\n0,b,1\n0,a,0\n0,b,1",
    "used_fpu,note,context,vcpu\n1,x,a,0\n1,,b,0\n0,y,a,0\n1,z,b,0\n",
    "vCPU;Context;Used FPU\r\ncpu0;web 1;TRUE\r\ncpu0;db;Yes\r\nCPU0;WEB "
    "1;false\r\ncpu0;db;1,0\r\n",
    "vcpu\tcontext\tused_fpu\r0\ta\t1\r0\tb\t1.0\r0\ta\t0.0\r0\tb\t1\r",
    "vcpu|context|used_fpu\n0|a|1\n0|b|1\n0|a|0\n0|b|1\n",
    "# vcpu context used_fpu\n  0  a\t1\n0 b 1 \n# it's \"odd\n0 a 0\n0 \"b\" 1\n",
    "\xef\xbb\xbf\"vcpu\",\"context\",\"used_fpu\"\n0,\"a,\"\"\",1\n0,\"a,\",1\n0,\"a,\"\"\",0\n"
    "0, \"a,\" ,\"1\"\n",
    "sep=,\nOur 5\" trace of vcpu context used_fpu\n,,\n" HEADER
    "\n0,a,1\n,,\n0,b,1\n0,a,0\n0,b,1\n\x1a",
    "vcpu, context, used_fpu,,\n0, a\xc2\xa0, 1,,\n0 ,b ,1 \n0,a,0,,,,\n0,b,1,\n",
    "note,vcpu,context,used_fpu\n\"two\n0,c,1\nlines\",0,a,1\n,0,b,1\n#3,0,a,0\n,0,b,1\n",
    HEADER "0,a,1\n0,b,1\n\xef\xbb\xbf"
           "context,used_fpu,vcpu\na,0,0\nb,1,0\n",
    HEADER "0,a,1\n#0,c,1\n0,b,1\n0,a,0\n0,b,1\n",
    "vcpu,context,used_fpu,domain,pinned\n0,a,1,,\n0,b,1,0,0\n0,a,0,0,\n0,b,1,,no\n",
    HEADER "0,caf\xe9,1\n0,caf\xe8,1\n0,caf\xe9,0\n0,caf\xe8,1\n",
};

START_TEST(every_spelling_gives_the_same_counts)
{
    struct outcome run = replay(spellings[_i]);

    assert_status(run, 0);
    assert_contains(run.out, COUNTS);
}

/* A pipe that delivers a byte at a time splits every character. */
START_TEST(utf16_is_read_from_a_pipe)
{
    static const char *const encodings[] = {"UTF-16", "UTF-16LE", "UTF-16BE"};
    struct outcome run =
        test_shell("printf '" HEADER "0,😀,1\n0,😁,1\n0,😀,0\n0,😁,1\n' | iconv -f UTF-8 -t %s | "
                   "dd bs=1 status=none | " REPLAY " --html %s -",
                   encodings[_i], test_scratch("page"));

    assert_status(run, 0);
    assert_contains(run.out, COUNTS);
    assert_contains(test_read_file(test_scratch("page"), NULL), "context 😁");
}

static const struct {
    const char *text, *message;
} faults[] = {
    {"", "it is empty"},
    {"0,a,1\n", "there is no header"},
    {HEADER "\n", "no rows"},
    {"title\ncpu,context,used_fpu\n0,a,1\n", "line 2: the header has no column 'vcpu'"},
    {"vcpu,context,used_fpu,Context\n", "line 1: the header has two columns 'context'"},
    {HEADER "0,a,1\r\n\r\n0,b,2\n", "line 4: used_fpu is '2'"},
    {HEADER "0,a,0.5\n", "line 2: used_fpu is '0.5'"},
    {HEADER "0,a,\n", "line 2: used_fpu is ''"},
    {HEADER "0,a,\033[2J\n", "used_fpu is '?[2J'"},
    {HEADER "0,a,1\n#REF!,b,1\n", "line 3: vcpu is '#REF!', which stands for a missing value"},
    {HEADER "0,a,1\n0.0,b,1\n", "line 3: vcpu is '0.0' here and '0' in the first row"},
    {HEADER "0,,1\n", "line 2: context is empty"},
    {HEADER "0,a,1\n0,a", "line 3: used_fpu is missing"},
    {HEADER "0,a,1,1\n", "line 2: there are 4 fields"},
    {HEADER "0,\"a,1\n0,b,1\n", "line 2: a quote opens here"},
    {HEADER "0,\"a\"b,1\n", "line 2: text follows a closing quote"},
    {HEADER "0,\"a\nb\",1\n0,b,x\n", "line 4: used_fpu"},
    {"vcpu;context;used_fpu;exits\n0;a;1;1.000\n", "line 2: exits is '1.000'"},
    {"vcpu,context,used_fpu,exits\n0,a,1,-1\n", "exits is '-1'"},
    {"vcpu,context,used_fpu,exits\n0,a,1,\n", "exits is ''"},
    {"vcpu,context,used_fpu,exits\n0,a,1,18446744073709551617\n", "from 0 to 1073741823"},
    {"vcpu,context,used_fpu,domain\n0,a,1,x\n0,a,1,y\n", "line 3: context 'a' is in domain 'y'"},
};

START_TEST(a_fault_is_named_with_its_line)
{
    struct outcome run = replay(faults[_i].text);

    assert_status(run, 125);
    assert_contains(run.err, faults[_i].message);
    ck_assert_str_eq(run.out, "");
}

static const struct {
    const char *rows, *message;
} excesses[] = {
    {"yes | tr -d '\\n'", "line 2: this is over the limit of 65536 bytes"},
    {"echo '0,\"a'; yes 0,b,1", "line 2: a quote is still open at the limit"},
    {"printf '0,%0256d,1' 7", "context is over the limit of 255 bytes"},
    {"seq -f %.0f,a,1 5000", "line 4098: vcpu '4097' is one more than the limit of 4096"},
    {"seq -f 0,%.0f,1 1048577", "context '1048577' is one more than the limit of 1048576"},
    {"cat /dev/zero", "line 2: this is not UTF-8 or UTF-16 text"},
};

START_TEST(limits_are_stated)
{
    struct outcome run =
        test_shell("{ printf '" HEADER "'; %s; } | " REPLAY " -", excesses[_i].rows);

    assert_status(run, 125);
    assert_contains(run.err, excesses[_i].message);
}

START_TEST(names_that_differ_in_case_are_pointed_out)
{
    assert_contains(replay(HEADER "0,a,1\n0,A,1\n").err,
                    "line 3: note: context 'A' is taken as 'a'");
    ck_assert(!strstr(replay(PLAIN).err, "note:"));
}

/* Two steady users: every row traps, and all but the last two are saved. */
START_TEST(rows_come_back_from_the_temporary_file)
{
    unsigned rows = 2 * TRACE_BLOCK_ROWS + 2 * _i;
    char counts[64];
    struct outcome run = test_shell("{ printf '" HEADER "'; yes '0,a,1\n0,b,1' | head -n %u; } | "
                                    "TMPDIR=%s " REPLAY " -",
                                    rows, test_scratch(""));

    snprintf(counts, sizeof(counts), "\nlazy,%u,%u,%u,", rows, rows - 2, rows);
    assert_contains(run.out, counts);
    ck_assert_str_eq(test_shell("ls %s", test_scratch("")).out, "stderr\nstdout\n");
}

START_TEST(a_missing_temporary_folder_is_named)
{
    struct outcome run =
        test_shell("{ printf '" HEADER "'; yes 0,a,1; } | TMPDIR=/no/such " REPLAY " -");

    assert_status(run, 125);
    assert_contains(run.err, "rows in /no/such: No such file");
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_spelling_gives_the_same_counts, 0, COUNT_OF(spellings));
    tcase_add_loop_test(tests, utf16_is_read_from_a_pipe, 0, 3);
    tcase_add_loop_test(tests, a_fault_is_named_with_its_line, 0, COUNT_OF(faults));
    tcase_add_loop_test(tests, limits_are_stated, 0, COUNT_OF(excesses));
    tcase_add_test(tests, names_that_differ_in_case_are_pointed_out);
    tcase_add_loop_test(tests, rows_come_back_from_the_temporary_file, 0, 2);
    tcase_add_test(tests, a_missing_temporary_folder_is_named);
}
