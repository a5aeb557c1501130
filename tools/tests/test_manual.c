/* The manual lists every system call and option that there is. */
#include <stdio.h>
#include <string.h>

#include "tools/commands.h"
#include "vmm/sys/dispatch.h"
#include "vmm/task/names.h"

#undef fail /* Check has one too */
#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"

START_TEST(every_system_call_is_listed)
{
    const char *pages = test_shell("cat docs/*.md").out;
    char buffer[SYSCALL_NAME_MAX], quoted[SYSCALL_NAME_MAX + 2];

    ck_assert(syscall_is_known(0));
    for (uint32_t number = 0; number < SYSCALL_NUMBERS; number++) {
        snprintf(quoted, sizeof(quoted), "`%s`", syscall_name(NULL, number, buffer));
        ck_assert_msg(!syscall_is_known(number) || strstr(pages, quoted), "%s is not listed",
                      quoted);
    }
}
END_TEST

static const struct {
    const struct command *command;
    const char *page;
} commands[] = {
    {&command_run, "command.md"},    {&command_compare, "compare.md"},
    {&command_doctor, "command.md"}, {&command_replay, "replay.md"},
    {&command_inspect, "images.md"}, {&command_convert, "images.md"},
    {&command_diff, "command.md"},   {&command_bench, "performance.md"},
};

START_TEST(every_option_is_described)
{
    const struct command *command = commands[_i].command;
    const char *pages = test_shell("cd docs && cat command.md %s", commands[_i].page).out;

    for (size_t i = 0; i < COUNT_OF(command->options); i++)
        for (const struct option_spec *option = command->options[i]; option && option->name;
             option++)
            assert_contains(pages, option->name);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, every_system_call_is_listed);
    tcase_add_loop_test(tests, every_option_is_described, 0, COUNT_OF(commands));
}
