/* The kernel's own counters, from KVM_GET_STATS_FD. */
#ifndef VCPU_COUNTERS_H
#define VCPU_COUNTERS_H

#include <linux/kvm.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Older headers than Linux 5.14's lack these, though the kernel that runs us may not. */
#ifndef KVM_GET_STATS_FD
#define KVM_GET_STATS_FD          _IO(KVMIO, 0xce)
#define KVM_STATS_TYPE_MASK       0xf
#define KVM_STATS_TYPE_CUMULATIVE 0

struct kvm_stats_header {
    uint32_t flags, name_size, num_desc, id_offset, desc_offset, data_offset;
};

struct kvm_stats_desc {
    uint32_t flags;
    int16_t exponent;
    uint16_t size;
    uint32_t offset, bucket_size;
};
#endif

#define KVM_COUNTERS_MAX 128

struct kvm_counters {
    size_t count;
    struct kvm_counter {
        char name[48];
        uint64_t value;
    } items[KVM_COUNTERS_MAX];
};

/*
 * Adds `sign` times each cumulative counter behind `fd` to the one of its name: -1 before a run and
 * +1 after it leave the run's own. Does nothing if `fd` is negative. Sets errno on failure.
 */
bool kvm_counters_add(struct kvm_counters *counters, int fd, int sign);

#endif
