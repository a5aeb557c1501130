#include "vmm/task/lock.h"

#define LOCK_PATIENCE (10 * MILLISECOND)

void machine_lock(const struct commons *commons)
{
    pthread_mutex_t *mutex = &commons->lock->mutex;

    if (pthread_mutex_trylock(mutex) == 0)
        return;
    for (;;) {
        struct timespec deadline = to_timespec(clock_ns(CLOCK_REALTIME) + LOCK_PATIENCE);

        if (pthread_mutex_timedlock(mutex, &deadline) == 0)
            return;
        if (vcpu_attached())
            vcpu_poll(vcpu_attached());
    }
}

void machine_cut(const struct commons *commons, enum cut reason)
{
    enum cut none = CUT_NONE;

    atomic_compare_exchange_strong(&commons->lock->cut, &none, reason);
    for (unsigned i = 0; i < commons->config->vcpus; i++)
        vcpu_kick(&commons->lock->vcpus[i]);
}

void machine_fail(const struct commons *commons, enum cut reason, const struct failure *failure)
{
    if (!machine_is_cut(commons))
        commons->lock->failure = *failure;
    machine_cut(commons, reason);
}
