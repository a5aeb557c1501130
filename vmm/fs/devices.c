/* The few names in /dev that programs take for granted. None of them reaches a device of the
 * host's. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>

#include "vmm/task/guest.h"

#define READ_MAX (1 * MIB) /* in one call, during which other vCPUs may be waiting for the lock */

enum kind {
    DEVICE_NULL,
    DEVICE_ZERO,
    DEVICE_RANDOM,
    DEVICE_DESCRIPTOR,
};

static const struct device {
    const char *path;
    enum kind kind;
    int fd;
} devices[] = {
    {"/dev/null", DEVICE_NULL, 0},         {"/dev/zero", DEVICE_ZERO, 0},
    {"/dev/random", DEVICE_RANDOM, 0},     {"/dev/urandom", DEVICE_RANDOM, 0},
    {"/dev/stdin", DEVICE_DESCRIPTOR, 0},  {"/dev/stdout", DEVICE_DESCRIPTOR, 1},
    {"/dev/stderr", DEVICE_DESCRIPTOR, 2},
};

const struct stat device_stat = {.st_mode = S_IFCHR | 0666, .st_nlink = 1, .st_blksize = PAGE};

const struct device *device_at(const char *path)
{
    while (path[0] == '/' && path[1] == '/')
        path++;
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        if (strcmp(path, devices[i].path) == 0)
            return &devices[i];
    return NULL;
}

static long read_device(struct thread *thread, struct file *file, const struct transfer *to,
                        off_t offset)
{
    uint64_t total = file->fd == DEVICE_NULL ? 0 : min_u64(to->size, READ_MAX);
    char bytes[PAGE] = {0};

    (void)thread, (void)offset;
    for (uint64_t done = 0, size; done < total; done += size) {
        size = min_u64(total - done, sizeof(bytes));
        while (file->fd == DEVICE_RANDOM && getrandom(bytes, size, 0) != (ssize_t)size)
            continue;
        if (transfer_write(to, done, bytes, size))
            return -EFAULT;
    }
    return (long)total;
}

static long write_device(struct thread *thread, struct file *file, const struct transfer *from,
                         off_t offset)
{
    (void)thread, (void)file, (void)offset;
    return (long)from->size;
}

const struct file_ops device_ops = {
    .read = read_device, .write = write_device, .poll = poll_always_ready};

bool device_is_zero(const struct file *file)
{
    return file->ops == &device_ops && file->fd == DEVICE_ZERO;
}

int device_open(struct process *process, const struct device *device, int flags)
{
    struct file file = {
        .ops = &device_ops, .flags = flags & (O_ACCMODE | O_NONBLOCK), .fd = (int)device->kind};

    if (device->kind != DEVICE_DESCRIPTOR)
        return file_add(process, &file, flags & O_CLOEXEC);

    struct file *same = file_get(process, device->fd);

    return same ? file_duplicate(process, same, 0, false, flags & O_CLOEXEC) : -ENOENT;
}
