/* Whole commands, from start to end: natively, under qemu-user, and under `fpuvm run`. */
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/bench/trial.h"
#include "vmm/load/start.h"

#define ROUNDS     15
#define WORDS_MAX  12
#define INPUT_SIZE (16 * MIB)
#define EMULATOR   "qemu-x86_64"

/* A program is the first that a pattern matches, or else is looked for in PATH. */
static const struct job {
    const char *name, *program, *words[4];
    bool reads_input;
} jobs[] = {
    {"an empty program", NULL, {NULL}, false},
    {"busybox true", "busybox", {"true"}, false},
    {"sha256sum of 16 MiB", "sha256sum", {NULL}, true},
    {"python3 -c 'print(1)'", "/usr/bin/python3", {"-c", "print(1)"}, false},
    {"cc1 --version, 19 MiB of code",
     "/usr/lib*/gcc/x86_64*/*/cc1",
     {"--version", "-o", "/dev/null"},
     false},
};

struct command_line {
    const char *words[WORDS_MAX];
    int input_fd; /* or -1 */
};

static double run_command(void *arg, uint64_t count)
{
    const struct command_line *line = arg;
    char *const no_variables[] = {NULL};
    int status = 0;

    (void)count;
    if (line->input_fd >= 0)
        lseek(line->input_fd, 0, SEEK_SET);

    double start = bench_now_ns();
    int error = trial_spawn((char *const *)line->words, no_variables, line->input_fd);

    if (!error && wait(&status) > 0 && !status)
        return bench_now_ns() - start;
    cli_error("%s failed: %s", line->words[0], error ? strerror(error) : "its status is not 0");
    return -1;
}

static bool find(const char *pattern, char path[PATH_MAX])
{
    glob_t found;

    if (pattern[0] != '/')
        return program_look_up(pattern, path) == path;
    if (glob(pattern, 0, NULL, &found))
        return false;
    snprintf(path, PATH_MAX, "%s", found.gl_pathv[0]);
    globfree(&found);
    return true;
}

static void append(struct command_line *line, const char *program, const struct job *job)
{
    const char **next = line->words;

    while (*next)
        next++;
    *next++ = program;
    memcpy(next, job->words, sizeof(job->words));
}

static bool race(struct bench *bench, const struct job *job, const char *program,
                 const char *emulator, int input_fd)
{
    struct command_line lines[] = {{{emulator}, input_fd},
                                   {{"/proc/self/exe", "run", "--quiet"}, input_fd},
                                   {{NULL}, input_fd}};
    struct rival all[] = {
        {.name = "qemu-user", .run = run_command, .arg = &lines[0], .count = 1},
        {.name = "fpuvm run", .run = run_command, .arg = &lines[1], .count = 1},
        {.name = "native", .run = run_command, .arg = &lines[2], .count = 1},
    };
    struct rival *rivals = emulator ? all : all + 1;
    size_t count = emulator ? COUNT_OF(all) : COUNT_OF(all) - 1;

    for (size_t i = 0; i < COUNT_OF(lines); i++)
        append(&lines[i], program, job);
    if (!bench_race(bench, rivals, count, ROUNDS, 0))
        return false;
    bench_add_rivals(bench, job->name, rivals, count);
    return true;
}

static bool race_all(struct bench *bench, const char *empty, int input_fd)
{
    char emulator[PATH_MAX], path[PATH_MAX];
    bool has_emulator = find(EMULATOR, emulator);

    if (!has_emulator)
        bench_skip(bench, "qemu-user's column", EMULATOR " is not installed");
    for (const struct job *job = jobs; job < jobs + (bench->quick ? 1 : COUNT_OF(jobs)); job++) {
        if (job->program && !find(job->program, path))
            bench_skip(bench, job->name, "it is not installed");
        else if (!race(bench, job, job->program ? path : empty, has_emulator ? emulator : NULL,
                       job->reads_input ? input_fd : -1))
            return false;
    }
    return true;
}

static bool run(struct bench *bench)
{
    if (!bench_has_kvm(bench))
        return true;

    struct trial *empty = trial_create("adaptive", "empty");
    FILE *input = tmpfile();
    bool ok = input && ftruncate(fileno(input), INPUT_SIZE) == 0;

    if (!ok)
        cli_error("cannot make an input file: %s", strerror(errno));
    ok = ok && empty && race_all(bench, empty->options.config.guests[0][0], fileno(input));
    if (input)
        fclose(input);
    trial_destroy(empty);
    return ok;
}

const struct benchmark bench_peers = {"peers", "whole commands, beside native runs and qemu-user",
                                      run};
