/* SPDX-License-Identifier: MIT */
#include "fpu/tests/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fpu/tests/harness.h"

const char *test_read_file(const char *path, size_t *size)
{
    FILE *file = fopen(path, "r");
    struct stat st = {0};

    ck_assert_msg(file && fstat(fileno(file), &st) == 0, "cannot read %s", path);

    /* Mapped, not allocated, so that a leak checker sees only the code under test. */
    char *text = mmap(NULL, (size_t)st.st_size + 1, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    ck_assert_ptr_ne(text, MAP_FAILED);
    ck_assert_uint_eq(fread(text, 1, (size_t)st.st_size, file), st.st_size);
    fclose(file);
    if (size)
        *size = (size_t)st.st_size;
    return text;
}

void test_write_file(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "w");

    ck_assert_msg(file, "cannot write %s", path);
    ck_assert_uint_eq(fwrite(data, 1, size, file), size);
    ck_assert_int_eq(fclose(file), 0);
}

void test_show(const char *label, const char *text)
{
    for (const char *line = text; *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");

        printf("  %s: %.*s\n", label, length, line);
        line += length;
    }
    fflush(stdout);
}

struct outcome test_shell(const char *format, ...)
{
    const char *out = test_scratch("stdout"), *err = test_scratch("stderr");
    char shell[] = "sh", flag[] = "-c";
    char *argv[] = {shell, flag, NULL, NULL};
    posix_spawn_file_actions_t actions;
    struct outcome outcome;
    va_list args;
    pid_t pid;
    int status;

    va_start(args, format);
    ck_assert_int_ge(vasprintf(&argv[2], format, args), 0);
    va_end(args);
    setenv("FPUVM", test_built("fpuvm"), 1);
    setenv("BUILD", test_built("."), 1);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out, O_WRONLY | O_CREAT | O_TRUNC,
                                     0644);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err, O_WRONLY | O_CREAT | O_TRUNC,
                                     0644);
    ck_assert_int_eq(posix_spawn(&pid, "/bin/sh", &actions, NULL, argv, environ), 0);
    ck_assert_int_eq(waitpid(pid, &status, 0), pid);
    posix_spawn_file_actions_destroy(&actions);
    free(argv[2]);
    outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    outcome.out = test_read_file(out, &outcome.out_size);
    outcome.err = test_read_file(err, NULL);
    return outcome;
}
