/* SPDX-License-Identifier: MIT */
/* Running a command from a test. */
#ifndef FPU_TESTS_PROCESS_H
#define FPU_TESTS_PROCESS_H

#include <stddef.h>

/* The strings last until the test ends. */
struct outcome {
    int status; /* as a shell gives it: 128 + the number of a fatal signal */
    const char *out, *err;
    size_t out_size;
};

/* Runs a line of sh(1), in which $FPUVM is the command and $BUILD the build folder. */
struct outcome test_shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints another program's output, indented so that its counts are not taken for this one's. */
void test_show(const char *label, const char *text);

/* A whole file, and a NUL after it. Lasts until the test ends. `size` may be NULL. */
const char *test_read_file(const char *path, size_t *size);

void test_write_file(const char *path, const void *data, size_t size);

#define assert_status(outcome, expected)                                                          \
    ck_assert_msg((outcome).status == (expected), "status %d, not %d: %.1500s", (outcome).status, \
                  (expected), (outcome).err)

#define assert_contains(text, part) \
    ck_assert_msg(strstr((text), (part)), "no \"%s\" in: %.1500s", (part), (text))

#endif
