#include "vmm/load/program.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "vcpu/scrub.h"

#define BLANKS " \t"

struct search {
    struct memory *memory;
    program_opener *open;
    void *arg;
    struct failure *failure;
    char name[1024]; /* of the file at hand, for messages */
};

static int refuse(const struct search *search, int error, const char *reason)
{
    failure_set(search->failure,
                error == ENOENT || error == ENOTDIR ? FAILURE_NOT_FOUND
                : error == ENOMEM                   ? FAILURE_MONITOR
                                                    : FAILURE_NOT_RUNNABLE,
                "%s: %s", search->name, reason ? reason : strerror(error));
    return -error;
}

static int check_kind(const struct search *search, int fd)
{
    struct stat st;

    if (fstat(fd, &st))
        return refuse(search, errno, NULL);
    if (!S_ISREG(st.st_mode))
        return refuse(search, EACCES,
                      S_ISDIR(st.st_mode) ? "is a folder, not a program"
                                          : "is a special file, not a program");
    return 0;
}

static int open_source(const struct search *search, const char *path, char real[PATH_MAX],
                       struct source **source)
{
    int fd = search->open(search->arg, path, real);

    if (fd == -ENOENT && path[0] && path[strlen(path) - 1] == '\r')
        return refuse(search, ENOENT,
                      "its name ends in a carriage return; save the script with Unix line ends");
    if (fd < 0)
        return refuse(search, -fd, NULL);

    int error = check_kind(search, fd);

    if (!error && !(*source = source_open(search->memory, fd, real, false)))
        error = refuse(search, ENOMEM, "out of memory");
    close(fd);
    return error;
}

/* This comes last for a user, since chmod would not help a file that is no program. */
static int check_mode(const struct search *search, const struct source *source, int error)
{
    struct stat st;

    if (fstat(source->fd, &st) == 0 && (st.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        return error;
    return error ? -EACCES : refuse(search, EACCES, "is not marked as executable; use chmod +x");
}

static bool read_line(const struct source *source, struct script *script)
{
    return pread(source->fd, script->line, sizeof(script->line) - 1, 0) >= 2 &&
           memcmp(script->line, "#!", 2) == 0;
}

/* As Linux splits it: a path, and all the rest as one argument. */
static int split_line(const struct search *search, struct script *script)
{
    char *end = strchrnul(script->line, '\n');
    bool is_whole = end < script->line + sizeof(script->line) - 1;

    while (strchr(BLANKS, end[-1]))
        end--;
    *end = '\0';

    char *name = script->line + 2 + strspn(script->line + 2, BLANKS);
    char *rest = name + strcspn(name, BLANKS);

    if (!*name || (!is_whole && !*rest))
        return refuse(search, ENOEXEC, "its #! line names no interpreter, or is too long");
    script->interpreter = name;
    script->argument = *rest ? rest + strspn(rest, BLANKS) : NULL;
    *rest = '\0';
    return 0;
}

static void name_interpreter(struct search *search, struct program *program, const char *path)
{
    snprintf(search->name, sizeof(search->name), "%.400s: its interpreter %.400s", program->path,
             path);
    scrub(search->name);
    program->blames_interpreter = true;
}

int program_open(struct program *program, const char *path, struct memory *memory,
                 program_opener *open, void *arg, struct failure *failure)
{
    struct search search = {memory, open, arg, failure, ""};
    struct source **source = &program->main.source;

    snprintf(search.name, sizeof(search.name), "%s", path);
    if (snprintf(program->path, sizeof(program->path), "%s", path) >= PATH_MAX)
        return refuse(&search, ENAMETOOLONG, NULL);
    for (;;) {
        struct script found = {0}, *script = &program->scripts[program->script_count];
        int error = open_source(&search, program_file(program, program->script_count),
                                program->real, source);

        if (error)
            return error;
        if (!read_line(*source, &found))
            return check_mode(&search, *source, elf_read(&program->main, search.name, failure));
        if (program->script_count == SCRIPTS_MAX)
            return refuse(&search, ELOOP, "is one script too many in a chain of #! lines");
        *script = found;
        if ((error = check_mode(&search, *source, split_line(&search, script))))
            return error;
        source_release(*source, 1);
        *source = NULL;
        program->script_count++;
        name_interpreter(&search, program, script->interpreter);
    }
}

int program_open_interpreter(struct program *program, struct memory *memory, program_opener *open,
                             void *arg, struct failure *failure)
{
    struct search search = {memory, open, arg, failure, ""};
    struct elf *interpreter = &program->interpreter;
    char real[PATH_MAX];

    if (!program_is_dynamic(program))
        return 0;
    name_interpreter(&search, program, program->main.interpreter);

    int error = open_source(&search, program->main.interpreter, real, &interpreter->source);

    if (!error)
        error =
            check_mode(&search, interpreter->source, elf_read(interpreter, search.name, failure));
    return error == -ENOEXEC ? -ELIBBAD : error;
}

void program_close(struct program *program)
{
    source_release(program->main.source, 1);
    source_release(program->interpreter.source, 1);
    program->main.source = program->interpreter.source = NULL;
}

const char **program_arguments(const struct program *program, char *const *argv)
{
    size_t count = 0;

    while (argv[count])
        count++;

    const char **list = calloc(count + 2 * program->script_count + 1, sizeof(*list)), **next = list;

    if (!list)
        return NULL;
    for (size_t i = program->script_count; i-- > 0;) {
        *next++ = program->scripts[i].interpreter;
        if (program->scripts[i].argument)
            *next++ = program->scripts[i].argument;
    }
    *next++ = program->script_count ? program->path : argv[0];
    memcpy(next, argv + 1, (count - 1) * sizeof(*argv));
    return list;
}
