/* Futexes. The machine's lock orders a waiter's look at the word against any wake-up. */
#include <linux/futex.h>

#include "vmm/sys/syscall.h"
#include "vmm/task/sched.h"

#define ROBUST_HEAD_SIZE 24

static struct thread_list *bucket_of(struct guest *guest, guest_addr address)
{
    uint64_t hash = (address + guest->index) * UINT64_C(0x9e3779b97f4a7c15);
    struct thread_list *bucket = &guest->machine->futexes[(hash >> 40) % FUTEX_BUCKETS];

    if (TAILQ_EMPTY(bucket))
        TAILQ_INIT(bucket);
    return bucket;
}

/* Wakes up to `wakes` of the waiters, in order, and moves up to `moves` more to `target`. */
static long wake(struct guest *guest, guest_addr address, uint32_t bits, long wakes, long moves,
                 guest_addr target)
{
    struct thread_list *bucket = bucket_of(guest, address);
    long count = 0;

    for (struct thread *thread = TAILQ_FIRST(bucket), *next; thread && count < wakes + moves;
         thread = next) {
        next = TAILQ_NEXT(thread, link);
        if (thread->guest != guest || thread->call.key != address || !(thread->call.bits & bits))
            continue;
        if (count++ < wakes) {
            thread->call.woken = true;
            sched_wake(thread);
        } else if (target != address) {
            TAILQ_REMOVE(bucket, thread, link);
            thread->call.key = target;
            thread->waiting_in = bucket_of(guest, target);
            TAILQ_INSERT_TAIL(thread->waiting_in, thread, link);
        }
    }
    return count;
}

static int expect(struct thread *thread, guest_addr address, uint32_t expected)
{
    uint32_t word;

    return get_value(thread, address, &word) ? -EFAULT : word == expected ? 0 : -EAGAIN;
}

static long wait_on(struct thread *thread, guest_addr address, uint32_t expected, uint32_t bits)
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
    if (call->resumed)
        return 0;
    call->bits = bits;
    return call_wait(thread, WAIT_FUTEX, address, bucket_of(thread->guest, address));
}

static long requeue(struct thread *thread, const uint64_t *arg, bool compares)
{
    if ((int)arg[2] < 0 || (int)arg[3] < 0 || arg[4] % sizeof(uint32_t))
        return -EINVAL;

    int error = compares ? expect(thread, arg[0], (uint32_t)arg[5]) : 0;

    return error ? error
                 : wake(thread->guest, arg[0], FUTEX_BITSET_MATCH_ANY, (int)arg[2], (int)arg[3],
                        arg[4]);
}

static long sys_futex(struct thread *thread, const uint64_t *arg)
{
    int operation = (int)arg[1] & FUTEX_CMD_MASK;
    bool has_bits = operation == FUTEX_WAIT_BITSET || operation == FUTEX_WAKE_BITSET;
    uint32_t bits = has_bits ? (uint32_t)arg[5] : FUTEX_BITSET_MATCH_ANY;
    int error = 0;

    if (operation == FUTEX_WAIT)
        error = call_set_timeout(thread, arg[3], TIMESPEC_UNIT);
    if (operation == FUTEX_WAIT_BITSET)
        error = call_set_deadline(thread, arg[3],
                                  arg[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC);
    if (error || !bits || arg[0] % sizeof(uint32_t))
        return error ? error : -EINVAL;
    switch (operation) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
        return wait_on(thread, arg[0], (uint32_t)arg[2], bits);
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
        return wake(thread->guest, arg[0], bits, (int)arg[2] > 0 ? (int)arg[2] : 1, 0, 0);
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
        return requeue(thread, arg, operation == FUTEX_CMP_REQUEUE);
    default:
        return -ENOSYS;
    }
}

static long sys_set_robust_list(struct thread *thread, const uint64_t *arg)
{
    if (arg[1] != ROBUST_HEAD_SIZE)
        return -EINVAL;
    thread->robust_list = arg[0];
    return 0;
}

/* musl calls it to learn whether there are robust futexes. */
static long sys_get_robust_list(struct thread *thread, const uint64_t *arg)
{
    const uint64_t size = ROBUST_HEAD_SIZE;

    if ((int)arg[0] && (int)arg[0] != thread->tid)
        return -EPERM;
    return put_value(thread, arg[2], &size) ? -EFAULT
                                            : put_value(thread, arg[1], &thread->robust_list);
}

static void mark_owner_dead(struct thread *thread, guest_addr address)
{
    uint32_t word;

    if (address % sizeof(word) || get_value(thread, address, &word))
        return;
    while ((word & FUTEX_TID_MASK) == (uint32_t)thread->tid &&
           guest_compare_exchange(&thread->guest->memory, address, &word,
                                  (word & FUTEX_WAITERS) | FUTEX_OWNER_DIED) == -EAGAIN)
        continue;
    wake(thread->guest, address, FUTEX_BITSET_MATCH_ANY, 1, 0, 0);
}

static void release_robust_list(struct thread *thread)
{
    /* The low bit of a link marks a priority-inheriting futex. */
    const guest_addr link_mask = ~(guest_addr)1;
    struct {
        guest_addr first;
        uint64_t offset;
        guest_addr pending;
    } head;

    if (!thread->robust_list || get_value(thread, thread->robust_list, &head))
        return;

    guest_addr entry = head.first & link_mask, next;

    for (int i = 0;
         i < ROBUST_LIST_LIMIT && entry != thread->robust_list && !get_value(thread, entry, &next);
         i++) {
        mark_owner_dead(thread, entry + head.offset);
        entry = next & link_mask;
    }
    if (head.pending)
        mark_owner_dead(thread, (head.pending & link_mask) + head.offset);
}

void futex_thread_exit(struct thread *thread)
{
    const uint32_t zero = 0;

    release_robust_list(thread);
    if (thread->clear_tid && put_value(thread, thread->clear_tid, &zero) == 0)
        wake(thread->guest, thread->clear_tid, FUTEX_BITSET_MATCH_ANY, 1, 0, 0);
}

const struct syscall futex_calls[] = {
    {SYS_futex, sys_futex},
    {SYS_set_robust_list, sys_set_robust_list},
    {SYS_get_robust_list, sys_get_robust_list},
    {0},
};
