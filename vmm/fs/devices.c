#include "vmm/fs/devices.h"

#include <errno.h>
#include <sys/random.h>

#define READ_MAX (1 * MIB) /* in one call, during which other vCPUs may be waiting for the lock */

static long read_device(struct thread *thread, struct file *file, const struct transfer *to,
                        off_t offset)
{
    uint64_t total = file->ops == &null_ops ? 0 : min_u64(to->size, READ_MAX);
    char bytes[PAGE] = {0};

    (void)thread, (void)offset;
    for (uint64_t done = 0, size; done < total; done += size) {
        size = min_u64(total - done, sizeof(bytes));
        while (file->ops == &random_ops && getrandom(bytes, size, 0) != (ssize_t)size)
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

const struct file_ops null_ops = {.read = read_device, .write = write_device};
const struct file_ops zero_ops = {.read = read_device, .write = write_device};
const struct file_ops random_ops = {.read = read_device, .write = write_device};
