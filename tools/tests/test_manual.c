/* The manual lists every system call and option that there is. */
#include <stdio.h>

#include "tools/commands.h"
#include "vmm/sys/syscall.h"

#undef fail /* Check has one too */
#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"

START_TEST(every_system_call_is_listed)
{
    static const struct syscall *const tables[] = {
        alarm_calls, edit_calls, futex_calls,  identity_calls, io_calls,  memory_calls,
        path_calls,  poll_calls, signal_calls, thread_calls,   time_calls};
    const char *page = test_read_file("docs/guests.md", NULL);
    char buffer[SYSCALL_NAME_MAX], quoted[SYSCALL_NAME_MAX + 2];

    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct syscall *row = tables[i]; row->handler; row++) {
            snprintf(quoted, sizeof(quoted), "`%s`", syscall_name(NULL, row->number, buffer));
            assert_contains(page, quoted);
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
