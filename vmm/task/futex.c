#include "vmm/task/futex.h"

#include <errno.h>
#include <linux/futex.h>

#include "vmm/mm/access.h"

struct futex_key futex_key(const struct thread *thread, guest_addr address, bool is_private)
{
    const struct region *region = is_private ? NULL : regions_at(&thread->space->regions, address);

    if (!region || !(region->flags & REGION_SHARED))
        return (struct futex_key){UINT64_MAX, (uintptr_t)thread->space, address};
    return (struct futex_key){region->source->stat.st_dev, region->source->stat.st_ino,
                              region->offset + (address - region->start)};
}

static bool is_same(struct futex_key a, struct futex_key b)
{
    return a.offset == b.offset && a.object == b.object && a.device == b.device;
}

static struct thread_list *bucket_of(const struct thread *thread, struct futex_key key)
{
    uint64_t hash = (key.offset + (key.object << 16)) * UINT64_C(0x9e3779b97f4a7c15);
    struct thread_list *bucket = &thread->commons->futexes->buckets[(hash >> 40) % FUTEX_BUCKETS];

    if (TAILQ_EMPTY(bucket))
        TAILQ_INIT(bucket);
    return bucket;
}

long futex_wait(struct thread *thread, struct futex_key key, guest_addr address, uint32_t bits)
{
    thread->call.futex = key;
    thread->call.bits = bits;
    return call_wait(thread, WAIT_FUTEX, address, bucket_of(thread, key));
}

long futex_wake(const struct thread *caller, struct futex_key key, uint32_t bits, long wakes)
{
    long count = 0;

    for (struct thread *thread = TAILQ_FIRST(bucket_of(caller, key)), *next;
         thread && count < wakes; thread = next) {
        next = TAILQ_NEXT(thread, sched.link);
        if (is_same(thread->call.futex, key) && (thread->call.bits & bits)) {
            thread->call.woken = true;
            sched_wake(thread);
            count++;
        }
    }
    return count;
}

long futex_requeue(const struct thread *caller, struct futex_key key, long wakes,
                   struct futex_key target, guest_addr target_address, long moves)
{
    long woken = futex_wake(caller, key, FUTEX_BITSET_MATCH_ANY, wakes), moved = 0;

    for (struct thread *thread = TAILQ_FIRST(bucket_of(caller, key)), *next;
         thread && moved < moves; thread = next) {
        next = TAILQ_NEXT(thread, sched.link);
        if (!is_same(thread->call.futex, key))
            continue;
        moved++;
        if (is_same(key, target))
            continue;
        thread->call.futex = target;
        thread->call.key = target_address;
        sched_move(thread, bucket_of(caller, target));
    }
    return woken + moved;
}

static void wake_one(const struct thread *thread, guest_addr address)
{
    futex_wake(thread, futex_key(thread, address, false), FUTEX_BITSET_MATCH_ANY, 1);
}

static void mark_owner_dead(const struct thread *thread, guest_addr address)
{
    uint32_t word;

    if (address % sizeof(word) || guest_read(thread->space, &word, address, sizeof(word)))
        return;
    while ((word & FUTEX_TID_MASK) == (uint32_t)thread->tid &&
           guest_compare_exchange(thread->space, address, &word,
                                  (word & FUTEX_WAITERS) | FUTEX_OWNER_DIED) == -EAGAIN)
        continue;
    wake_one(thread, address);
}

static void release_robust_list(const struct thread *thread)
{
    /* The low bit of a link marks a priority-inheriting futex. */
    const guest_addr link_mask = ~(guest_addr)1;
    struct {
        guest_addr first;
        uint64_t offset;
        guest_addr pending;
    } head;

    if (!thread->robust_list || guest_read(thread->space, &head, thread->robust_list, sizeof(head)))
        return;

    guest_addr entry = head.first & link_mask, next;

    for (int i = 0; i < ROBUST_LIST_LIMIT && entry != thread->robust_list &&
                    guest_read(thread->space, &next, entry, sizeof(next)) == 0;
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
    if (thread->clear_tid && thread->space->holds > 1 &&
        guest_write(thread->space, thread->clear_tid, &zero, sizeof(zero)) == 0)
        wake_one(thread, thread->clear_tid);
    thread->robust_list = thread->clear_tid = 0;
}
