/* What a dynamic guest sees of the host, and what a refusal says. */
#include "guest-tests/tests/machine.h"

#define SEEN "open\nstat\naccess\n"
#define IN_S \
    "FPUVM=$(realpath $FPUVM) T=$(realpath $T); cd $S; export HOME=$S/home PATH=/usr/bin:/bin;"

/* A program, data beside it and a secret, in each kind of place. */
static void make_tree(void)
{
    struct run run = machine_shell(
        "T=$(realpath $T); cd $S && umask 022 &&"
        "for top in prefix home home/.local venv copy plain; do"
        "  mkdir -p $top/bin $top/lib $top/share && echo data >$top/share/data &&"
        "  echo data >$top/lib/data && echo secret >$top/token && chmod 600 $top/token; done &&"
        "for folder in prefix/bin home/bin home/.local/bin copy/bin plain; do"
        "  cp $T/files-dynamic $folder/files; done &&"
        "ln -s $S/prefix/bin/files venv/bin/files && echo \"home = $S/prefix/bin\" "
        ">copy/pyvenv.cfg &&"
        "ln -s $S/prefix/share/data prefix/absolute && ln -s /etc/passwd prefix/system &&"
        "ln -s ../plain/share/data prefix/out && ln -s prefix alias &&"
        "touch plain/libx.so.1 plain/notes plain/lib/libx.so plain/share/libx.so &&"
        "printf '#!%%s seeing\\n' $S/plain/files >plain/script &&"
        "chmod +x plain/script");

    assert_status(run, 0);
}

static const struct {
    const char *words, *seen;
} sights[] = {
    {"plain/files seeing /etc/passwd", SEEN},
    {"plain/files seeing /bin/sh", SEEN},
    {"plain/files seeing /usr/../var", ""},
    {"plain/files seeing /proc/self/environ", ""},
    {"$T/files seeing /etc/passwd", ""},
    {"--dir prefix $T/files seeing $S", ""},
    {"--dir prefix $T/files seeing prefix/system", ""},
    /* A folder that is no prefix. */
    {"plain/files seeing plain/files", SEEN},
    {"plain/files seeing plain/libx.so.1", SEEN},
    {"plain/files seeing plain/lib/libx.so", SEEN},
    {"plain/files seeing plain/share/libx.so", ""},
    {"--env LD_LIBRARY_PATH=/none:plain/share plain/files seeing plain/share/libx.so", SEEN},
    {"plain/files seeing plain/lib/data", ""},
    {"plain/files seeing plain/notes", ""},
    {"plain/files seeing $S/plain/..", SEEN},
    {"plain/files seeing prefix/share/data", ""},
    {"--env PATH=$S/prefix/bin plain/files seeing prefix/share/data", SEEN},
    {"./plain/script", SEEN},
    /* Prefixes. */
    {"prefix/bin/files seeing prefix/share/data", SEEN},
    {"prefix/bin/files seeing prefix/absolute", SEEN},
    {"prefix/bin/files seeing prefix/system", SEEN},
    {"prefix/bin/files seeing prefix/out", ""},
    {"prefix/bin/files seeing prefix/token", "stat\n"},
    {"--dir prefix prefix/bin/files seeing prefix/token", SEEN},
    {"alias/bin/files seeing alias/share/data", SEEN},
    {"venv/bin/files seeing venv/share/data", SEEN},
    {"venv/bin/files seeing prefix/share/data", SEEN},
    {"copy/bin/files seeing prefix/share/data", SEEN},
    {"home/bin/files seeing home/lib/data", SEEN},
    {"home/bin/files seeing home/share/data", ""},
    {"home/.local/bin/files seeing home/.local/share/data", ""},
    /* What a guest starts brings no prefix. */
    {"--dir prefix/bin /bin/sh -c 'prefix/bin/files seeing prefix/share/data'", ""},
};

START_TEST(a_guest_sees_what_belongs_to_it)
{
    make_tree();
    for (size_t i = 0; i < COUNT_OF(sights); i++) {
        struct run run = machine_shell(IN_S RUN " %s", sights[i].words);

        ck_assert_msg(!run.status && !strcmp(run.out, sights[i].seen), "%s: %s%s", sights[i].words,
                      run.out, run.err);
    }
}
END_TEST

