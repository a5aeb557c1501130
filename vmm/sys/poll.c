/* poll, select and epoll. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "vmm/fs/epoll.h"
#include "vmm/sys/waiting.h"

#define SETS       3 /* of select() */
#define SET_WORDS  (DESCRIPTORS_MAX / 64)
#define EVENTS_MAX 1024 /* from one epoll_wait() */

static void wake_poller(struct watch *watch)
{
    sched_wake(watch->owner);
}

static long wait_for_events(struct thread *thread, struct thread_list *list)
{
    if (now_ns() >= thread->call.deadline)
        return 0;
    return signal_pending(thread) ? -EINTR : call_wait(thread, WAIT_IO, 0, list);
}

/* Fills in `revents`, and counts the entries that have any. */
static long poll_now(struct thread *thread, struct pollfd *list, size_t count)
{
    long ready = 0;

    for (struct pollfd *entry = list; entry < list + count; entry++) {
        const struct file *file = file_get(thread->process, entry->fd);

        entry->revents = (short)(file            ? file_poll(thread, file, entry->events)
                                 : entry->fd < 0 ? 0
                                                 : POLLNVAL);
        ready += entry->revents != 0;
    }
    return ready;
}

/* Waits for one of them, unless it is time to answer. The call stops the watches when it resumes.
 */
static long watch_files(struct thread *thread, const struct pollfd *list, size_t count)
{
    struct watches *watches = &thread->watches;

    if (now_ns() >= thread->call.deadline)
        return 0;
    if (count && !(watches->items = calloc(count, sizeof(*watches->items))))
        return -ENOMEM;

    long result = wait_for_events(thread, NULL);

    for (size_t i = 0; result == CALL_BLOCKED && i < count; i++) {
        struct watch *watch = &watches->items[watches->count++];

        *watch = (struct watch){.events = list[i].events, .notify = wake_poller, .owner = thread};
        if (list[i].fd >= 0)
            watch_start(watch, file_get(thread->process, list[i].fd));
    }
    return result;
}

static long poll_list(struct thread *thread, guest_addr at, uint32_t count)
{
    struct pollfd list[DESCRIPTORS_MAX];

    watches_clear(&thread->watches);
    if (count > files_limit(thread->process))
        return -EINVAL;
    if (guest_read(thread->space, list, at, count * sizeof(*list)))
        return -EFAULT;

    long ready = poll_now(thread, list, count);

    if (!ready)
        ready = watch_files(thread, list, count);
    return ready >= 0 && guest_write(thread->space, at, list, count * sizeof(*list)) ? -EFAULT
                                                                                     : ready;
}

static void set_timeout_ms(struct thread *thread, int ms)
{
    if (!thread->call.resumed && ms >= 0)
        thread->call.deadline = now_ns() + (uint32_t)ms * MILLISECOND;
}

