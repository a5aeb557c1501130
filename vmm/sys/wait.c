/* Waiting for a child. */
#include <sys/wait.h>

#include "vmm/sys/time.h"
#include "vmm/task/exit.h"

#define LINUX_OPTIONS (__WNOTHREAD | __WCLONE | __WALL)

struct finding {
    siginfo_t info; /* all zeros if no child has news */
    int status;
    uint64_t cpu_ns;
};

static bool is_wanted(const struct process *child, idtype_t type, int id, unsigned options)
{
    if ((type == P_PID && child->pid != id) || (type == P_PGID && child->group != id))
        return false;
    return (options & __WALL) || (child->exit_signal != SIGCHLD) == ((options & __WCLONE) != 0);
}

static bool take_news(struct process *child, unsigned options, struct finding *finding)
{
    int status = child->ended ? child->status : child->news;
    unsigned kind = child->ended           ? WEXITED
                    : WIFCONTINUED(status) ? WCONTINUED
                    : WIFSTOPPED(status)   ? WSTOPPED
                                           : 0;

    if (!(options & kind))
        return false;
    *finding = (struct finding){signal_child_info(child, status), status,
                                child->cpu_ns + child->children_cpu_ns};
    if (options & WNOWAIT)
        return true;
    child->news = 0;
    if (child->ended)
        process_reap(child);
    return true;
}

static long find(struct thread *thread, idtype_t type, int id, unsigned options,
                 struct finding *finding)
{
    struct process *parent = thread->process, *child;
    bool may_come = false;

    *finding = (struct finding){0};
    if (type == P_PGID && !id)
        id = parent->group;
    TAILQ_FOREACH (child, &thread->guest->life.processes, link) {
        if (child->parent != parent || !is_wanted(child, type, id, options))
            continue;
        if (take_news(child, options, finding))
            return 0;
        may_come |= !child->ended;
    }
    if (!may_come)
        return -ECHILD;
    return options & WNOHANG ? 0
                             : call_wait_restartable(thread, WAIT_CHILD, 0, &parent->child_waiters);
}

SYSCALL(wait4, int pid, guest_addr status_to, unsigned options, guest_addr usage_to)
{
    struct finding finding;

    if (options & ~(WNOHANG | WUNTRACED | WCONTINUED | LINUX_OPTIONS))
        return -EINVAL;
    if (pid == INT_MIN)
        return -ESRCH;

    long error = find(thread,
                      pid > 0     ? P_PID
                      : pid == -1 ? P_ALL
                                  : P_PGID,
                      pid < 0 ? -pid : pid, options | WEXITED, &finding);

    if (error || !finding.info.si_pid)
        return error;
    if ((status_to && put_value(thread, status_to, &finding.status)) ||
        (usage_to && put_usage(thread, usage_to, finding.cpu_ns)))
        return -EFAULT;
    return finding.info.si_pid;
}

SYSCALL(waitid, unsigned type, int id, guest_addr info_to, unsigned options, guest_addr usage_to)
{
    struct finding finding;

    if ((options & ~(WNOHANG | WNOWAIT | WEXITED | WSTOPPED | WCONTINUED | LINUX_OPTIONS)) ||
        !(options & (WEXITED | WSTOPPED | WCONTINUED)) || type > P_PGID ||
        (type != P_ALL && id < (type == P_PID)))
        return -EINVAL;

    long error = find(thread, (idtype_t)type, id, options, &finding);

    if (error)
        return error;
    if (usage_to && finding.info.si_pid && put_usage(thread, usage_to, finding.cpu_ns))
        return -EFAULT;
    return info_to ? put_value(thread, info_to, &finding.info) : 0;
}

const struct syscall wait_calls[] = {CALL(wait4), CALL(waitid), {0}};
