#include "guest-tests/tests/gates.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "guest-tests/mixer/programs.h"

#define INPUT_LINES    5000
#define EXCESS_PERCENT 5

/* Few programs yield. The second policy closes the gate after every system call. */
static const char *const policies[] = {"lazy", "lazy:save=exit"};
static const char *const gates[] = {"ts", "patch"};

void gates_match_mixed(int seed)
{
    const char *program = linked_program("mixed", seed);
    struct run run =
        machine_match(BEHIND_PATCH, machine_text("%s : %s other", program, program), false);

    assert_status(run, 0);
    /* Assumed traps alone would hide a missed site. */
    assert_count(run, "guests.0.exits.fpu_trap", >,
                 report_number(&run, "guests.0.fpu.assumed_traps"));
}

static void write_script(const struct workload *workloads, size_t count)
{
    FILE *script = fopen(test_scratch("script"), "w");

    ck_assert(script);
    fprintf(script, "seq %d >$S/input\n", INPUT_LINES);
    for (size_t i = 0; i < count; i++) {
        for (size_t run = 0; run < COUNT_OF(policies) * COUNT_OF(gates); run++) {
            fprintf(script, "rm -f $S/made\n");
            fprintf(
                script,
                "$FPUVM run --quiet --report $S/counts --slice 0 --dir $S:rw --policy %s --gate %s "
                "%s : $G/yield 100 >$S/output; cat $S/counts\n",
                policies[run / COUNT_OF(gates)], gates[run % COUNT_OF(gates)],
                workloads[i].command);
        }
    }
    ck_assert(fclose(script) == 0);
}

static struct run next_report(const char **text, const char *name)
{
    json_error_t error;
    struct run run = {
        .command = name, .err = "", .report = json_loads(*text, JSON_DISABLE_EOF_CHECK, &error)};

    ck_assert_msg(run.report, "%s: %s", name, error.text);
    *text += error.position;
    return run;
}

static bool is_close(long long needed, long long taken, long long assumed, bool timed)
{
    /* Two runs of it cannot be compared, but only an assumed trap can be needless. */
    if (timed)
        needed = taken - assumed;
    return taken >= needed && taken - needed <= assumed &&
           taken * 100 <= needed * (100 + EXCESS_PERCENT);
}

static bool compare_next(const char **text, const struct workload *workload, const char *policy)
{
    struct run ts = next_report(text, workload->name), patch = next_report(text, workload->name);
    long long needed = report_number(&ts, "guests.0.exits.fpu_trap");
    long long taken = report_number(&patch, "guests.0.exits.fpu_trap");
    long long assumed = report_number(&patch, "guests.0.fpu.assumed_traps");
    bool ended_well =
        !report_number(&ts, "guests.0.exit_code") && !report_number(&patch, "guests.0.exit_code");
    bool good = ended_well && needed > 0 && is_close(needed, taken, assumed, workload->timed);

    printf("    %-12s %-15s ts %5lld  patch %5lld  assumed %4lld  scan exits %4lld%s\n",
           workload->name, policy, needed, taken, assumed, report_number(&patch, "scan_exits"),
           good ? "" : "  WRONG");
    json_decref(ts.report);
    json_decref(patch.report);
    return good;
}

static const char *qemu(void)
{
    machine_need_qemu();
    return "tools/in-qemu";
}

void gates_compare(const struct workload *workloads, size_t count)
{
    bool good = true;

    write_script(workloads, count);

    struct run run = machine_shell("%s sh $S/script", machine_has_ts() ? "" : qemu());

    assert_status(run, 0);
    for (size_t i = 0; i < count; i++)
        for (size_t policy = 0; policy < COUNT_OF(policies); policy++)
            good &= compare_next(&run.out, &workloads[i], policies[policy]);
    fflush(stdout);
    ck_assert_msg(good, "see the table above. %.1000s", run.err);
}
