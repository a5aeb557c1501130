#include "vmm/task/process.h"

#include <stdlib.h>
#include <string.h>

#include "vmm/fs/streams.h"
#include "vmm/task/alarm.h"
#include "vmm/task/guest.h"

#define ARGV_SHOWN_MAX (16 * KIB)

struct process_result *process_result(const struct process *process)
{
    return &process->guest->result->processes[process->row];
}

char **process_copy_argv(char *const *argv)
{
    size_t count = 0, size = 0;

    for (; argv[count] && size + (count + 1) * sizeof(*argv) < ARGV_SHOWN_MAX; count++)
        size += min_u64(strlen(argv[count]) + 1, ARGV_SHOWN_MAX - size);

    char **copy = malloc((count + 1) * sizeof(*copy) + size);

    if (!copy)
        return NULL;

    char *next = (char *)(copy + count + 1), *end = next + size;

    for (size_t i = 0; i < count; i++) {
        size_t length = strnlen(argv[i], (size_t)(end - next) - 1);

        copy[i] = memcpy(next, argv[i], length);
        next[length] = '\0';
        next += length + 1;
    }
    copy[count] = NULL;
    return copy;
}

/* Room for one more row, and the argv that it starts with. The row that many share has none. */
static bool prepare_row(struct guest_result *result, const struct process *parent, char ***argv)
{
    char *const none[] = {NULL};
    size_t count = result->process_count;

    if (count > PROCESS_ROWS_MAX)
        return true;
    if (!(count & (count - 1))) {
        struct process_result *rows =
            reallocarray(result->processes, count ? 2 * count : 1, sizeof(*rows));

        if (!rows)
            return false;
        result->processes = rows;
    }
    *argv =
        process_copy_argv(parent && count < PROCESS_ROWS_MAX ? process_result(parent)->argv : none);
    return *argv != NULL;
}

static void add_row(struct process *process, char **argv)
{
    struct guest_result *result = process->guest->result;

    process->row = min_u64(result->process_count, PROCESS_ROWS_MAX);
    if (argv)
        result->processes[result->process_count++] =
            (struct process_result){.pid = process->row < PROCESS_ROWS_MAX ? process->pid : 0,
                                    .argv = argv,
                                    .exit_code = EXIT_CODE_NONE};
    process_result(process)->processes++;
}

static bool inherit(struct process *child, struct process *parent)
{
    child->parent = parent;
    child->group = parent->group;
    child->session = parent->session;
    child->stack_limit = parent->stack_limit;
    child->descriptor_limit = parent->descriptor_limit;
    memcpy(child->signals.actions, parent->signals.actions, sizeof(child->signals.actions));
    child->program = parent->program;
    source_hold(child->program, 1);
    child->program_path = strdup(parent->program_path);
    return child->program_path && files_inherit(child, parent);
}

struct process *process_create(struct guest *guest, struct process *parent)
{
    struct process *process = malloc(sizeof(*process));
    int pid = guest->life.next_id;
    char **argv = NULL;

    if (!process)
        return NULL;
    *process = (struct process){.commons = guest->commons,
                                .guest = guest,
                                .pid = pid,
                                .group = pid,
                                .session = INIT_PID,
                                .exit_signal = SIGCHLD,
                                .stack_limit.rlim_max = RLIM_INFINITY,
                                .descriptor_limit = {DESCRIPTORS_MAX, DESCRIPTORS_MAX}};
    TAILQ_INIT(&process->threads);
    TAILQ_INIT(&process->child_waiters);
    TAILQ_INIT(&process->stopped_threads);
    if (!(parent ? inherit(process, parent) : files_start(process)) ||
        !prepare_row(guest->result, parent, &argv)) {
        process_empty(process);
        free(process);
        return NULL;
    }
    add_row(process, argv);
    TAILQ_INSERT_TAIL(&guest->life.processes, process, link);
    guest->life.process_count++;
    guest->life.live_processes++;
    return process;
}

void process_empty(struct process *process)
{
    files_close_all(process);
    alarms_destroy(process);
    signal_queue_clear(process, &process->signals.pending);
    source_release(process->program, 1);
    free(process->program_path);
    process->program = NULL;
    process->program_path = NULL;
}

void process_destroy(struct process *process)
{
    struct guest_life *life = &process->guest->life;

    TAILQ_REMOVE(&life->processes, process, link);
    life->process_count--;
    free(process);
}

void process_set_program(struct process *process, struct source *program, char *path, char **argv)
{
    source_hold(program, 1);
    source_release(process->program, 1);
    process->program = program;
    free(process->program_path);
    process->program_path = path;
    if (process->row == PROCESS_ROWS_MAX) {
        free(argv);
        return;
    }
    free(process_result(process)->argv);
    process_result(process)->argv = argv;
}

void process_exit(struct process *process, int status)
{
    struct thread *thread;

    if (process->dying)
        return;
    process->dying = true;
    process->status = status;
    /* As in Linux, each is switched in once more, to end. */
    TAILQ_FOREACH (thread, &process->threads, sibling) {
        thread->exiting = true;
        sched_interrupt(thread);
    }
}

struct process *process_find(const struct guest *guest, int pid)
{
    struct process *process;

    TAILQ_FOREACH (process, &guest->life.processes, link)
        if (process->pid == pid)
            break;
    return process;
}

struct thread *guest_thread(const struct guest *guest, int tid)
{
    const struct process *process;
    struct thread *thread = NULL;

    TAILQ_FOREACH (process, &guest->life.processes, link)
        if ((thread = process_thread(process, tid)))
            break;
    return thread;
}
