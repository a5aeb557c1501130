/* Starting and ending threads and processes, and a process's ids. */
#include <linux/sched.h>
#include <stdlib.h>
#include <string.h>

#include "vmm/load/exec.h"
#include "vmm/signal/deliver.h"
#include "vmm/sys/syscall.h"
#include "vmm/task/clone.h"

#define ANY_FLAGS                                                                                \
    (CLONE_VM | CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_IO | CLONE_UNTRACED | \
     CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | CLONE_DETACHED)
#define THREAD_FLAGS  (ANY_FLAGS | CLONE_THREAD | CLONE_SIGHAND | CLONE_FS | CLONE_FILES)
#define PROCESS_FLAGS (ANY_FLAGS | CLONE_VFORK | CLONE_CLEAR_SIGHAND)

#define STRING_MAX (128 * KIB) /* one argument or variable, as on Linux */

#define EXIT_STATUS(code) (((code)&0xff) << 8)

static long refuse_flags(struct thread *thread, uint64_t flags)
{
#define FLAG(name)  \
    {               \
        name, #name \
    }
    static const struct {
        uint64_t bit;
        const char *name;
    } names[] = {FLAG(CLONE_NEWUSER), FLAG(CLONE_NEWNS),  FLAG(CLONE_NEWPID),    FLAG(CLONE_NEWNET),
                 FLAG(CLONE_NEWUTS),  FLAG(CLONE_NEWIPC), FLAG(CLONE_NEWCGROUP), FLAG(CLONE_PIDFD),
                 FLAG(CLONE_PARENT),  FLAG(CLONE_PTRACE), FLAG(CLONE_SIGHAND),   FLAG(CLONE_FILES),
                 FLAG(CLONE_FS),      FLAG(CLONE_VFORK)};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (flags & names[i].bit)
            return call_unsupported(thread, -EINVAL, "%s", names[i].name);
    return call_unsupported(thread, -EINVAL, "%#llx", (unsigned long long)flags);
}

/* After vfork the child runs on the parent's stack, so no handler may run there meanwhile. */
static long wait_for_child(struct thread *thread)
{
    const struct process *child = process_find(thread->guest, (int)thread->call.done);

    signal_die_if_due(thread);
    if (child && child->holds_parent && !thread->exiting)
        return call_wait(thread, WAIT_CHILD, 0, &thread->process->child_waiters);
    return (long)thread->call.done;
}

static long start(struct thread *thread, const struct clone_request *request)
{
    uint64_t flags = request->flags;
    uint64_t others = flags & ~(uint64_t)(flags & CLONE_THREAD ? THREAD_FLAGS : PROCESS_FLAGS);

    if (thread->call.resumed)
        return wait_for_child(thread);
    if (((flags & CLONE_THREAD) && !(flags & CLONE_SIGHAND)) ||
        ((flags & CLONE_SIGHAND) && !(flags & CLONE_VM)) ||
        (unsigned)request->exit_signal > SIGNALS)
        return -EINVAL;
    if (others)
        return refuse_flags(thread, others);
    if ((flags & CLONE_SETTLS) && request->tls >= USER_END)
        return -EPERM;

    long id = task_clone(thread, request);

    thread->call.done = (uint64_t)id;
    return id > 0 && (flags & CLONE_VFORK) ? wait_for_child(thread) : id;
}

SYSCALL(clone, uint32_t flags, guest_addr sp, guest_addr parent_tid, guest_addr child_tid,
        guest_addr tls)
{
    return start(thread, &(struct clone_request){flags & ~(uint32_t)CSIGNAL, (int)(flags & CSIGNAL),
                                                 sp, tls, parent_tid, child_tid});
}

SYSCALL(clone3, guest_addr from, uint64_t size)
{
    struct clone_args args = {0};

    if (thread->call.resumed)
        return wait_for_child(thread);
    if (size < CLONE_ARGS_SIZE_VER0 || size > PAGE)
        return size > PAGE ? -E2BIG : -EINVAL;
    if (guest_read(thread->space, &args, from, min_u64(size, sizeof(args))))
        return -EFAULT;
    if (!args.stack != !args.stack_size || args.set_tid || args.exit_signal > SIGNALS)
        return -EINVAL;
    return start(thread, &(struct clone_request){args.flags, (int)args.exit_signal,
                                                 args.stack + args.stack_size, args.tls,
                                                 args.parent_tid, args.child_tid});
}

SYSCALL0(fork)
{
    return sys_clone(thread, SIGCHLD, 0, 0, 0, 0);
}

