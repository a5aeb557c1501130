/* fpuvm bench */
#include <string.h>

#include "tools/bench/bench.h"
#include "tools/commands.h"

extern const struct benchmark bench_native, bench_barriers, bench_copy, bench_auto, bench_switch,
    bench_guest, bench_start, bench_peers, bench_processes, bench_scale;

static const struct benchmark *const benchmarks[] = {
    &bench_switch, &bench_guest,  &bench_start,    &bench_peers, &bench_processes,
    &bench_scale,  &bench_native, &bench_barriers, &bench_copy,  &bench_auto,
};

enum {
    OPTION_FORMAT = 1,
    OPTION_QUICK,
    OPTION_VERBOSE,
    OPTION_LIST,
};

static const struct option_spec options[] = {
    FORMAT_OPTION(OPTION_FORMAT),
    {OPTION_QUICK, "--quick", NULL, "a few short rounds: a smoke test, not a measurement"},
    {OPTION_VERBOSE, "--verbose", NULL, "show every cell of a sweep"},
    {OPTION_LIST, "--list", NULL, "list the benchmarks"},
    {0},
};

static bool choose(const char *name, bool *chosen)
{
    for (size_t i = 0; i < COUNT_OF(benchmarks); i++) {
        if (strcmp(name, benchmarks[i]->name) == 0) {
            chosen[i] = true;
            return true;
        }
    }
    fprintf(stderr, "fpuvm: there is no benchmark '%s'; the benchmarks are", name);
    for (size_t i = 0; i < COUNT_OF(benchmarks); i++)
        fprintf(stderr, "%s %s", i ? "," : "", benchmarks[i]->name);
    fputc('\n', stderr);
    return false;
}

/* People get each benchmark's table as it ends. Programs get one table. */
static bool run_chosen(struct bench *bench, const bool *chosen, enum format format)
{
    static const char *const columns[] = {"benchmark", "group",    "case",     "value", "unit",
                                          "ratio",     "ratio_q1", "ratio_q3", "note",  NULL};
    bool ok = true;

    table_init(&bench->table, columns);
    for (size_t i = 0; i < COUNT_OF(benchmarks); i++) {
        if (chosen && !chosen[i])
            continue;
        bench->name = benchmarks[i]->name;
        ok &= benchmarks[i]->run(bench);
        if (format == FORMAT_TABLE) {
            printf("%s: %s\n", bench->name, benchmarks[i]->summary);
            ok &= table_print(&bench->table, format, stdout);
            putchar('\n');
            fflush(stdout);
            table_free(&bench->table);
            table_init(&bench->table, columns);
        }
    }
    if (format != FORMAT_TABLE)
        ok &= table_print(&bench->table, format, stdout);
    table_free(&bench->table);
    return ok;
}

static int bench_main(int argc, char **argv)
{
    struct cli_parser parser = {.command = &command_bench, .next = argv + 1};
    struct bench bench = {0};
    enum format format = FORMAT_TABLE;
    bool chosen[COUNT_OF(benchmarks)] = {false}, any = false;

    (void)argc;
    for (int option; (option = cli_next(&parser)) != CLI_END;) {
        switch (option) {
        case OPTION_FORMAT:
            if (!cli_format(&parser, &format))
                return STATUS_FAILED;
            break;
        case OPTION_QUICK:
            bench.quick = true;
            break;
        case OPTION_VERBOSE:
            bench.verbose = true;
            break;
        case OPTION_LIST:
            for (size_t i = 0; i < COUNT_OF(benchmarks); i++)
                printf("%-12s%s\n", benchmarks[i]->name, benchmarks[i]->summary);
            return 0;
        case CLI_OPERAND:
            if (!choose(parser.value, chosen))
                return STATUS_FAILED;
            any = true;
            break;
        default:
            return STATUS_FAILED;
        }
    }
    return run_chosen(&bench, any ? chosen : NULL, format) ? 0 : STATUS_FAILED;
}

const struct command command_bench = {
    .name = "bench",
    .usage = "[OPTION...] [NAME...]",
    .summary = "Measure fpuvm and libvfpu against their baselines",
    .details =
        "With no NAME, all of them run. A value is a median. A ratio is the median, over the\n"
        "rounds, of a case's time divided by its baseline's, and comes with its quartiles.",
    .options = {options},
    .main = bench_main,
};