SYSCALL(poll, guest_addr list, uint32_t count, int ms)
{
    set_timeout_ms(thread, ms);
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

static const short select_asks[SETS] = {POLLIN, POLLOUT, POLLPRI};
static const short select_counts[SETS] = {POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI};

static long select_sets(struct thread *thread, int limit, const guest_addr at[SETS])
{
    uint64_t sets[SETS][SET_WORDS] = {0};
    struct pollfd list[DESCRIPTORS_MAX];
    int end = (int)min_u64((uint32_t)limit, DESCRIPTORS_MAX);
    uint64_t size = round_up((uint64_t)end, 64) / 8;
    size_t count = 0;
    long ready = 0;

    watches_clear(&thread->watches);
    if (limit < 0)
        return -EINVAL;
    for (size_t set = 0; set < SETS; set++)
        if (at[set] && guest_read(thread->space, sets[set], at[set], size))
            return -EFAULT;
    for (int fd = 0; fd < end; fd++) {
        const struct file *file = file_get(thread->process, fd);
        int events = 0;

        for (size_t set = 0; set < SETS; set++)
            events |= sets[set][fd / 64] >> fd % 64 & 1 ? select_asks[set] : 0;
        if (events && !file)
            return -EBADF;
        if (events)
            list[count++] = (struct pollfd){.fd = fd, .events = (short)events};
    }
    poll_now(thread, list, count);
    memset(sets, 0, sizeof(sets));
    for (const struct pollfd *entry = list; entry < list + count; entry++) {
        for (size_t set = 0; set < SETS; set++) {
            if ((entry->events & select_asks[set]) && (entry->revents & select_counts[set])) {
                sets[set][entry->fd / 64] |= UINT64_C(1) << entry->fd % 64;
                ready++;
            }
        }
    }

    long result = ready ? 0 : watch_files(thread, list, count);

    for (size_t set = 0; !result && set < SETS; set++)
        if (at[set])
            result = guest_write(thread->space, at[set], sets[set], size);
    return result ? result : ready;
}

SYSCALL(select, int limit, guest_addr reads, guest_addr writes, guest_addr errors,
        guest_addr timeout)
{
    const guest_addr sets[] = {reads, writes, errors};
    int error = call_set_timeout(thread, timeout, TIMEVAL_UNIT);

    return error ? error
                 : tell_time_left(thread, select_sets(thread, limit, sets), timeout, TIMEVAL_UNIT);
}

SYSCALL(pselect6, int limit, guest_addr reads, guest_addr writes, guest_addr errors,
        guest_addr timeout, guest_addr mask_at)
{
    const guest_addr sets[] = {reads, writes, errors};
    struct piece mask = {0};
    int error = mask_at ? get_value(thread, mask_at, &mask) : 0;

    if (error || (error = call_set_timeout(thread, timeout, TIMESPEC_UNIT)) ||
        (error = call_set_mask(thread, mask.start, mask.size)))
        return error;
    return tell_time_left(thread, select_sets(thread, limit, sets), timeout, TIMESPEC_UNIT);
}

SYSCALL(epoll_create1, int flags)
{
    return flags & ~EPOLL_CLOEXEC ? -EINVAL : epoll_open(thread->process, flags);
}

SYSCALL(epoll_create, int size)
{
    return size > 0 ? sys_epoll_create1(thread, 0) : -EINVAL;
}

SYSCALL(epoll_ctl, int set_fd, int operation, int fd, guest_addr from)
{
    struct file *set = file_get(thread->process, set_fd), *file = file_get(thread->process, fd);
    struct epoll_event event = {0};

    if (operation != EPOLL_CTL_DEL && get_value(thread, from, &event))
        return -EFAULT;
    return set && file ? epoll_change(thread, set, operation, fd, file, event) : -EBADF;
}

static long wait_on_set(struct thread *thread, int fd, guest_addr to, int capacity)
{
    struct file *set = file_get(thread->process, fd);
    struct epoll_event events[EVENTS_MAX];

    if (capacity <= 0)
        return -EINVAL;
    if (!set || !is_epoll(set))
        return set ? -EINVAL : -EBADF;
    capacity = capacity < EVENTS_MAX ? capacity : EVENTS_MAX;
    /* An edge must not be taken, and then lost. */
    if (guest_check(thread->space, to, (uint64_t)capacity * sizeof(*events), PROT_WRITE))
        return -EFAULT;

    int count = epoll_collect(thread, set, events, capacity);

    if (!count)
        return wait_for_events(thread, &set->readers);
    return guest_write(thread->space, to, events, (uint64_t)count * sizeof(*events)) ? -EFAULT
                                                                                     : count;
}

SYSCALL(epoll_pwait, int fd, guest_addr to, int capacity, int ms, guest_addr mask,
        uint64_t mask_size)
{
    int error = call_set_mask(thread, mask, mask_size);

    set_timeout_ms(thread, ms);
    return error ? error : wait_on_set(thread, fd, to, capacity);
}

SYSCALL(epoll_wait, int fd, guest_addr to, int capacity, int ms)
{
    return sys_epoll_pwait(thread, fd, to, capacity, ms, 0, 0);
}

const struct syscall poll_calls[] = {
    CALL(poll),          CALL(ppoll),     CALL(select),     CALL(pselect6),    CALL(epoll_create),
    CALL(epoll_create1), CALL(epoll_ctl), CALL(epoll_wait), CALL(epoll_pwait), {0},
};
