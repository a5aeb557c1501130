/*
 * Running guests from a test. In every command, $G is the folder of the bundled guests, $T that of
 * the test guests, $BUSYBOX is busybox and $S is the test's scratch folder. Whatever needs KVM
 * calls test_need_kvm().
 */
#ifndef GUEST_TESTS_TESTS_MACHINE_H
#define GUEST_TESTS_TESTS_MACHINE_H

#include <jansson.h>
#include <stdbool.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"
#include "guest-tests/shim/shim.h"

#define PRINTF(at) __attribute__((format(printf, at, (at) + 1)))

enum {
    STATUS_TIMEOUT = 124,
    STATUS_FAILURE = 125,
    STATUS_UNRUNNABLE = 126,
    STATUS_MISSING = 127
};

enum {
    ALWAYS,
    EAGER,
    SEMI_LAZY,
    LAZY,
    SLEAZY,
    ADAPTIVE,
    AUTO,
    POLICIES
};
extern const char *const machine_policies[POLICIES];

/* Everything here lasts until the test ends. */
struct run {
    const char *command;
    int status;
    const char *out, *err;
    size_t out_size;
    json_t *report; /* NULL if none was written */
};

const char *machine_text(const char *format, ...) PRINTF(1);

/* A line of sh(1). If it writes $S/report, that is parsed, and its sums are checked. */
struct run machine_shell(const char *format, ...) PRINTF(1);

/* `fpuvm run --quiet --report $S/report`, followed by these words. */
struct run machine_run(const char *format, ...) PRINTF(1);
#define RUN "$FPUVM run --quiet --report $S/report"

/* The same with the shim, which takes its orders from `*shim` and leaves there what it saw. */
struct run machine_run_shimmed(struct shim *shim, const char *format, ...) PRINTF(2);

/*
 * Runs `guests`, which are separated by " : ", and each of them natively. They must print the same
 * lines in the same order, end in the same way, and not be pinned unless `may_pin`.
 */
struct run machine_match(const char *options, const char *guests, bool may_pin);

/* Compares each scene of a test guest with its native run, and lists all that differ. */
void machine_match_scenes(const char *options, const char *program, const char *arguments);

/* A member of the report, by a path such as "guests.0.fpu.saves". It must exist. */
json_t *report_at(const struct run *run, const char *path);
long long report_number(const struct run *run, const char *path);
const char *report_string(const struct run *run, const char *path); /* "" for null */

#define assert_count(run, path, relation, expected)                            \
    ck_assert_msg(report_number(&(run), (path)) relation(long long)(expected), \
                  "%s is %lld, not " #relation " %lld, after: %s", (path),     \
                  report_number(&(run), (path)), (long long)(expected), (run).command)

/* The run ended with `status`, and one line on standard error, which holds `words`. */
void machine_assert_message(const struct run *run, int status, const char *words);

/* The gates by number: 0 is the host's own, and 1 is `patch` where the host's own is `ts`. */
const char *machine_gate(int number);
bool machine_has_ts(void);
bool machine_narrows(void); /* this host enforces --features */
bool machine_is_emulated(void);

/* Whether add_tests() should add only the few that test_system_qemu has time for. */
bool machine_wants_few(void);

/* test_missing(), unless this program is in the build folder. */
void machine_need(const char *built);

/* Ends the test, unless tools/in-qemu can run. */
void machine_need_qemu(void);

#endif
