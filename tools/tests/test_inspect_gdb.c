/* `inspect` on real core files of a program with three threads, against that program and gdb. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"

#define THREADS 3
#define GDB     "gdb -batch -nx -iex 'set debuginfod enabled off' "

static const char *text_at(const json_t *object, const char *first, const char *second,
                           const char *third)
{
    const json_t *value = json_object_get(json_object_get(object, first), second);

    return json_string_value(third ? json_object_get(value, third) : value);
}

/* Our value for the register that gdb calls `name`, or NULL. */
static const char *our_value(const json_t *thread, const char *name)
{
    static const char *const words[][3] = {
        {"fctrl", "fcw", "raw"}, {"fstat", "fsw", "raw"},   {"ftag", "ftw", "full"},
        {"fop", "fop", "raw"},   {"mxcsr", "mxcsr", "raw"},
    };

    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcmp(name, words[i][0]) == 0)
            return text_at(thread, "control", words[i][1], words[i][2]);
    if (strncmp(name, "st", 2) != 0 && strncmp(name, "xmm", 3) != 0 && strncmp(name, "ymm", 3) != 0)
        return NULL;
    /* gdb 13 reads AVX-512 at Intel's offsets on any processor. */
    if (strtol(name + strcspn(name, "0123456789"), NULL, 10) >= 16)
        return NULL;
    return text_at(thread, "registers", name, NULL);
}

static const json_t *thread_with_id(const json_t *threads, long id)
{
    const json_t *thread;
    size_t i;

    json_array_foreach (threads, i, thread)
        if (json_integer_value(json_object_get(thread, "thread")) == id)
            return thread;
    ck_abort_msg("no thread %ld", id);
    return NULL;
}

/* Returns how many values were compared. */
static int compare_with_gdb(const json_t *threads, const char *core)
{
    struct outcome gdb = test_shell(GDB "-ex 'thread apply all maint print cooked-registers' "
                                        "$BUILD/tools/tests/crash %s",
                                    core);
    char *text = strdup(gdb.out), *rest, name[32];
    const json_t *thread = NULL;
    int compared = 0;

    assert_status(gdb, 0);
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *theirs = strstr(line, " 0x"), *ours;

        if (strncmp(line, "Thread ", strlen("Thread ")) == 0 && strstr(line, "LWP "))
            thread = thread_with_id(threads, strtol(strstr(line, "LWP ") + 4, NULL, 10));
        else if (thread && theirs && sscanf(line, "%31s", name) == 1 &&
                 (ours = our_value(thread, name))) {
            /* gdb widens the control words to 32 bits. */
            theirs += strspn(theirs, " 0x");
            ours += strspn(ours, "0x");
            ck_assert_msg(strcspn(theirs, " ") == strlen(ours) &&
                              !strncmp(theirs, ours, strlen(ours)),
                          "we have %s for:%s", ours, line);
            compared++;
        }
    }
    free(text);
    return compared;
}

/* Returns the thread's number in the program. */
static int check_thread(const json_t *thread)
{
    static const char *const roundings[] = {"nearest", "down", "up", "zero"};
    static const char *const numbers[] = {"", "0x3fff8000000000000000", "0x40008000000000000000",
                                          "0x4000c000000000000000"};
    int number = (int)(strtol(text_at(thread, "control", "fcw", "raw"), NULL, 16) >> 10 & 3);

    ck_assert_str_eq(text_at(thread, "control", "fcw", "rounding"), roundings[number]);
    ck_assert_str_eq(text_at(thread, "control", "mxcsr", "rounding"), roundings[number]);
    ck_assert_str_eq(text_at(thread, "control", "ftw", "full"), "0x0fff");
    ck_assert_str_eq(text_at(thread, "registers", "st0", NULL), numbers[number]);
    ck_assert_str_eq(text_at(thread, "registers", "st1", NULL), "0x4000c90fdaa22168c235");
    for (int r = 0; r < 16; r++) {
        char name[16], expected[2 + 64 + 1] = "0x";

        snprintf(name, sizeof(name), "ymm%d", r);
        for (size_t i = 0; i < 32; i++)
            snprintf(expected + 2 + 2 * i, 3, "%02x", (uint8_t)(64 * number + 2 * r + (i < 16)));
        ck_assert_str_eq(text_at(thread, "registers", name, NULL), expected);
    }
    return number;
}

static void check_core(const char *core, int registers_in_gdb)
{
    struct outcome inspect = test_shell("$FPUVM inspect --format json %s", core);
    json_t *root = json_loads(inspect.out, 0, NULL), *threads = json_object_get(root, "threads");
    int numbers = 0;

    assert_status(inspect, 0);
    ck_assert_uint_eq(json_array_size(threads), THREADS);
    for (size_t i = 0; i < THREADS; i++)
        numbers |= 1 << check_thread(json_array_get(threads, i));
    ck_assert_int_eq(numbers, 0xe);
    ck_assert_int_ge(compare_with_gdb(threads, core), THREADS * registers_in_gdb);
    json_decref(root);
}

static void need_tools(void)
{
    if (!__builtin_cpu_supports("avx"))
        test_skip("this processor has no AVX");
    test_need_program("gdb");
}

START_TEST(a_core_file_that_gdb_wrote)
{
    const char *core = test_scratch("core");

    need_tools();
    test_shell(GDB "-ex run -ex 'gcore %s' $BUILD/tools/tests/crash", core);
    if (access(core, R_OK) != 0)
        test_skip("gdb may not trace a program here");
    check_core(core, 5 + 8 + 16 + 16);
}

START_TEST(a_core_file_that_linux_wrote)
{
    const char *folder = test_scratch("");

    need_tools();
    /* With another pattern the file would go to the system's own collector, or its folder. */
    if (test_shell("grep -q '^core[^/]*$' /proc/sys/kernel/core_pattern").status != 0)
        test_skip("core files are not written to the current folder here");
    test_shell("crash=$(realpath $BUILD/tools/tests/crash) && cd %s && ulimit -c unlimited && "
               "\"$crash\"; mv %score* %sdump",
               folder, folder, folder);
    if (access(test_scratch("dump"), R_OK) != 0)
        test_skip("core files are turned off here");
    /* Where AMD has PKRU, gdb 13 takes the note for too small, and offers no YMM registers. */
    check_core(test_scratch("dump"), 5 + 8 + 16);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_core_file_that_gdb_wrote);
    tcase_add_test(tests, a_core_file_that_linux_wrote);
}
