/*
 * The machine's lock, and cutting a run short. A vCPU's thread holds the lock except while its
 * guest runs, while it sleeps, and while it waits for FPU state from another vCPU, which may itself
 * be waiting for the lock.
 */
#ifndef VMM_LOCK_H
#define VMM_LOCK_H

#include <pthread.h>

#include "vcpu/vcpu.h"
#include "vmm/task/commons.h"

struct lock {
    pthread_mutex_t mutex;
    struct vcpu *vcpus; /* which a cut must reach */
    _Atomic enum cut cut;
    struct failure failure; /* for CUT_DEADLOCK and CUT_ERROR */
};

/* While it waits, it gives up FPU state that others ask for: the holder may depend on them. */
void machine_lock(const struct commons *commons);

static inline void machine_unlock(const struct commons *commons)
{
    pthread_mutex_unlock(&commons->lock->mutex);
}

static inline bool machine_is_cut(const struct commons *commons)
{
    return commons->lock->cut != CUT_NONE;
}

/* Cuts the run short. For any thread, and signal handlers. The first reason stands. */
void machine_cut(const struct commons *commons, enum cut reason);

/* The same for CUT_DEADLOCK or CUT_ERROR. Under the lock. */
void machine_fail(const struct commons *commons, enum cut reason, const struct failure *failure);

/* CUT_ERROR. The format may hold %m. */
#define machine_error(commons, ...)                           \
    do {                                                      \
        struct failure failure_;                              \
        failure_set(&failure_, FAILURE_MONITOR, __VA_ARGS__); \
        machine_fail((commons), CUT_ERROR, &failure_);        \
    } while (0)

#endif
