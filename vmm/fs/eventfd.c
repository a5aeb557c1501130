#include "vmm/fs/eventfd.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>

#include "vmm/task/guest.h"

#define COUNTER_MAX (UINT64_MAX - 1)

static long read_counter(struct thread *thread, struct file *file, const struct transfer *to,
                         off_t offset)
{
    uint64_t value = file->is_semaphore ? 1 : file->counter;

    if (offset != AT_POSITION || to->size < sizeof(value))
        return offset == AT_POSITION ? -EINVAL : -ESPIPE;
    if (!file->counter)
        return file_wait(thread, file, POLLIN);
    if (transfer_write(to, 0, &value, sizeof(value)))
        return -EFAULT;
    file->counter -= value;
    file_notify(file, POLLOUT);
    return sizeof(value);
}

static long write_counter(struct thread *thread, struct file *file, const struct transfer *from,
                          off_t offset)
{
    uint64_t value;

    if (offset != AT_POSITION || from->size < sizeof(value))
        return offset == AT_POSITION ? -EINVAL : -ESPIPE;
    if (transfer_read(from, 0, &value, sizeof(value)))
        return -EFAULT;
    if (value > COUNTER_MAX)
        return -EINVAL;
    if (value > COUNTER_MAX - file->counter)
        return file_wait(thread, file, POLLOUT);
    file->counter += value;
    file_notify(file, POLLIN);
    return sizeof(value);
}

static int poll_counter(struct thread *thread, const struct file *file)
{
    (void)thread;
    return (file->counter ? POLLIN : 0) | (file->counter < COUNTER_MAX ? POLLOUT : 0);
}

static const struct file_ops counter_ops = {
    .read = read_counter, .write = write_counter, .poll = poll_counter};

int eventfd_open(struct process *process, uint32_t count, int flags)
{
    struct file file =
        file_prototype(process->guest, &counter_ops, 0600, O_RDWR | (flags & EFD_NONBLOCK));

    if (flags & ~(EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE))
        return -EINVAL;
    file.seeking = SEEKS_IN_VAIN;
    file.counter = count;
    file.is_semaphore = flags & EFD_SEMAPHORE;
    return file_add(process, &file, flags & EFD_CLOEXEC);
}
