/* SPDX-License-Identifier: MIT */
#include "fpu/tests/harness.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <linux/close_range.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fpu/tests/process.h"

/* Only a hang should reach this, even under emulation. */
#define TIMEOUT_SECONDS 600
#define TURNS_MAX       8192
#define REASON_MAX      1024

/* One test, or one turn of a loop test. */
struct turn {
    const TTest *test;
    int index;
    TTest proxy; /* what Check is given */
};

static struct turn turns[TURNS_MAX], *current;
static int turn_count;

/* The tests that were asked for by name, and which of them exist. */
static char **wanted;
static bool found[TURNS_MAX];
static int wanted_count;

/* Check has no skipped state, and forks for each test, so the counts live in shared memory. */
struct tally {
    int skipped, deferred;
};

static struct tally *tally;
static char scratch_root[] = "/tmp/fpuvm-test.XXXXXX";

static bool is_wanted(const char *name, int index)
{
    char exact[NAME_MAX];
    bool any = wanted_count == 0;

    snprintf(exact, sizeof(exact), "%s:%d", name, index);
    for (int i = 0; i < wanted_count; i++)
        if (!strcmp(wanted[i], name) || !strcmp(wanted[i], exact))
            any = found[i] = true;
    return any;
}

static void take_turn(int number)
{
    /* A native run must find the same descriptors free as a guest does, and Check holds one. */
    syscall(SYS_close_range, STDERR_FILENO + 1, UINT_MAX, CLOSE_RANGE_CLOEXEC);
    current = &turns[number];
    current->test->fn(current->index);
}

#undef _tcase_add_test

void test_add(TCase *tests, const TTest *test, int signal, int status, int start, int end)
{
    for (int index = start; index < end; index++) {
        if (!is_wanted(test->name, index))
            continue;
        if (turn_count == TURNS_MAX)
            errx(EXIT_FAILURE, "more than %d tests", TURNS_MAX);

        struct turn *turn = &turns[turn_count++];

        *turn = (struct turn){test, index, {test->name, take_turn, test->file, test->line}};
        _tcase_add_test(tests, &turn->proxy, signal, status, turn_count - 1, turn_count);
    }
}

static _Noreturn void leave(int *count, const char *verdict, const char *why)
{
    printf("%s %s:%d: %s\n", verdict, current->test->name, current->index, why);
    fflush(stdout);
    ++*count;
    _exit(EXIT_SUCCESS);
}

void test_skip(const char *format, ...)
{
    char why[REASON_MAX];
    va_list args;

    va_start(args, format);
    vsnprintf(why, sizeof(why), format, args);
    va_end(args);
    leave(&tally->skipped, "SKIP", why);
}

void test_missing(const char *format, ...)
{
    char why[REASON_MAX];
    va_list args;

    va_start(args, format);
    vsnprintf(why, sizeof(why), format, args);
    va_end(args);
    ck_assert_msg(!getenv("FPUVM_STRICT"), "the host does not explain this skip: %s", why);
    leave(&tally->skipped, "SKIP", why);
}

void test_need_program(const char *name)
{
    if (test_shell("command -v '%s'", name).status)
        test_missing("%s is not installed; `tools/deps --ci` installs it", name);
}

void test_need_kvm(void)
{
    if (getenv("FPUVM_DEFER_KVM"))
        leave(&tally->deferred, "DEFER", "needs KVM");

    int kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);

    ck_assert_msg(kvm >= 0 || !getenv("FPUVM_EMULATED"), "the emulated machine has no /dev/kvm");
    if (kvm < 0)
        test_skip("there is no usable /dev/kvm");
    close(kvm);
}

bool test_is_inside(const char *emulator)
{
    const char *name = getenv("FPUVM_EMULATOR");

    return name && !strcmp(name, emulator);
}

static const char *join(const char *folder, const char *name)
{
    static char arena[1 << 20];
    static size_t used;
    char *path = arena + used;

    ck_assert_uint_lt(used + PATH_MAX, sizeof(arena));
    used += (size_t)snprintf(path, PATH_MAX, "%s/%s", folder, name) + 1;
    return path;
}

const char *test_built(const char *name)
{
    const char *build = getenv("FPUVM_BUILD");

    return join(build ? build : "build", name);
}

const char *test_scratch(const char *name)
{
    char folder[sizeof(scratch_root) + 16];

    snprintf(folder, sizeof(folder), "%s/%d", scratch_root, getpid());
    ck_assert(mkdir(folder, 0755) == 0 || errno == EEXIST);
    return join(folder, name);
}

/* SplitMix64: every seed is good, zero included. */
uint64_t test_random(uint64_t *seed)
{
    uint64_t z = *seed += 0x9e3779b97f4a7c15;

    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
}

void test_random_fill(uint64_t *seed, void *buffer, size_t size)
{
    uint8_t *bytes = buffer;
    uint64_t word = 0;

    for (size_t i = 0; i < size; i++, word >>= 8) {
        if (i % 8 == 0)
            word = test_random(seed);
        bytes[i] = (uint8_t)word;
    }
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *walk)
{
    (void)st, (void)type, (void)walk;
    return remove(path);
}

static Suite *select_tests(const char *name, int argc, char **argv)
{
    static char *one;
    Suite *suite = suite_create(name);
    TCase *tests = tcase_create(name);

    wanted = argv + 1;
    wanted_count = argc - 1;
    if (wanted_count > TURNS_MAX)
        errx(EXIT_FAILURE, "more than %d tests", TURNS_MAX);
    one = getenv("CK_RUN_CASE");
    if (!wanted_count && one) {
        one = strdup(one);
        wanted = &one;
        wanted_count = 1;
    }
    unsetenv("CK_RUN_CASE");
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    add_tests(tests);
    suite_add_tcase(suite, tests);
    for (int i = 0; i < wanted_count; i++)
        if (!found[i])
            errx(EXIT_FAILURE, "there is no test %s", wanted[i]);
    return suite;
}

int main(int argc, char **argv)
{
    const char *name = program_invocation_short_name;
    SRunner *runner = srunner_create(select_tests(name, argc, argv));

    tally = mmap(NULL, sizeof(*tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (tally == MAP_FAILED || !mkdtemp(scratch_root) || chmod(scratch_root, 0755))
        err(EXIT_FAILURE, "cannot prepare %s", scratch_root);
    srunner_set_fork_status(runner, CK_FORK);
    srunner_run_all(runner, CK_SILENT);

    int run = srunner_ntests_run(runner), failed = srunner_ntests_failed(runner);
    TestResult **results = srunner_results(runner);

    for (int i = 0; i < run; i++)
        if (tr_rtype(results[i]) != CK_PASS)
            printf("FAIL %s:%d: %s:%d: %s\n", turns[i].test->name, turns[i].index,
                   tr_lfile(results[i]), tr_lno(results[i]), tr_msg(results[i]));
    printf("%s: %d passed, %d failed, %d skipped\n", name,
           run - failed - tally->skipped - tally->deferred, failed, tally->skipped);
    free(results);
    srunner_free(runner);
    nftw(scratch_root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
