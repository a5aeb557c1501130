#include "vmm/sys/waiting.h"

/* A timespec or a timeval. */
struct time_pair {
    int64_t seconds, fraction;
};

int get_time(struct thread *thread, guest_addr from, uint64_t unit, uint64_t *ns)
{
    struct time_pair pair;

    if (get_value(thread, from, &pair))
        return -EFAULT;
    if (pair.seconds < 0 || (uint64_t)pair.fraction >= SECOND / unit)
        return -EINVAL;
    *ns = (uint64_t)pair.seconds >= INT64_MAX / SECOND
              ? NEVER
              : (uint64_t)pair.seconds * SECOND + (uint64_t)pair.fraction * unit;
    return 0;
}

int put_time(struct thread *thread, guest_addr to, uint64_t unit, uint64_t ns)
{
    const struct time_pair pair = {(int64_t)(ns / SECOND), (int64_t)(ns % SECOND / unit)};

    return put_value(thread, to, &pair);
}

/* The guest's clock may be a little ahead of the monitor's, and must not see a wait end early. */
static uint64_t deadline_after(const struct thread *thread, uint64_t ns)
{
    return time_add(max_u64(guest_time(thread, CLOCK_MONOTONIC), now_ns()), ns);
}

int call_set_timeout(struct thread *thread, guest_addr from, uint64_t unit)
{
    uint64_t ns;

    if (thread->call.resumed || !from)
        return 0;

    int error = get_time(thread, from, unit, &ns);

    if (!error)
        thread->call.deadline = deadline_after(thread, ns);
    return error;
}

int call_set_deadline(struct thread *thread, guest_addr from, clockid_t clock)
{
    uint64_t ns;

    if (thread->call.resumed || !from)
        return 0;

    int error = get_time(thread, from, TIMESPEC_UNIT, &ns);

    if (error)
        return error;

    /* Read in this order, the deadline errs on the late side. */
    uint64_t left = ns == NEVER ? NEVER : ns - min_u64(ns, guest_time(thread, clock));

    thread->call.deadline = deadline_after(thread, left);
    return 0;
}

int call_set_mask(struct thread *thread, guest_addr from, uint64_t size)
{
    signal_set mask;

    if (thread->call.resumed || !from)
        return 0;
    if (size != sizeof(mask))
        return -EINVAL;
    if (get_value(thread, from, &mask))
        return -EFAULT;
    thread->signals.saved_mask = thread->signals.mask;
    thread->signals.has_saved_mask = true;
    signal_set_mask(thread, mask);
    return 0;
}
