#include "vmm/task/clone.h"

#include <errno.h>
#include <linux/sched.h>
#include <string.h>

#include "vmm/mm/access.h"
#include "vmm/mm/copy.h"
#include "vmm/task/guest.h"

#define ID_MAX 0x3fffffff /* what a robust futex has room for */

static bool has_room(const struct thread *thread, uint64_t flags)
{
    const struct guest_life *life = &thread->guest->life;

    return !thread->exiting && thread->commons->sched->live_threads < THREADS_MAX &&
           life->next_id <= ID_MAX &&
           ((flags & CLONE_THREAD) || life->process_count < PROCESSES_MAX);
}

static int join_new_process(struct thread *child, struct thread *parent,
                            const struct clone_request *request)
{
    struct space *copy = NULL;

    if (!(request->flags & CLONE_VM)) {
        /* The child must get memory as it was at one moment. */
        sched_halt_space(parent);
        if (!(copy = space_fork(parent->space)))
            return -ENOMEM;
    }

    struct process *process = process_create(parent->guest, parent->process);

    if (process) {
        process->exit_signal = request->exit_signal;
        process->holds_parent = request->flags & CLONE_VFORK;
        if (request->flags & CLONE_CLEAR_SIGHAND)
            signal_reset_handlers(process);
        thread_join(child, process, copy ? copy : parent->space);
    }
    space_release(copy);
    return process ? 0 : -ENOMEM;
}

static void finish(struct thread *child, struct thread *parent, const struct clone_request *request)
{
    uint64_t flags = request->flags;

    context_set_result(&child->context, 0);
    if (request->sp)
        context_set_sp(&child->context, request->sp);
    if (flags & CLONE_SETTLS)
        context_set_base(&child->context, BASE_FS, request->tls);
    if (flags & CLONE_CHILD_CLEARTID)
        child->clear_tid = request->child_tid;
    /* As on Linux, a bad address for these is no error. */
    if (flags & CLONE_PARENT_SETTID)
        guest_write(parent->space, request->parent_tid, &child->tid, sizeof(child->tid));
    if (flags & CLONE_CHILD_SETTID)
        guest_write(child->space, request->child_tid, &child->tid, sizeof(child->tid));
    child->signals.mask = parent->signals.mask;
    if ((flags & (CLONE_VM | CLONE_VFORK)) != CLONE_VM)
        child->signals.stack = parent->signals.stack;
    memcpy(child->name, parent->name, sizeof(child->name));
    sched_enqueue(child, NULL);
}

long task_clone(struct thread *thread, const struct clone_request *request)
{
    if (!has_room(thread, request->flags))
        return -EAGAIN;

    struct thread *child = thread_create(thread->guest);
    int error = child && thread_clone(thread, child) ? 0 : -ENOMEM;

    /* The lock was free meanwhile. */
    if (!error && !has_room(thread, request->flags))
        error = -EAGAIN;
    if (!error && (request->flags & CLONE_THREAD))
        thread_join(child, thread->process, thread->space);
    else if (!error)
        error = join_new_process(child, thread, request);
    if (error) {
        if (child)
            thread_destroy(child);
        return error;
    }
    finish(child, thread, request);
    return child->tid;
}
