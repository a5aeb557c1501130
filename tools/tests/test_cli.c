/* Option values, tables and output files. */
#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"
#include "tools/output/outfile.h"
#include "tools/output/table.h"

#define BAD UINT64_MAX

static const struct {
    bool (*parse)(const struct cli_parser *parser, uint64_t *value);
    const char *text;
    uint64_t value;
} quantities[] = {
    {cli_size, "512m", 512 << 20},
    {cli_size, "1GiB", 1 << 30},
    {cli_size, "1.5 KB", 1536},
    {cli_size, "4096", 4096},
    {cli_size, "-1", BAD},
    {cli_size, "0x10", BAD},
    {cli_size, "1Q", BAD},
    {cli_size, "", BAD},
    {cli_size, "9999999999T", BAD},
    {cli_time, "1.5ms", 1500000},
    {cli_time, "200us", 200000},
    {cli_time, "200µs", 200000},
    {cli_time, "0", 0},
    {cli_time, "2min", 120000000000},
    {cli_time, "4", BAD},
    {cli_time, "0.1ns", BAD},
    {cli_time, "1.2.3s", BAD},
};

START_TEST(quantities_are_read_as_typed)
{
    struct cli_parser parser = {.name = "--option", .value = quantities[_i].text};
    uint64_t value = BAD;

    ck_assert_ptr_nonnull(freopen("/dev/null", "w", stderr));
    ck_assert(quantities[_i].parse(&parser, &value) == (quantities[_i].value != BAD));
    ck_assert_uint_eq(value, quantities[_i].value);
}

START_TEST(cells_stay_text)
{
    static const char *const columns[] = {"name", "n", NULL};
    static const char *const expected[] = {
        [FORMAT_TABLE] = "name        n\n=1+\"1\"   -1.5\na\xef\xbf\xbd?[0mb\n",
        [FORMAT_CSV] = "name,n\n\"'=1+\"\"1\"\"\",-1.5\na\xef\xbf\xbd\033[0mb,\n",
    };
    FILE *out = fopen(test_scratch("table"), "w");
    struct table table;

    table_init(&table, columns);
    table_text(&table, "=1+\"1\"");
    table_real(&table, -1.5, 1);
    table_text(&table, "a\xff\033[0mb");
    table_real(&table, NAN, 1);
    ck_assert(table_print(&table, _i, out));
    fclose(out);
    table_free(&table);
    ck_assert_str_eq(test_read_file(test_scratch("table"), NULL), expected[_i]);
}

START_TEST(a_file_is_replaced_only_whole)
{
    const char *path = test_scratch("report"), *link = test_scratch("link");
    struct outfile file;
    struct stat st;

    test_write_file(path, "old", 3);
    ck_assert(chmod(path, 0640) == 0 && symlink(path, link) == 0);
    ck_assert(outfile_open(&file, link));
    fputs("half", file.stream);
    fflush(file.stream);
    ck_assert_str_eq(test_read_file(path, NULL), "old");
    outfile_discard(&file);
    ck_assert_str_eq(test_read_file(path, NULL), "old");

    ck_assert(outfile_open(&file, link));
    fputs("new", file.stream);
    ck_assert(outfile_commit(&file));
    ck_assert_str_eq(test_read_file(path, NULL), "new");
    ck_assert(stat(path, &st) == 0 && (st.st_mode & 0777) == 0640);
    ck_assert_str_eq(test_shell("ls -A %s", test_scratch("")).out,
                     "link\nreport\nstderr\nstdout\n");
}

START_TEST(a_dangling_link_is_followed)
{
    struct outfile file;

    assert_status(test_shell("cd %s && mkdir a b && ln -s ../b/next a/link && ln -s new b/next && "
                             "ln -s loop loop",
                             test_scratch("")),
                  0);
    ck_assert(outfile_open(&file, test_scratch("a/link")));
    fputs("new", file.stream);
    ck_assert(outfile_commit(&file));
    ck_assert_str_eq(test_read_file(test_scratch("b/new"), NULL), "new");
    assert_status(test_shell("test -L %s", test_scratch("a/link")), 0);
    ck_assert_ptr_nonnull(freopen("/dev/null", "w", stderr));
    ck_assert(!outfile_open(&file, test_scratch("loop")));
}

/* The page is open by the time that replay has taken more than a pipe holds. */
START_TEST(a_kill_leaves_nothing_behind)
{
    const char *folder = test_scratch("");
    int fd = open(folder, O_TMPFILE | O_WRONLY, 0600);

    if (fd < 0)
        test_skip("%s has no unnamed files", folder);
    close(fd);

    struct outcome run = test_shell(
        "S=%s; mkdir $S/out && mkfifo $S/in || exit; $FPUVM replay --html $S/out/page $S/in & "
        "exec 3>$S/in; echo vcpu,context,used_fpu >&3; yes 0,a,1 | head -n 50000 >&3; "
        "kill -KILL $!; wait $!; echo $?; ls -A $S/out",
        folder);

    ck_assert_str_eq(run.out, "137\n");
}

static const struct {
    const char *words, *message;
} clashes[] = {
    {"replay --svg $S/link $S/trace", "link is the trace"},
    {"replay --html $S/trace - <$S/trace", "is the trace"},
    {"replay --html - $S/trace >>$S/trace", "- is the trace"},
    {"replay --costs $S/costs --html $S/costs $S/trace", "is the file of costs"},
    {"replay --svg $S/new --html $S/./new $S/trace", "is named for two outputs"},
    {"convert --drop avx $S/state $S/state", "is an input"},
    {"convert --to-layout $S/state fpu/tests/samples/format1.snapshot $S/state", "is an input"},
    {"compare --html $S/state $S/state", "is a guest's program"},
    {"run --report $S/state $S/state", "is a guest's program"},
    {"run --trace $S/state state", "is a guest's program"},
    {"run --report $S/link $BUILD/guests/empty if=$S/trace", "is a guest's argument"},
    {"run --report $S/trace $BUILD/guests/empty <$S/trace", "is standard input"},
    {"run --report $S/shell $S/script", "shell is a program or a library"},
    {"run --timeline $S/script $BUILD/guests/empty", "script is a program or a library"},
};

START_TEST(an_input_is_never_an_output)
{
    const char *folder = test_scratch("");
    const char *before =
        test_shell("S=%s; cp tools/replay/sample.csv $S/trace; ln -s trace $S/link; "
                   "cp guest-tests/tests/samples/doctor1.json $S/costs; "
                   "install fpu/tests/samples/format1.snapshot $S/state; cp /bin/sh $S/shell; "
                   "echo \"#!$S/shell\" >$S/script; chmod +x $S/script; cksum $S/*",
                   folder)
            .out;
    struct outcome run = test_shell("S=%s; PATH=$S $FPUVM %s", folder, clashes[_i].words);

    assert_status(run, 125);
    assert_contains(run.err, clashes[_i].message);
    ck_assert_str_eq(test_shell("S=%s; cksum $S/*", folder).out, before);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_dangling_link_is_followed);
    tcase_add_test(tests, a_kill_leaves_nothing_behind);
    tcase_add_loop_test(tests, an_input_is_never_an_output, 0, COUNT_OF(clashes));
    tcase_add_loop_test(tests, quantities_are_read_as_typed, 0, COUNT_OF(quantities));
    tcase_add_loop_test(tests, cells_stay_text, FORMAT_TABLE, FORMAT_JSON);
    tcase_add_test(tests, a_file_is_replaced_only_whole);
}
