#include "vmm/load/exec.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "vmm/fs/open.h"
#include "vmm/task/alarm.h"
#include "vmm/task/exit.h"
#include "vmm/task/futex.h"

/* A family has many stacks, and could not afford each in full. */
#define EAGER_STACK (256 * KIB)

int exec_prepare(struct guest *guest, struct launch *launch, char *const *shown,
                 struct prepared *prepared)
{
    *prepared =
        (struct prepared){.path = strdup(launch->program->real),
                          .argv = process_copy_argv(shown),
                          .space = space_create(guest->commons->memory, &guest->life.budget)};

    int error = prepared->path && prepared->argv && prepared->space
                    ? launch_build(launch, prepared->space, guest->commons)
                    : -ENOMEM;

    if (error) {
        space_release(prepared->space);
        free(prepared->path);
        free(prepared->argv);
    }
    return error;
}

void exec_install(struct thread *thread, const struct launch *launch, struct prepared *prepared)
{
    const char *path = launch->program->path, *slash = strrchr(path, '/');

    thread_set_space(thread, prepared->space);
    space_release(prepared->space);
    process_set_program(thread->process, launch->program->main.source, prepared->path,
                        prepared->argv);
    memset(thread->name, 0, sizeof(thread->name));
    snprintf(thread->name, sizeof(thread->name), "%.15s", slash ? slash + 1 : path);
    context_start(&thread->context, launch->placement.start, launch->sp);
}

/* The caller goes on as the first thread. The others end when they next run, in the old space. */
static void end_siblings(struct thread *thread)
{
    struct process *process = thread->process;
    struct thread *other;

    TAILQ_REMOVE(&process->threads, thread, sibling);
    TAILQ_FOREACH (other, &process->threads, sibling) {
        if (other->tid == process->pid)
            other->tid = thread->tid;
        other->exiting = true;
        sched_interrupt(other);
    }
    TAILQ_INSERT_HEAD(&process->threads, thread, sibling);
    thread->tid = process->pid;
}

static void leave_old_program(struct thread *thread)
{
    struct process *process = thread->process;

    futex_thread_exit(thread);
    end_siblings(thread);
    files_close_on_exec(process);
    alarms_delete_created(process);
    signal_reset_handlers(process);
    signal_hand_over(process);
    thread->signals.stack = (struct alternate_stack){.flags = SS_DISABLE};
    process->has_execed = true;
    process->exit_signal = SIGCHLD;
    process_release_parent(process);
}

static int replace(struct thread *thread, const struct program *program, char *const *argv,
                   char *const *env)
{
    const char **arguments = program_arguments(program, argv);
    struct launch launch = {program, arguments, (const char *const *)env,
                            .stack_size = thread->process->stack_limit.rlim_cur,
                            .eager_stack = EAGER_STACK};
    struct prepared prepared;
    int error = !arguments              ? -ENOMEM
                : !launch_fits(&launch) ? -E2BIG
                                        : exec_prepare(thread->guest, &launch, argv, &prepared);

    if (!error) {
        leave_old_program(thread);
        exec_install(thread, &launch, &prepared);
        thread_reset_fpu(thread);
    }
    free(arguments);
    return error;
}

static int open_in_view(void *process, const char *path, char real[PATH_MAX])
{
    return view_open_program(process, path, real);
}

int exec_program(struct thread *thread, const char *path, char *const *argv, char *const *env)
{
    struct memory *memory = thread->commons->memory;
    struct program *program = calloc(1, sizeof(*program));
    struct failure unused;

    if (!program)
        return -ENOMEM;

    int error = program_open(program, path, memory, open_in_view, thread->process, &unused);

    /* With no prefix: a guest must not widen its own view by where it puts a file. */
    if (!error && program_is_dynamic(program) && !view_show_system(thread->guest, NULL))
        error = -ENOMEM;
    if (!error)
        error = program_open_interpreter(program, memory, open_in_view, thread->process, &unused);
    if (!error)
        error = replace(thread, program, argv, env);
    program_close(program);
    free(program);
    return error;
}
