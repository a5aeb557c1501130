#include "vmm/mm/guard.h"

#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <vfpu/copy.h>

#include "vcpu/x86.h"

static _Thread_local sigjmp_buf *volatile way_out;

static void on_bus_error(int number)
{
    if (way_out)
        siglongjmp(*way_out, 1);
    signal(number, SIG_DFL);
    raise(number);
}

void guard_install(void)
{
    /* The jump does not restore the mask, which would take a system call for each access. */
    const struct sigaction action = {.sa_handler = on_bus_error, .sa_flags = SA_NODEFER};
    sigset_t set;

    sigaction(SIGBUS, &action, NULL);
    sigemptyset(&set);
    sigaddset(&set, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

#define RETURN_GUARDED(access)                     \
    do {                                           \
        sigjmp_buf here;                           \
        if (sigsetjmp(here, 0)) {                  \
            way_out = NULL;                        \
            return false;                          \
        }                                          \
        way_out = &here;                           \
        atomic_signal_fence(memory_order_seq_cst); \
        (access);                                  \
        atomic_signal_fence(memory_order_seq_cst); \
        way_out = NULL;                            \
        return true;                               \
    } while (0)

bool guard_copy(uint64_t *copied, void *to, const void *from, uint64_t size)
{
    copied[vfpu_copy_choice(to, from, size)] += size;
    RETURN_GUARDED(vfpu_memcpy(to, from, size));
}

bool guard_copy_pages(uint64_t *copied, void *to, const void *from, uint64_t size)
{
    copied[vfpu_copy_pages_choice(size / PAGE)] += size;
    RETURN_GUARDED(vfpu_copy_pages(to, from, size / PAGE));
}

bool guard_compare_exchange(uint32_t *word, uint32_t *seen, uint32_t value)
{
    RETURN_GUARDED(*seen = __sync_val_compare_and_swap(word, *seen, value));
}