START_TEST(it_changes_none_of_it)
{
    make_tree();

    const char *look = "ls -lR --full-time $S/prefix", *before = machine_shell("%s", look).out;
    struct run run = machine_shell(
        IN_S RUN " --dir venv:rw prefix/bin/files changing prefix/share/data prefix/new :"
                 " prefix/bin/files changing venv/bin/files prefix/lib/new :"
                 " prefix/bin/files changing prefix/lib/data venv/link");

    /* Only the link in the writable folder goes, and the folder takes a new file. */
    ck_assert_msg(!strcmp(run.out, "unlink\ncreate\n") || !strcmp(run.out, "create\nunlink\n"),
                  "%s", run.out);
    ck_assert_str_eq(machine_shell("%s", look).out, before);
}
END_TEST

START_TEST(real_paths_can_be_found)
{
    make_tree();
    machine_match("--dir $S/alias/share",
                  "/usr/bin/realpath -e $S/alias/share/data /bin/sh /usr/bin/../lib", false);
    ck_assert_str_eq(machine_run("--dir $S/prefix ls -l $S/prefix/share").err, "");
}
END_TEST

static const struct {
    const char *words, *path, *dir;
} refusals[] = {
    {"cat plain/notes", "plain/notes", "plain"},
    {"sh -c 'cat plain/notes; cat home/token; cat plain/none'", "home/token", "home"},
    {"--dir prefix cat prefix/out", "plain/share/data", "plain/share"},
    {"ls plain", "plain", "plain"},
    {"--dir plain touch plain/new", "plain/new", "plain:rw"},
    {"sh -c 'echo >>plain/notes'", "plain/notes", "plain:rw"},
    {"sh -c plain/script", "plain/script", "plain"},
    {"$T/files counting plain/notes", "plain/notes", "plain:rw"},
    {"sh -c 'cat plain/notes; read line <home/tok\\en'", "plain/notes", "plain"},
    {"cat plain/none", NULL, NULL},
};

START_TEST(a_refusal_names_the_way_out)
{
    make_tree();

    const char *top = machine_shell("printf %%s $(realpath $S)").out;

    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        struct run run = machine_shell(IN_S "$FPUVM run --report report %s", refusals[i].words);

        ck_assert_msg(run.status, "%s succeeded", refusals[i].words);
        if (!refusals[i].path) {
            ck_assert_ptr_null(strstr(run.err, "--dir"));
            continue;
        }
        ck_assert_str_eq(report_string(&run, "guests.0.refused.path"),
                         machine_text("%s/%s", top, refusals[i].path));
        ck_assert_str_eq(report_string(&run, "guests.0.refused.dir"),
                         machine_text("%s/%s", top, refusals[i].dir));
        assert_contains(run.err, machine_text("--dir %s/%s", top, refusals[i].dir));
    }
}
END_TEST

START_TEST(tmp_is_its_own)
{
    const char *name = machine_shell("printf %%s $(mktemp /tmp/fpuvm-test-XXXXXX)").out;
    struct run fresh = machine_run("sh -c 'echo kept >%s.new; cat %s.new'", name, name);
    struct run taken = machine_run("sh -c 'echo lost >%s'", name);
    struct run host = machine_shell("cat %s*; rm %s*", name, name);

    ck_assert_str_eq(fresh.out, "kept\n");
    machine_assert_message(&fresh, 0, ".new was in its private /tmp");
    assert_contains(taken.err, "Permission denied");
    ck_assert_str_eq(host.out, "");
}
END_TEST

START_TEST(its_processors_are_the_vcpus)
{
    ck_assert_str_eq(machine_run("--vcpus 3 getconf _NPROCESSORS_ONLN").out, "3\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_guest_sees_what_belongs_to_it);
    tcase_add_test(tests, it_changes_none_of_it);
    tcase_add_test(tests, real_paths_can_be_found);
    tcase_add_test(tests, a_refusal_names_the_way_out);
    tcase_add_test(tests, tmp_is_its_own);
    tcase_add_test(tests, its_processors_are_the_vcpus);
}
