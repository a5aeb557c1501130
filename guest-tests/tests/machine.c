#include "guest-tests/tests/machine.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* Only a hang reaches this. */
#define PATIENCE "timeout --foreground -s KILL 240"

/* Without its costs, auto would measure them in runs that the shim would take for the guests'. */
const char *const machine_policies[POLICIES] = {
    "always",
    "eager",
    "semi-lazy",
    "lazy",
    "sleazy",
    "adaptive",
    "auto:trap-cost=500:save-cost=50:restore-cost=50",
};

/* Holds on to what the tests are given, so that a leak checker has nothing to say of it. */
static json_t *keep(json_t *value)
{
    static json_t *kept;

    if (!kept)
        kept = json_array();
    ck_assert_int_eq(json_array_append_new(kept, value), 0);
    return value;
}

#define FORMATTED(format)                                                        \
    ({                                                                           \
        va_list args;                                                            \
        va_start(args, format);                                                  \
        const char *text = json_string_value(keep(json_vsprintf(format, args))); \
        va_end(args);                                                            \
        text;                                                                    \
    })

const char *machine_text(const char *format, ...)
{
    return FORMATTED(format);
}

bool machine_is_emulated(void)
{
    return getenv("FPUVM_EMULATED");
}

bool machine_wants_few(void)
{
    return getenv("FPUVM_TEST_FEW");
}

void machine_need(const char *built)
{
    if (access(test_built(built), X_OK))
        test_missing("%s could not be built or fetched on this host", built);
}

static void prepare(void)
{
    if (getenv("FPUVM_SHIM"))
        return;
    test_need_kvm();
    setenv("G", test_built("guests"), 1);
    setenv("T", test_built("test-guests"), 1);
    setenv("BUSYBOX", test_built("debian/busybox"), 1);
    setenv("S", test_scratch("."), 1);
    setenv("FPUVM_SHIM", test_scratch("shim"), 1);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
}

json_t *report_at(const struct run *run, const char *path)
{
    json_t *value = run->report;

    ck_assert_msg(value, "no report, status %d, after: %s: %.1000s", run->status, run->command,
                  run->err);
    for (const char *key = path; *key; key += *key == '.') {
        size_t length = strcspn(key, ".");

        value = json_is_array(value) ? json_array_get(value, strtoul(key, NULL, 10))
                                     : json_object_getn(value, key, length);
        key += length;
    }
    ck_assert_msg(value, "no %s in the report of: %s", path, run->command);
    return value;
}

long long report_number(const struct run *run, const char *path)
{
    ck_assert_msg(json_is_integer(report_at(run, path)), "%s is no integer", path);
    return json_integer_value(report_at(run, path));
}

const char *report_string(const struct run *run, const char *path)
{
    json_t *value = report_at(run, path);

    ck_assert_msg(json_is_string(value) || json_is_null(value), "%s is no string", path);
    return json_is_null(value) ? "" : json_string_value(value);
}

static void check_sums(const struct run *run)
{
    static const char *const shared[] = {"exits.total", "exits.fpu_trap", "fpu.saves",
                                         "fpu.restores"};
    size_t guests = json_array_size(report_at(run, "guests"));
    long long sum = 0;
    const char *reason;
    json_t *count;

    json_object_foreach (report_at(run, "exits"), reason, count)
        sum += strcmp(reason, "total") ? json_integer_value(count) : 0;
    assert_count(*run, "exits.total", ==, sum);
    for (size_t i = 0; i < COUNT_OF(shared); i++) {
        sum = 0;
        for (size_t guest = 0; guest < guests; guest++)
            sum += report_number(run, machine_text("guests.%zu.%s", guest, shared[i]));
        assert_count(*run, shared[i], ==, sum);
    }
}

struct run machine_shell(const char *format, ...)
{
    const char *command = FORMATTED(format), *path = test_scratch("report");

    prepare();
    unlink(path);

    struct outcome outcome = test_shell("%s", command);
    struct run run = {command, outcome.status, outcome.out, outcome.err, outcome.out_size, NULL};

    ck_assert_msg(!strstr(run.err, "Sanitizer") && !strstr(run.err, "runtime error:"),
                  "%s: %.3000s", command, run.err);
    if (access(path, F_OK) == 0) {
        json_error_t error;
        json_t *report = json_load_file(path, 0, &error);

        ck_assert_msg(report, "the report is no JSON (%s) after: %s", error.text, command);
        run.report = keep(report);
        check_sums(&run);
    }
    return run;
}

struct run machine_run(const char *format, ...)
{
    return machine_shell(PATIENCE " " RUN " %s", FORMATTED(format));
}

struct run machine_run_shimmed(struct shim *shim, const char *format, ...)
{
    const char *path = test_scratch("shim");

    test_write_file(path, shim, sizeof(*shim));

