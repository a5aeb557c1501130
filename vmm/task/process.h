/* One Linux process of a guest. Under the machine's lock. */
#ifndef VMM_PROCESS_H
#define VMM_PROCESS_H

#include <sys/resource.h>

#include "vmm/fs/descriptors.h"
#include "vmm/task/thread.h"

#define FIRST_PID 1000 /* every guest is alone in its world, so each starts from the same id */
#define INIT_PID  1    /* the parent of the first process, and of orphans */

struct process {
    const struct commons *commons;
    struct guest *guest;
    TAILQ_ENTRY(process) link;
    struct process *parent; /* NULL for INIT_PID */
    int pid, group, session;
    size_t row; /* in the guest's result */

    struct thread_list threads;
    size_t thread_count; /* with those that have left the list, and are not yet destroyed */
    struct thread_list child_waiters, stopped_threads;

    bool dying;   /* all its threads are exiting */
    bool ended;   /* it waits to be reaped */
    bool stopped; /* by a signal */
    bool has_execed;
    bool holds_parent; /* by vfork */
    int status;        /* as wait() gives it, once it has ended */
    int news;          /* such a status for a stop or a continuation that nobody has waited for */
    int exit_signal;

    struct source *program; /* the ELF file that it runs */
    char *program_path;     /* absolute, with its links resolved */
    struct rlimit stack_limit, descriptor_limit;
    uint64_t cpu_ns, children_cpu_ns;
    int last_tid; /* of the thread that ran last */

    struct files files;
    struct process_signals signals;
    struct alarm *alarms;
};

/*
 * A copy of `parent` or, if that is NULL, a guest's first process. It has the guest's next id,
 * which its first thread takes. NULL if memory ran out.
 */
struct process *process_create(struct guest *guest, struct process *parent);

/* Frees all that only a running process needs. It has no threads. */
void process_empty(struct process *process);
void process_destroy(struct process *process);

/* Takes `path` and `argv`, which are from malloc() and process_copy_argv(). */
void process_set_program(struct process *process, struct source *program, char *path, char **argv);
char **process_copy_argv(char *const *argv);

/* Ends all of its threads, with a status as wait() gives it. The first status stands. */
void process_exit(struct process *process, int status);

/* NULL if there is none. An ended process is found until it is reaped. */
struct process *process_find(const struct guest *guest, int pid);
struct thread *guest_thread(const struct guest *guest, int tid);

static inline struct thread *process_thread(const struct process *process, int tid)
{
    struct thread *thread;

    TAILQ_FOREACH (thread, &process->threads, sibling)
        if (thread->tid == tid)
            break;
    return thread;
}

struct process_result *process_result(const struct process *process);

#endif
