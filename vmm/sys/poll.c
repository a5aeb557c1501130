/* poll and select. */
#include "vmm/sys/waiting.h"

#define SET_WORDS (DESCRIPTORS_MAX / 64)

/* The events that have happened, of those asked for and those that are always told. */
static int events_of(struct thread *thread, int fd, int asked)
{
    const struct file *file = file_get(thread->process, fd);
    int events = file ? file->ops->poll(thread, file) : POLLNVAL;

    events |= (events & POLLIN ? POLLRDNORM : 0) | (events & POLLOUT ? POLLWRNORM : 0);
    return events & (asked | POLLERR | POLLHUP | POLLNVAL);
}

/* 0 if it is time to answer. */
static long wait_for_events(struct thread *thread, long ready)
{
    if (ready || now_ns() >= thread->call.deadline)
        return 0;
    return signal_pending(thread)
               ? -EINTR
               : call_wait(thread, WAIT_IO, 0, &thread->guest->life.view.pollers);
}

static long poll_list(struct thread *thread, guest_addr at, uint32_t count)
{
    struct pollfd list[DESCRIPTORS_MAX];
    long ready = 0;

    if (count > DESCRIPTORS_MAX)
        return -EINVAL;
    if (guest_read(thread->space, list, at, count * sizeof(*list)))
        return -EFAULT;
    for (uint32_t i = 0; i < count; i++) {
        list[i].revents =
            (short)(list[i].fd < 0 ? 0 : events_of(thread, list[i].fd, list[i].events));
        ready += list[i].revents != 0;
    }

    long result = wait_for_events(thread, ready);

    if (result)
        return result;
    return guest_write(thread->space, at, list, count * sizeof(*list)) ? -EFAULT : ready;
}

SYSCALL(poll, guest_addr list, uint32_t count, int ms)
{
    if (!thread->call.resumed && ms >= 0)
        thread->call.deadline = now_ns() + (uint32_t)ms * MILLISECOND;
    return poll_list(thread, list, count);
}

/* Linux writes back the time that is left, and does not mind if it cannot. */
static long tell_time_left(struct thread *thread, long result, guest_addr to, uint64_t unit)
{
    if (result != CALL_BLOCKED && to)
        put_time(thread, to, unit, time_left(thread->call.deadline));
    return result;
}

SYSCALL(ppoll, guest_addr list, uint32_t count, guest_addr timeout, guest_addr mask,
        uint64_t mask_size)
{
    int error = call_set_timeout(thread, timeout, TIMESPEC_UNIT);

    if (error || (error = call_set_mask(thread, mask, mask_size)))
        return error;
    return tell_time_left(thread, poll_list(thread, list, count), timeout, TIMESPEC_UNIT);
}

static long select_sets(struct thread *thread, int limit, const guest_addr at[3])
{
    static const int wanted[] = {POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI};
    uint64_t sets[COUNT_OF(wanted)][SET_WORDS] = {0};
    int count = (int)min_u64((uint32_t)limit, DESCRIPTORS_MAX);
    uint64_t size = round_up((uint64_t)count, 64) / 8;
    long ready = 0;

    if (limit < 0)
        return -EINVAL;
    for (size_t set = 0; set < COUNT_OF(wanted); set++) {
        if (at[set] && guest_read(thread->space, sets[set], at[set], size))
            return -EFAULT;
        for (int fd = 0; fd < count; fd++) {
            uint64_t bit = sets[set][fd / 64] & UINT64_C(1) << fd % 64;
            int events = bit ? events_of(thread, fd, wanted[set]) : 0;

            if (events & POLLNVAL)
                return -EBADF;
            if (events & wanted[set])
                ready++;
            else
                sets[set][fd / 64] &= ~bit;
        }
    }

    long result = wait_for_events(thread, ready);

    for (size_t set = 0; !result && set < COUNT_OF(wanted); set++)
        if (at[set])
            result = guest_write(thread->space, at[set], sets[set], size);
    return result ? result : ready;
}

SYSCALL(select, int limit, guest_addr reads, guest_addr writes, guest_addr errors,
        guest_addr timeout)
{
    int error = call_set_timeout(thread, timeout, TIMEVAL_UNIT);

    return error ? error
                 : tell_time_left(thread,
                                  select_sets(thread, limit, (guest_addr[]){reads, writes, errors}),
                                  timeout, TIMEVAL_UNIT);
}

SYSCALL(pselect6, int limit, guest_addr reads, guest_addr writes, guest_addr errors,
        guest_addr timeout, guest_addr mask_at)
{
    struct piece mask = {0};
    int error = mask_at ? get_value(thread, mask_at, &mask) : 0;

    if (error || (error = call_set_timeout(thread, timeout, TIMESPEC_UNIT)) ||
        (error = call_set_mask(thread, mask.start, mask.size)))
        return error;
    return tell_time_left(thread, select_sets(thread, limit, (guest_addr[]){reads, writes, errors}),
                          timeout, TIMESPEC_UNIT);
}

const struct syscall poll_calls[] = {
    CALL(poll), CALL(ppoll), CALL(select), CALL(pselect6), {0},
};
