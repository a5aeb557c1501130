#include "vmm/load/start.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vmm/load/exec.h"

#define DEFAULT_STACK (8 * MIB)

/* What a shell gives. */
#define STATUS_CANNOT_RUN 126
#define STATUS_MISSING    127

/* Not blocking, so that a FIFO is refused and not waited for. */
static int open_on_host(void *arg, const char *path, char real[PATH_MAX])
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    (void)arg;
    if (fd < 0)
        return -errno;
    if (!realpath(path, real))
        snprintf(real, PATH_MAX, "%s", path);
    return fd;
}

const char *program_look_up(const char *name, char path[PATH_MAX])
{
    const char *folders = strchr(name, '/') || !*name ? NULL : getenv("PATH");
    struct stat st;

    while (folders && *folders) {
        int length = (int)strcspn(folders, ":");

        if (length && snprintf(path, PATH_MAX, "%.*s/%s", length, folders, name) < PATH_MAX &&
            stat(path, &st) == 0 && S_ISREG(st.st_mode) && access(path, X_OK) == 0)
            return path;
        folders += length + (folders[length] == ':');
    }
    return name;
}

bool first_program_open(struct first_program *first, const char *name, struct memory *memory,
                        struct failure *failure)
{
    struct program *program = &first->program;
    char path[PATH_MAX];

    if (program_open(program, program_look_up(name, path), memory, open_on_host, NULL, failure) ==
            0 &&
        program_open_interpreter(program, memory, open_on_host, NULL, failure) == 0)
        return true;
    first->is_stranded = program->blames_interpreter && failure->kind != FAILURE_MONITOR;
    first->failure = *failure;
    return first->is_stranded;
}

static bool strand(struct guest *guest, const struct failure *why, struct failure *failure)
{
    struct guest_result *result = guest->result;

    result->exit_code = why->kind == FAILURE_NOT_FOUND ? STATUS_MISSING : STATUS_CANNOT_RUN;
    if (asprintf(&result->fault, "guest %zu cannot start: %s", guest->index + 1, why->text) >= 0)
        return true;
    result->fault = NULL;
    return fail_memory(failure);
}

static bool show_files(struct guest *guest, const struct program *program)
{
    for (size_t i = 0; i < program->script_count; i++)
        if (!view_show_script(guest, program_file(program, i)))
            return false;
    return !program_is_dynamic(program) ||
           view_show_system(guest, program_file(program, program->script_count));
}

/* Installed programs find their parts, and each other, by PATH. So they get the monitor's. */
static const char **environment(const struct guest *guest, const struct program *program)
{
    char *const *given = guest->commons->config->env;
    const char *path = NULL;
    size_t count = 0;

    for (char **variable = environ; program_is_dynamic(program) && *variable; variable++)
        if (strncmp(*variable, "PATH=", strlen("PATH=")) == 0)
            path = *variable;
    for (; given[count]; count++)
        if (strncmp(given[count], "PATH=", strlen("PATH=")) == 0)
            path = NULL;

    const char **list = calloc(count + 2, sizeof(*list));

    if (list) {
        memcpy(list, given, count * sizeof(*list));
        list[count] = path;
    }
    return list;
}

static bool check_room(const struct guest *guest, const struct launch *launch,
                       struct failure *failure)
{
    const struct elf *elf = &launch->program->main;
    const char *name = guest->result->argv[0];
    uint64_t limit = guest->life.budget.limit, all = launch->eager_stack, writable = all;

    for (const struct segment *segment = elf->segments;
         segment < elf->segments + elf->segment_count; segment++) {
        all += segment->end - segment->start;
        writable += segment->rights & PROT_WRITE ? segment->end - segment->start : 0;
    }
    if (writable > limit)
        return fail_as(failure, FAILURE_NOT_RUNNABLE,
                       "%s: does not fit: its variables and stack take %" PRIu64
                       " KiB, and --memory is %" PRIu64 " KiB",
                       name, writable / KIB, limit / KIB);
    if (all > limit + READ_ONLY_ALLOWANCE)
        return fail_as(failure, FAILURE_NOT_RUNNABLE,
                       "%s: does not fit: its segments take %" PRIu64
                       " MiB, and the limit is --memory plus %" PRIu64 " GiB",
                       name, all / MIB, READ_ONLY_ALLOWANCE / GIB);
    if (launch_size(launch) > ARGUMENTS_MAX)
        return fail_as(failure, FAILURE_NOT_RUNNABLE,
                       "%s: its arguments and variables take %" PRIu64
                       " bytes, past the limit of %" PRIu64,
                       name, launch_size(launch), ARGUMENTS_MAX);
    if (!launch_fits(launch))
        return fail_as(failure, FAILURE_NOT_RUNNABLE,
                       "%s: does not fit: its stack has no room for its arguments; raise %s", name,
                       guest->commons->config->stack ? "--stack" : "--memory");
    return true;
}

static bool explain(const struct guest *guest, int error, struct failure *failure)
{
    const struct memory *memory = guest->commons->memory;

    return fail(failure, "no room for guest %zu (%s): %s", guest->index + 1, guest->result->argv[0],
                memory->vm->shortage[0] ? memory->vm->shortage
                                        : strerror(memory->broken ? memory->broken : -error));
}

static bool start_process(struct guest *guest, struct launch *launch, struct failure *failure)
{
    const struct commons *commons = guest->commons;
    struct process *process = process_create(guest, NULL);
    struct thread *thread = process ? thread_create(guest) : NULL;
    struct prepared prepared;

    if (!thread)
        return fail_memory(failure);
    process->stack_limit.rlim_cur = launch->stack_size;
    thread_join(thread, process, NULL);

    int error = exec_prepare(guest, launch, guest->result->argv, &prepared);

    if (error)
        return explain(guest, error, failure);
    exec_install(thread, launch, &prepared);
    commons->sched->live_guests++;
    sched_enqueue(thread, &commons->sched->queues[guest->index % commons->config->vcpus]);
    return true;
}

bool guest_start(struct guest *guest, struct failure *failure)
{
    const struct machine_config *config = guest->commons->config;
    const struct program *program = &guest->first->program;
    uint64_t usual = min_u64(DEFAULT_STACK, round_up(config->memory / 4, PAGE));

    if (guest->first->is_stranded)
        return strand(guest, &guest->first->failure, failure);
    /* Guests map the file itself, and the gate's evidence is for what it held. */
    if (!source_is_unchanged(program->main.source))
        return fail(failure, "%s: the file has changed since fpuvm opened it", program->path);

    const char **argv = program_arguments(program, guest->result->argv);
    const char **env = environment(guest, program);
    struct launch launch = {program, argv, env,
                            .stack_size = config->stack ? config->stack : usual};

    launch.eager_stack = min_u64(launch.stack_size, usual);

    bool ok = argv && env && show_files(guest, program)
                  ? check_room(guest, &launch, failure) && start_process(guest, &launch, failure)
                  : fail_memory(failure);

    free(argv);
    free(env);
    return ok;
}
