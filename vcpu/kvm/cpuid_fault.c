#include "vcpu/kvm/cpuid_fault.h"

#include <asm/prctl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local volatile sig_atomic_t is_on;
static struct sigaction earlier;

void cpuid_fault_end(void)
{
    if (is_on)
        syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
    is_on = false;
}

/* The instruction runs again on return. If it was no CPUID, it then faults with faulting off. */
static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (is_on && info->si_code == SI_KERNEL) {
        cpuid_fault_end();
        return;
    }
    sigaction(number, &earlier, NULL);
    if (info->si_code <= 0)
        raise(number);
}

static void install(void)
{
    const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};

    sigaction(SIGSEGV, &action, &earlier);
}

bool cpuid_fault_begin(void)
{
    static pthread_once_t installed = PTHREAD_ONCE_INIT;
    sigset_t set;

    pthread_once(&installed, install);
    sigemptyset(&set);
    sigaddset(&set, SIGSEGV);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    is_on = syscall(SYS_arch_prctl, ARCH_SET_CPUID, 0) == 0;
    return is_on;
}
