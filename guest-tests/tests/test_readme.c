/* The README's commands work, and give the counts that it shows. */
#include "guest-tests/tests/machine.h"

#define PROMPT "    $ build/fpuvm "

/* A row of compare's table up to its times, which start at the second figure with a point. */
static const char *counts_of(const char *row)
{
    const char *point = strchr(row, '.');

    return machine_text("\n%.*s", (int)(point + strcspn(point, " ") - row), row);
}

static void check_example(const char *example)
{
    const char *arguments = example + strlen(PROMPT), *line = strchr(example, '\n') + 1;
    const char *command = machine_text("%.*s", (int)strcspn(arguments, "\n"), arguments);
    struct run run = machine_shell("F=$(realpath $FPUVM) && ln -sfn $(realpath $BUILD) $S/build && "
                                   "cd $S && $F %s",
                                   command);

    assert_status(run, 0);
    /* Only auto's counts follow the host. */
    for (; strncmp(line, PROMPT, strlen(PROMPT)) != 0 && (*line == ' ' || *line == '\n');
         line = strchr(line, '\n') + 1)
        for (int policy = ALWAYS; policy < AUTO; policy++)
            if (strstr(line, machine_text("    %s ", machine_policies[policy])) == line)
                assert_contains(run.out, counts_of(line + strlen("    ")));
}

/* It has a timer, so its figures are only an illustration. One run of each policy is enough here.
 */
START_TEST(the_first_example_runs_installed_programs)
{
    const char *arguments =
        strstr(test_read_file("README.md", NULL), PROMPT "compare ") + strlen(PROMPT "compare ");

    test_need_program("python3");
    test_need_program("xz");
    if (machine_is_emulated())
        test_skip("it takes minutes in an emulator");

    struct run run =
        machine_shell("$FPUVM compare --runs 1 %.*s", (int)strcspn(arguments, "\n"), arguments);

    assert_status(run, 0);
    assert_contains(run.out, "Top trap sites");
    assert_contains(run.out, "Use ");
}
END_TEST

START_TEST(the_readme_shows_real_commands)
{
    const char *readme = test_read_file("README.md", NULL);
    int examples = 0;

    for (const char *at = strstr(readme, PROMPT) + 1; (at = strstr(at, PROMPT)); at++, examples++)
        check_example(at);
    ck_assert_int_ge(examples, 3);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_first_example_runs_installed_programs);
    tcase_add_test(tests, the_readme_shows_real_commands);
}
