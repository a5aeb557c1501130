/* --dir: what lies inside can be read, and nothing leads out. */
#include "guest-tests/tests/machine.h"

static void make_tree(void)
{
    struct run run = machine_shell(
        "cd $S && mkdir -p in/sub in/many inside-not && seq 1500 >in/file && echo secret >secret &&"
        "cp secret inside-not && ln -s ../file in/sub/link && ln -s ../secret in/relative &&"
        "ln -s $S/secret in/absolute && ln -s .. in/up && ln -s ../made in/dangling &&"
        "cd in/many && seq -f 'a-name-of-some-length-%%g' 1000 | xargs touch");

    assert_status(run, 0);
}

START_TEST(files_read_as_they_do_natively)
{
    make_tree();

    struct run run =
        machine_match("--dir $S/in",
                      "$T/files reading $S/in/file : $T/files mapping $S/in/file : "
                      "$T/files reading $S/in/sub/link : $T/files listing $S/in/many : "
                      "$T/files reading $S/in/sub/../file : $T/files reading $S/in/none : "
                      "$T/files listing $S/in/file : $T/files seeing link $S/in/sub",
                      false);

    assert_status(run, 0);
    assert_status(machine_shell("seq 1500 | cmp - $S/in/file"), 0);
}
END_TEST

START_TEST(paths_may_be_relative)
{
    static const char *const pairs[][2] = {
        {".", "in/file"},     {"in", "in/file"},    {"in/", "./in//file"},
        {"in", "$S/in/file"}, {"$S/in", "in/file"}, {"in/sub --dir in", "in/sub/link"},
        {"/", "in/file"},
    };

    make_tree();
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        struct run run = machine_shell("FPUVM=$(realpath $FPUVM) T=$(realpath $T); cd $S;" RUN
                                       " --dir %s $T/files seeing %s",
                                       pairs[i][0], pairs[i][1]);

        ck_assert_msg(!strcmp(run.out, "open\nstat\naccess\n"), "%s: %s", run.command, run.out);
    }
}
END_TEST

static const char *const ways_out[] = {
    "$S/secret",       "$S/in/../secret", "$S/in/sub/../../secret", "$S/in/relative",
    "$S/in/absolute",  "$S/in/up/secret", "$S/inside-not/secret",   "../secret $S/in",
    "up/secret $S/in", "$S/secret $S/in", "/proc/self/environ",
};

START_TEST(nothing_leads_out)
{
    make_tree();
    for (size_t i = 0; i < COUNT_OF(ways_out); i++) {
        ck_assert_str_eq(machine_shell("$T/files seeing %s", ways_out[i]).out,
                         "open\nstat\naccess\n");

        struct run run =
            machine_run("--dir $S/in%s $T/files seeing %s", _i ? ":rw" : "", ways_out[i]);

        assert_status(run, 0);
        ck_assert_msg(!*run.out, "%s: %s", run.command, run.out);
    }
    ck_assert_str_eq(machine_run("$T/files seeing $S/in/file").out, "");
}
END_TEST

START_TEST(a_folder_is_read_only_by_default)
{
    make_tree();

    struct run run = machine_run("--dir $S/in --dir $S/inside-not:rw "
                                 "$T/files changing $S/in/file $S/in/new");

    assert_status(run, 0);
    ck_assert_str_eq(run.out, "");
    assert_status(machine_shell("seq 1500 | cmp - $S/in/file && test ! -e $S/in/new"), 0);
}
END_TEST

START_TEST(rw_writes_inside_only)
{
    make_tree();

    struct run run = machine_run("--dir $S/in:rw $T/files writing $S/in/new");

    ck_assert_str_eq(test_read_file(test_scratch("in/new"), NULL), "written\nmore\n");
    ck_assert_str_eq(run.out, machine_shell("$T/files writing $S/native").out);

    run = machine_run("--dir $S/in:rw $T/files changing $S/in/up/secret $S/in/../made : "
                      "$T/files writing $S/in/dangling : $T/files writing $S/in/relative");
    assert_status(run, 0);
    assert_status(machine_shell("test ! -e $S/made"), 0);
    ck_assert_str_eq(test_read_file(test_scratch("secret"), NULL), "secret\n");
}
END_TEST

