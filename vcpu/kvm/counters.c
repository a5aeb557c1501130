#include "vcpu/kvm/counters.h"

#include <errno.h>
#include <linux/kvm.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Over three times what Linux has for a vCPU. */
#define FILE_SIZE_MAX 32768

static void add(struct kvm_counters *counters, const char *name, uint64_t amount)
{
    size_t i = 0;

    while (i < counters->count && strcmp(counters->items[i].name, name) != 0)
        i++;
    if (i == KVM_COUNTERS_MAX)
        return;
    if (i == counters->count)
        snprintf(counters->items[counters->count++].name, sizeof(counters->items[i].name), "%s",
                 name);
    counters->items[i].value += amount;
}

bool kvm_counters_add(struct kvm_counters *counters, int fd, int sign)
{
    _Alignas(uint64_t) char file[FILE_SIZE_MAX];
    struct kvm_stats_header header;

    if (fd < 0)
        return true;

    ssize_t length = pread(fd, file, sizeof(file), 0);

    if (length < (ssize_t)sizeof(header)) {
        errno = length < 0 ? errno : EIO;
        return false;
    }
    memcpy(&header, file, sizeof(header));
    for (size_t i = 0; i < header.num_desc; i++) {
        struct kvm_stats_desc desc;
        size_t at = header.desc_offset + i * (sizeof(desc) + header.name_size);
        uint64_t value;

        if (at + sizeof(desc) + header.name_size > (size_t)length)
            break;
        memcpy(&desc, file + at, sizeof(desc));
        if ((desc.flags & KVM_STATS_TYPE_MASK) != KVM_STATS_TYPE_CUMULATIVE || desc.size != 1 ||
            (size_t)header.data_offset + desc.offset + sizeof(value) > (size_t)length)
            continue;
        memcpy(&value, file + header.data_offset + desc.offset, sizeof(value));
        add(counters, file + at + sizeof(desc), (uint64_t)sign * value);
    }
    return true;
}