    struct run run = machine_shell(PATIENCE " env ASAN_OPTIONS=verify_asan_link_order=0 "
                                            "LD_PRELOAD=$BUILD/guest-tests/shim.so " RUN " %s",
                                   FORMATTED(format));

    memcpy(shim, test_read_file(path, NULL), sizeof(*shim));
    return run;
}

void machine_assert_message(const struct run *run, int status, const char *words)
{
    const char *end = strchr(run->err, '\n');

    ck_assert_msg(run->status == status && end && !end[1] && strstr(run->err, words),
                  "wanted status %d and one line with \"%s\" after: %s\ngot %d: %.1000s", status,
                  words, run->command, run->status, run->err);
}

bool machine_has_ts(void)
{
    struct run run = machine_run("--policy lazy $G/yield 0");

    return !strcmp(report_string(&run, "gate"), "ts");
}

bool machine_narrows(void)
{
    return machine_run("--features sse $G/empty").status == 0;
}

const char *machine_gate(int number)
{
    if (machine_has_ts())
        return number ? "patch" : "ts";
    if (number)
        test_skip("this host ignores CR0.TS, so it has only the patch gate");
    return "patch";
}

static size_t line_length(const char *text)
{
    size_t length = strcspn(text, "\n");

    return length + (text[length] == '\n');
}

/* The first line of `part` that does not follow the others in `whole`, or NULL. */
static const char *missing_line(const char *part, const char *whole)
{
    for (; *part && *whole; whole += line_length(whole))
        if (!strncmp(part, whole, line_length(part)))
            part += line_length(part);
    return *part ? part : NULL;
}

struct run machine_match(const char *options, const char *guests, bool may_pin)
{
    struct run run = machine_run("%s %s", options, guests);
    size_t size = 0, index = 0;
    int status = 0;

    for (const char *guest = guests; guest; index++) {
        const char *end = strstr(guest, " : ");
        struct outcome native =
            test_shell("env -i %.*s", (int)(end ? (size_t)(end - guest) : strlen(guest)), guest);
        const char *missing = missing_line(native.out, run.out);

        ck_assert_msg(!missing, "%s\ndid not print: %.200s\nbut: %.600s\n%.1000s", run.command,
                      missing, run.out, run.err);
        assert_count(run, machine_text("guests.%zu.exit_code", index), ==, native.status);

        const char *pinned = report_string(&run, machine_text("guests.%zu.pinned", index));

        ck_assert_msg(may_pin || !*pinned, "guest %zu is pinned (%s): %s", index, pinned,
                      run.command);
        size += native.out_size;
        status = status ? status : native.status;
        guest = end ? end + strlen(" : ") : NULL;
    }
    ck_assert_msg(run.out_size == size, "%s printed too much: %.1500s", run.command, run.out);
    assert_status(run, status);
    return run;
}

static void show_differences(const char *native, const char *ours)
{
    for (int shown = 0; shown < 10 && (*native || *ours);) {
        int left = (int)strcspn(native, "\n"), right = (int)strcspn(ours, "\n");

        if (left != right || strncmp(native, ours, (size_t)left) != 0) {
            printf("    native: %.*s\n    fpuvm:  %.*s\n", left, native, right, ours);
            shown++;
        }
        native += line_length(native);
        ours += line_length(ours);
    }
}

void machine_match_scenes(const char *options, const char *program, const char *arguments)
{
    int played = 0, different = 0;

    for (const char *name = machine_shell("%s", program).out; *name; name += line_length(name)) {
        const char *scene =
            machine_text("%s %.*s %s", program, (int)strcspn(name, "\n"), name, arguments);

        /* QEMU's processor takes any MXCSR, so it is no oracle for these. */
        if (test_is_inside("qemu") && strstr(scene, " reserved_mxcsr")) {
            printf("  leaving out %s: QEMU accepts reserved MXCSR bits\n", scene);
            continue;
        }

        struct outcome native = test_shell("%s", scene);
        /* The neighbour takes the registers at every switch, and must survive. */
        struct run run = machine_run("--timeout 60s %s %s : $T/neighbour", options, scene);

        played++;
        if (run.status == native.status && !strcmp(run.out, native.out) &&
            report_number(&run, "guests.1.exit_code") == 0)
            continue;
        different++;
        printf("  %s %s: status %d, natively %d\n%s", options, scene, run.status, native.status,
               run.err);
        show_differences(native.out, run.out);
    }
    fflush(stdout);
    ck_assert_int_gt(played, 0);
    ck_assert_msg(!different, "%d scenes of %s differ from the native run", different, program);
}

void machine_need_qemu(void)
{
    if (machine_is_emulated())
        test_skip("already inside an emulator");
    test_need_program("qemu-system-x86_64");
    if (!getenv("FPUVM_DEBIAN"))
        setenv("FPUVM_DEBIAN", test_built("debian"), 1);

    struct outcome fetch = test_shell("tools/qemu/fetch kernel $FPUVM_DEBIAN");

    if (fetch.status)
        test_missing("%s", fetch.err);
}