START_TEST(the_usual_devices_need_no_dir)
{
    machine_need("debian/busybox");

    struct run run = machine_shell(
        "echo in | " RUN " --slice 0 $BUSYBOX cat /dev/stdin /dev/null : "
        "$BUSYBOX sh -c 'echo lost >/dev/null; echo out >/dev/stdout; echo err >/dev/stderr' : "
        "$BUSYBOX od -An -tx1 -N2 /dev/zero | LC_ALL=C sort");

    ck_assert_str_eq(run.out, " 00 00\nin\nout\n");
    ck_assert_str_eq(run.err, "err\n");
    run = machine_run("$BUSYBOX head -qc 32 /dev/random /dev/urandom");
    ck_assert_uint_eq(run.out_size, 64);
    ck_assert_mem_ne(run.out, run.out + 32, 32);
}
END_TEST

START_TEST(modes_and_times_change_only_inside_rw)
{
    machine_need("debian/busybox");
    make_tree();

    const char *look = "stat -c '%a %Y' $S/in/file $S/secret";
    const char *change = "$BUSYBOX chmod 604 $S/in/file $S/in/relative : "
                         "$BUSYBOX touch -d @1000 $S/in/file $S/in/relative";
    const char *before = machine_shell("%s", look).out;

    machine_run("--dir $S/in %s", change);
    ck_assert_str_eq(machine_shell("%s", look).out, before);
    machine_run("--dir $S/in:rw %s", change);
    ck_assert_str_eq(machine_shell("%s", look).out,
                     machine_text("604 1000%s", strchr(before, '\n')));
}
END_TEST

START_TEST(tar_and_cp_keep_modes_and_times)
{
    struct run run = machine_shell(
        "cd $S && mkdir -p from/sub untarred && seq 9 >from/sub/file && chmod -R 750 from &&"
        "touch -d @1000 from/sub/file from/sub");

    assert_status(run, 0);
    run =
        machine_run("--dir $S:rw sh -c 'cd $0 && tar c from | tar xp -C untarred && "
                    "cp -a from copied && stat -c \"%%a %%Y\" untarred/from/sub copied/sub/*' $S");
    ck_assert_str_eq(run.err, "");
    ck_assert_str_eq(run.out, "750 1000\n750 1000\n");
    ck_assert_uint_eq(json_object_size(report_at(&run, "guests.0.unknown_syscalls")), 0);
}
END_TEST

/* A descriptor's name gives no more rights than its file's own does. */
START_TEST(a_read_only_file_stays_so_by_every_name)
{
    make_tree();
    ck_assert_str_eq(machine_run("--dir $S/in sh -c 'exec 3<$0; head -1 /dev/fd/3; : >/dev/fd/3' "
                                 "$S/in/file : sh -c 'exec 3<$0; chmod 0 /dev/fd/3' $S/in/file")
                         .out,
                     "1\n");
    assert_status(machine_shell("seq 1500 | cmp - $S/in/file && ls -l $S/in/file | grep ^-rw"), 0);
}
END_TEST

START_TEST(a_link_that_a_guest_makes_leads_nowhere_new)
{
    make_tree();

    struct run run = machine_run("--dir $S/in sh -c 'cd /dev/shm; ln -s $0/in/file $0/secret .; "
                                 "head -1 file; cat secret; : >file' $S");

    ck_assert_str_eq(run.out, "1\n");
    assert_status(machine_shell("seq 1500 | cmp - $S/in/file"), 0);
}
END_TEST

START_TEST(a_large_file)
{
    machine_need("debian/busybox");
    /* Text that compresses fast, between stretches of code that does not. */
    machine_shell("for i in 1 2 3 4 5; do cat $BUSYBOX; yes $i is a line | head -c 41000000; done |"
                  "head -c %dM >$S/large",
                  machine_is_emulated() ? 4 : 200);

    const char *program = _i ? "gzip -c $S/large | cksum" : "sha256sum $S/large";
    struct run native = machine_shell("$BUSYBOX %s", program);
    struct run run = machine_run("--dir $S $BUSYBOX %s", program);

    assert_count(run, "guests.0.exit_code", ==, 0);
    ck_assert_str_eq(run.out, native.out);
    machine_shell("rm $S/large");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, files_read_as_they_do_natively);
    tcase_add_test(tests, paths_may_be_relative);
    tcase_add_loop_test(tests, nothing_leads_out, 0, 2);
    tcase_add_test(tests, a_folder_is_read_only_by_default);
    tcase_add_test(tests, rw_writes_inside_only);
    tcase_add_test(tests, the_usual_devices_need_no_dir);
    tcase_add_test(tests, modes_and_times_change_only_inside_rw);
    tcase_add_test(tests, tar_and_cp_keep_modes_and_times);
    tcase_add_test(tests, a_read_only_file_stays_so_by_every_name);
    tcase_add_test(tests, a_link_that_a_guest_makes_leads_nowhere_new);
    tcase_add_loop_test(tests, a_large_file, 0, 2);
}
