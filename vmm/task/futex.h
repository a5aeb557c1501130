/* Futexes. The machine's lock orders a waiter's look at the word against any wake-up. */
#ifndef VMM_FUTEX_H
#define VMM_FUTEX_H

#include "vmm/task/thread.h"

#define FUTEX_BUCKETS 4096

/* It starts from zeros. */
struct futexes {
    struct thread_list buckets[FUTEX_BUCKETS];
};

/* A word in shared memory is the same futex in every process, unless it is called private. */
struct futex_key futex_key(const struct thread *thread, guest_addr address, bool is_private);

/* As call_wait(). */
long futex_wait(struct thread *thread, struct futex_key key, guest_addr address, uint32_t bits);

/* Both return a count of waiters. The second wakes some, in order, and moves others to `target`. */
long futex_wake(const struct thread *caller, struct futex_key key, uint32_t bits, long wakes);
long futex_requeue(const struct thread *caller, struct futex_key key, long wakes,
                   struct futex_key target, guest_addr target_address, long moves);

/* As a thread leaves its space: releases its robust futexes, and wakes whoever joins it. */
void futex_thread_exit(struct thread *thread);

#endif
