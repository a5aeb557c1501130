/* The system calls for futexes. */
#include "vmm/task/futex.h"

#include <linux/futex.h>

#include "vmm/sys/waiting.h"

#define ROBUST_HEAD_SIZE 24

static int expect(struct thread *thread, guest_addr address, uint32_t expected)
{
    uint32_t word;

    return get_value(thread, address, &word) ? -EFAULT : word == expected ? 0 : -EAGAIN;
}

static long wait_on(struct thread *thread, struct futex_key key, guest_addr address,
                    uint32_t expected, uint32_t bits)
{
    struct call *call = &thread->call;
    int error = call->resumed ? 0 : expect(thread, address, expected);

    if (error || call->woken)
        return error;
    if (call->deadline != NEVER && now_ns() >= call->deadline)
        return -ETIMEDOUT;
    if (signal_pending(thread))
        return call->deadline == NEVER ? CALL_INTERRUPTED : -EINTR;
    /* Another thread took the signal that woke this one. Callers expect spurious wake-ups. */
    return call->resumed ? 0 : futex_wait(thread, key, address, bits);
}

static long refuse(struct thread *thread, int command)
{
    static const char *const names[] = {NAMED(FUTEX_WAKE_OP),         NAMED(FUTEX_LOCK_PI),
                                        NAMED(FUTEX_UNLOCK_PI),       NAMED(FUTEX_TRYLOCK_PI),
                                        NAMED(FUTEX_WAIT_REQUEUE_PI), NAMED(FUTEX_CMP_REQUEUE_PI)};

    return call_refuse(thread, -ENOSYS, (uint32_t)command, names, COUNT_OF(names));
}

/* The fourth argument is a time-out or, for a requeue, a second count. */
SYSCALL(futex, guest_addr address, int operation, int value, guest_addr time, guest_addr target,
        uint32_t third_value)
{
    int command = operation & FUTEX_CMD_MASK, error = 0;
    bool is_private = operation & FUTEX_PRIVATE_FLAG;
    bool has_bits = command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET;
    uint32_t bits = has_bits ? third_value : FUTEX_BITSET_MATCH_ANY;
    struct futex_key key = futex_key(thread, address, is_private);

    if (command == FUTEX_WAIT)
        error = call_set_timeout(thread, time, TIMESPEC_UNIT);
    if (command == FUTEX_WAIT_BITSET)
        error = call_set_deadline(
            thread, time, operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC);
    if (error || !bits || address % sizeof(uint32_t))
        return error ? error : -EINVAL;
    switch (command) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
        return wait_on(thread, key, address, (uint32_t)value, bits);
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
        return futex_wake(thread, key, bits, value > 0 ? value : 1);
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
        if (value < 0 || (int)time < 0 || target % sizeof(uint32_t))
            return -EINVAL;
        if (command == FUTEX_CMP_REQUEUE && (error = expect(thread, address, third_value)))
            return error;
        return futex_requeue(thread, key, value, futex_key(thread, target, is_private), target,
                             (int)time);
    default:
        return refuse(thread, command);
    }
}

SYSCALL(set_robust_list, guest_addr head, uint64_t size)
{
    if (size != ROBUST_HEAD_SIZE)
        return -EINVAL;
    thread->robust_list = head;
    return 0;
}

/* musl calls it to learn whether there are robust futexes. */
SYSCALL(get_robust_list, int tid, guest_addr head_to, guest_addr size_to)
{
    const uint64_t size = ROBUST_HEAD_SIZE;

    if (tid && tid != thread->tid)
        return -EPERM;
    return put_value(thread, size_to, &size) ? -EFAULT
                                             : put_value(thread, head_to, &thread->robust_list);
}

const struct syscall futex_calls[] = {
    CALL(futex), CALL(set_robust_list), CALL(get_robust_list), {0}};
