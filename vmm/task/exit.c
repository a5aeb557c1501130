#include "vmm/task/exit.h"

#include <sys/wait.h>

#include "vmm/task/futex.h"
#include "vmm/task/guest.h"

void thread_leave(struct thread *thread)
{
    TAILQ_REMOVE(&thread->process->threads, thread, sibling);
    if (!thread->process->dying)
        signal_hand_over(thread->process);
    futex_thread_exit(thread);
}

void process_release_parent(struct process *process)
{
    if (process->holds_parent && process->parent)
        sched_wake_all(&process->parent->child_waiters);
    process->holds_parent = false;
}

void process_reap(struct process *process)
{
    if (process->parent)
        process->parent->children_cpu_ns += process->cpu_ns + process->children_cpu_ns;
    process_destroy(process);
}

/* No process of the guest's inherits them, so the monitor reaps them as init would. */
static void orphan_children(struct process *parent)
{
    for (struct process *child = TAILQ_FIRST(&parent->guest->life.processes), *next; child;
         child = next) {
        next = TAILQ_NEXT(child, link);
        if (child->parent != parent)
            continue;
        child->parent = NULL;
        if (child->ended)
            process_reap(child);
    }
}

static bool wants_children(const struct process *parent)
{
    const struct action *action = &parent->signals.actions[SIGCHLD];

    return action->handler != HANDLER_IGNORE && !(action->flags & SA_NOCLDWAIT);
}

static void end_guest(struct guest *guest)
{
    const struct commons *commons = guest->commons;

    guest->result->exit_code = guest->life.exit_code;
    guest->result->ran_out_of_memory = guest->life.budget.ran_out;
    guest_clean_up(guest);
    if (--commons->sched->live_guests == 0)
        commons->result->wall_ns = now_ns() - commons->result->start_ns;
}

static void end_process(struct process *process)
{
    struct guest *guest = process->guest;
    int status = process->status;
    int code = WIFSIGNALED(status) ? SIGNAL_STATUS + WTERMSIG(status) : WEXITSTATUS(status);

    process_empty(process);
    process->ended = true;
    process->news = 0;
    /* The row that many share shows the first failure among them. */
    if (process_result(process)->exit_code <= 0)
        process_result(process)->exit_code = code;
    if (process->pid == FIRST_PID)
        guest->life.exit_code = code;
    orphan_children(process);
    process_release_parent(process);
    signal_parent(process, status);
    if (process->parent && !wants_children(process->parent))
        process->parent = NULL;
    if (!process->parent)
        process_reap(process);
    if (--guest->life.live_processes == 0)
        end_guest(guest);
}

void thread_release(struct thread *thread)
{
    struct process *process = thread->process;
    struct space *space = thread->space;

    /* Held a little longer, so that the run's time does not include freeing the last guest. */
    space->holds++;
    thread_destroy(thread);
    if (!process->thread_count)
        end_process(process);
    space_release(space);
}