SYSCALL0(vfork)
{
    return sys_clone(thread, CLONE_VM | CLONE_VFORK | SIGCHLD, 0, 0, 0, 0);
}

/* Both of execve()'s lists: their strings from the front, and their pointers from the back. */
struct lists {
    char *next_string;
    char **last_pointer;
};

/* Takes a NULL for an empty list, as Linux does. */
static int read_list(struct thread *thread, guest_addr from, struct lists *lists, char ***list)
{
    guest_addr at = from;
    size_t count = 0;

    for (; at; count += at != 0) {
        if (count * sizeof(at) > ARGUMENTS_MAX)
            return -E2BIG;
        if (get_value(thread, from + count * sizeof(at), &at))
            return -EFAULT;
    }
    if ((count + 1) * sizeof(char *) > (size_t)((char *)lists->last_pointer - lists->next_string))
        return -E2BIG;
    *list = lists->last_pointer -= count + 1;
    for (size_t i = 0; i < count; i++) {
        uint64_t room = min_u64((uint64_t)((char *)*list - lists->next_string), STRING_MAX);
        int error = get_value(thread, from + i * sizeof(at), &at);

        if (error || (error = guest_read_string(thread->space, lists->next_string, at, room)))
            return error == -ENAMETOOLONG ? -E2BIG : error;
        (*list)[i] = lists->next_string;
        lists->next_string += strlen(lists->next_string) + 1;
    }
    (*list)[count] = NULL;
    return 0;
}

SYSCALL(execve, guest_addr path_from, guest_addr argv_from, guest_addr env_from)
{
    char path[PATH_MAX], empty[] = "", *nameless[] = {empty, NULL}, **argv = NULL, **env = NULL;
    char **room = malloc(ARGUMENTS_MAX);
    int error = room ? guest_read_string(thread->space, path, path_from, sizeof(path)) : -ENOMEM;

    if (!error) {
        struct lists lists = {(char *)room, room + ARGUMENTS_MAX / sizeof(*room)};

        if (!(error = read_list(thread, argv_from, &lists, &argv)) &&
            !(error = read_list(thread, env_from, &lists, &env)))
            error = exec_program(thread, path, argv[0] ? argv : nameless, env);
    }
    free(room);
    return error ? error : CALL_NO_RESULT;
}

SYSCALL(exit, int code)
{
    thread->exiting = true;
    thread->process->status = EXIT_STATUS(code);
    return CALL_NO_RESULT;
}

SYSCALL(exit_group, int code)
{
    process_exit(thread->process, EXIT_STATUS(code));
    return CALL_NO_RESULT;
}

SYSCALL0(getpid)
{
    return thread->process->pid;
}

SYSCALL0(getppid)
{
    return thread->process->parent ? thread->process->parent->pid : INIT_PID;
}

static struct process *named(const struct thread *thread, int pid)
{
    return pid ? process_find(thread->guest, pid) : thread->process;
}

SYSCALL(getpgid, int pid)
{
    return named(thread, pid) ? named(thread, pid)->group : -ESRCH;
}

SYSCALL0(getpgrp)
{
    return thread->process->group;
}

SYSCALL(getsid, int pid)
{
    return named(thread, pid) ? named(thread, pid)->session : -ESRCH;
}

static const struct process *member_of(const struct guest *guest, int group)
{
    const struct process *process;

    TAILQ_FOREACH (process, &guest->life.processes, link)
        if (process->group == group)
            break;
    return process;
}

SYSCALL(setpgid, int pid, int group)
{
    struct process *caller = thread->process, *process = named(thread, pid);

    if (group < 0)
        return -EINVAL;
    if (!process || (process != caller && process->parent != caller))
        return -ESRCH;
    group = group ? group : process->pid;

    const struct process *member =
        group == process->pid ? process : member_of(thread->guest, group);

    if (process->session != caller->session)
        return -EPERM;
    if (process != caller && process->has_execed)
        return -EACCES;
    if (process->session == process->pid || !member || member->session != caller->session)
        return -EPERM;
    process->group = group;
    return 0;
}

SYSCALL0(setsid)
{
    struct process *process = thread->process;

    if (member_of(thread->guest, process->pid))
        return -EPERM;
    return process->session = process->group = process->pid;
}

const struct syscall process_calls[] = {
    CALL(clone),   CALL(clone3),     CALL(fork),    CALL(vfork),   CALL(execve),
    CALL(exit),    CALL(exit_group), CALL(getpid),  CALL(getppid), CALL(getpgid),
    CALL(getpgrp), CALL(getsid),     CALL(setpgid), CALL(setsid),  {0},
};
