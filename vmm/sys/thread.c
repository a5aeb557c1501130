/* Starting and ending threads, and what is each one's own. */
#include <asm/prctl.h>
#include <linux/sched.h>
#include <sys/prctl.h>

#include "vmm/sys/syscall.h"
#include "vmm/task/guest.h"
#include "vmm/task/sched.h"

#define THREAD_FLAGS (CLONE_VM | CLONE_SIGHAND | CLONE_THREAD)
#define OPTIONAL_FLAGS                                                                        \
    (CLONE_FS | CLONE_FILES | CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_IO | \
     CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | CLONE_DETACHED | CSIGNAL)
#define USER_END    (UINT64_C(1) << 47)
#define STATUS_MASK 0xff

static void inherit(struct thread *child, const struct thread *parent)
{
    struct context *to = &child->context;
    const struct context *from = &parent->context;

    /* Linux copies all the FPU state, and programs count on the control words. */
    memcpy(to->area, from->area, vfpu_kvm_area_size(&parent->worker->vcpu.kvm));
    to->regs = from->regs;
    to->regs.rax = 0;
    to->ds = from->ds;
    to->es = from->es;
    to->fs = from->fs;
    to->gs = from->gs;
    child->signals.mask = parent->signals.mask;
    memcpy(child->name, parent->name, sizeof(child->name));
}

static long start_thread(struct thread *parent, const struct clone_args *args)
{
    struct guest *guest = parent->guest;

    if (((args->flags & CLONE_THREAD) && !(args->flags & CLONE_SIGHAND)) ||
        ((args->flags & CLONE_SIGHAND) && !(args->flags & CLONE_VM)))
        return -EINVAL;
    /* Anything else would be another process. */
    if ((args->flags & ~(uint64_t)OPTIONAL_FLAGS) != THREAD_FLAGS)
        return -ENOSYS;
    if ((args->flags & CLONE_SETTLS) && args->tls >= USER_END)
        return -EPERM;
    if (!thread_read_fpu(parent) || guest->dying || guest->machine->live_threads >= THREADS_MAX)
        return -EAGAIN;

    struct thread *child = thread_create(guest);

    if (!child)
        return -EAGAIN;
    inherit(child, parent);
    if (args->stack)
        child->context.regs.rsp = args->stack + args->stack_size;
    if (args->flags & CLONE_SETTLS)
        child->context.fs.base = args->tls;
    if (args->flags & CLONE_CHILD_CLEARTID)
        child->clear_tid = args->child_tid;
    /* As on Linux, a bad address for these is no error. */
    if (args->flags & CLONE_PARENT_SETTID)
        put_value(parent, args->parent_tid, &child->tid);
    if (args->flags & CLONE_CHILD_SETTID)
        put_value(parent, args->child_tid, &child->tid);
    sched_enqueue(child, NULL);
    return child->tid;
}

static long sys_clone(struct thread *thread, const uint64_t *arg)
{
    return start_thread(thread, &(struct clone_args){.flags = (uint32_t)arg[0],
                                                     .stack = arg[1],
                                                     .parent_tid = arg[2],
                                                     .child_tid = arg[3],
                                                     .tls = arg[4]});
}

static long sys_clone3(struct thread *thread, const uint64_t *arg)
{
    struct clone_args args = {0};

    if (arg[1] < CLONE_ARGS_SIZE_VER0 || arg[1] > PAGE)
        return arg[1] > PAGE ? -E2BIG : -EINVAL;
    if (guest_read(&thread->guest->memory, &args, arg[0], min_u64(arg[1], sizeof(args))))
        return -EFAULT;
    return !args.stack != !args.stack_size || args.set_tid ? -EINVAL : start_thread(thread, &args);
}

static long sys_exit(struct thread *thread, const uint64_t *arg)
{
    thread->exiting = true;
    thread->guest->exit_code = (int)arg[0] & STATUS_MASK;
    return CALL_NO_RESULT;
}

static long sys_exit_group(struct thread *thread, const uint64_t *arg)
{
    guest_exit(thread->guest, (int)arg[0] & STATUS_MASK);
    return CALL_NO_RESULT;
}

static long sys_sched_yield(struct thread *thread, const uint64_t *arg)
{
    (void)arg;
    thread->yielded = true;
    return 0;
}

static long sys_gettid(struct thread *thread, const uint64_t *arg)
{
    (void)arg;
    return thread->tid;
}

static long sys_set_tid_address(struct thread *thread, const uint64_t *arg)
{
    thread->clear_tid = arg[0];
    return thread->tid;
}

static long sys_arch_prctl(struct thread *thread, const uint64_t *arg)
{
    int code = (int)arg[0];
    struct kvm_segment *segment =
        code == ARCH_SET_FS || code == ARCH_GET_FS ? &thread->context.fs : &thread->context.gs;

    if (code == ARCH_GET_FS || code == ARCH_GET_GS)
        return put_value(thread, arg[1], &segment->base);
    if (code != ARCH_SET_FS && code != ARCH_SET_GS)
        return -EINVAL;
    if (arg[1] >= USER_END)
        return -EPERM;
    *segment = (struct kvm_segment){.base = arg[1], .unusable = 1};
    return 0;
}

static long sys_prctl(struct thread *thread, const uint64_t *arg)
{
    char name[sizeof(thread->name)] = {0};

    if ((int)arg[0] == PR_GET_NAME)
        return put_value(thread, arg[1], &thread->name);
    if ((int)arg[0] != PR_SET_NAME)
        return -EINVAL;
    if (guest_read_string(&thread->guest->memory, name, arg[1], sizeof(name) - 1) == -EFAULT)
        return -EFAULT;
    strncpy(thread->name, name, sizeof(thread->name));
    return 0;
}

static long sys_sched_getaffinity(struct thread *thread, const uint64_t *arg)
{
    uint64_t set = UINT64_MAX >> (VCPUS_MAX - thread->guest->machine->config.vcpus);

    if (!(uint32_t)arg[1] || arg[1] % sizeof(set))
        return -EINVAL;
    if ((int)arg[0] && !thread_find(thread->guest, (int)arg[0]))
        return -ESRCH;
    return put_value(thread, arg[2], &set) ? -EFAULT : (long)sizeof(set);
}

/* Accepted, and not followed: where threads run is what --affinity measures. */
static long sys_sched_setaffinity(struct thread *thread, const uint64_t *arg)
{
    uint8_t first;

    return get_value(thread, arg[2], &first);
}

static long sys_getcpu(struct thread *thread, const uint64_t *arg)
{
    const uint32_t node = 0;

    if (arg[0] && put_value(thread, arg[0], &thread->worker->vcpu.index))
        return -EFAULT;
    return arg[1] ? put_value(thread, arg[1], &node) : 0;
}

const struct syscall thread_calls[] = {
    {SYS_clone, sys_clone},
    {SYS_clone3, sys_clone3},
    {SYS_exit, sys_exit},
    {SYS_exit_group, sys_exit_group},
    {SYS_sched_yield, sys_sched_yield},
    {SYS_gettid, sys_gettid},
    {SYS_set_tid_address, sys_set_tid_address},
    {SYS_arch_prctl, sys_arch_prctl},
    {SYS_prctl, sys_prctl},
    {SYS_sched_getaffinity, sys_sched_getaffinity},
    {SYS_sched_setaffinity, sys_sched_setaffinity},
    {SYS_getcpu, sys_getcpu},
    {0},
};
