/* The kernel's own counters, from KVM_GET_STATS_FD. */
#ifndef VCPU_COUNTERS_H
#define VCPU_COUNTERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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
