/*
 * Getting a vCPU's attention. A signal ends KVM_RUN or a sleep. One that comes just before either
 * would be lost, so it also leaves a mark in `immediate_exit`, which both look at.
 */
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "vcpu/kvm/cpuid_fault.h"
#include "vcpu/vcpu.h"

#ifndef sigev_notify_thread_id /* musl has this name, and older glibc does not */
#define sigev_notify_thread_id _sigev_un._tid
#endif

/* Ignored by default, so a late one is harmless, and not queued, so kicks cannot pile up. */
#define KICK_SIGNAL SIGURG

/* The kick repeats until a new deadline is set, to break a write that blocked just after it. */
#define DEADLINE_REPEAT (50 * MILLISECOND)

static _Thread_local struct vcpu *attached;

struct vcpu *vcpu_attached(void)
{
    return attached;
}

void vcpu_mark_kick(struct vcpu *vcpu)
{
    /* Release: the vCPU's thread then sees why it was kicked. */
    __atomic_store_n(&vcpu->run->immediate_exit, 1, __ATOMIC_RELEASE);
}

bool vcpu_take_kick(struct vcpu *vcpu)
{
    /* An exchange, so that a kick is either seen here with its cause, or stays marked. */
    return __atomic_exchange_n(&vcpu->run->immediate_exit, 0, __ATOMIC_ACQUIRE);
}

static void on_signal(int signal)
{
    (void)signal;
    if (attached)
        vcpu_mark_kick(attached);
}

void vcpu_kick(struct vcpu *vcpu)
{
    int saved = errno;
    pid_t thread = vcpu->thread;

    vcpu_mark_kick(vcpu);
    if (thread)
        syscall(SYS_tgkill, getpid(), thread, KICK_SIGNAL);
    errno = saved;
}

static void mask_signal(int how, sigset_t *before)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, KICK_SIGNAL);
    pthread_sigmask(how, &set, before);
}

bool vcpu_attach(struct vcpu *vcpu, struct failure *failure)
{
    /* No SA_RESTART: a kick must also end a write to a full pipe. */
    const struct sigaction action = {.sa_handler = on_signal};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = KICK_SIGNAL};

    event.sigev_notify_thread_id = gettid();
    if (sigaction(KICK_SIGNAL, &action, NULL) ||
        timer_create(CLOCK_MONOTONIC, &event, &vcpu->timer))
        return fail(failure, "cannot create a vCPU's timer: %m");
    mask_signal(SIG_UNBLOCK, NULL);
    if (vcpu->vm->host->faults_cpuid)
        cpuid_fault_begin();
    attached = vcpu;
    vcpu->deadline_ns = NEVER;
    vcpu->thread = gettid();
    return true;
}

void vcpu_detach(struct vcpu *vcpu)
{
    if (!vcpu->thread)
        return;
    times_end_exit(&vcpu->times);
    cpuid_fault_end();
    timer_delete(vcpu->timer);
    attached = NULL;
    vcpu->thread = 0;
}

void vcpu_set_deadline(struct vcpu *vcpu, uint64_t deadline_ns)
{
    struct itimerspec setting = {0};

    if (deadline_ns == vcpu->deadline_ns)
        return;
    if (deadline_ns != NEVER)
        setting = (struct itimerspec){.it_interval = to_timespec(DEADLINE_REPEAT),
                                      .it_value = to_timespec(max_u64(deadline_ns, 1))};
    timer_settime(vcpu->timer, TIMER_ABSTIME, &setting, NULL);
    vcpu->deadline_ns = deadline_ns;
}

void vcpu_idle(struct vcpu *vcpu, struct pollfd *fds, size_t count, uint64_t deadline_ns)
{
    sigset_t unblocked;

    times_end_exit(&vcpu->times);
    mask_signal(SIG_BLOCK, &unblocked);
    if (!vcpu_take_kick(vcpu)) {
        uint64_t now = now_ns();
        struct timespec left = to_timespec(deadline_ns > now ? deadline_ns - now : 0);

        ppoll(fds, count, deadline_ns == NEVER ? NULL : &left, &unblocked);
    }
    mask_signal(SIG_UNBLOCK, NULL);
    vcpu_take_kick(vcpu);
    vcpu_poll(vcpu);
}
