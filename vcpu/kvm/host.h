/* This host's KVM, and the processor that guests see on it. */
#ifndef VCPU_HOST_H
#define VCPU_HOST_H

#include <linux/kvm.h>
#include <stddef.h>
#include <stdint.h>

#include "vcpu/failure.h"

enum features {
    FEATURES_SSE,
    FEATURES_AVX2,
    FEATURES_AVX512,
    FEATURES_HOST, /* whichever of those the host has */
};

extern const char *const feature_names[]; /* ends with NULL */

struct host {
    int fd;
    size_t run_size;
    enum features features; /* never FEATURES_HOST */
    uint64_t xcr0;
    unsigned physical_bits;
    struct kvm_cpuid2 *cpuid;
};

/* After a failure too, release it with host_close(). */
bool host_open(struct host *host, enum features features, struct failure *failure);
void host_close(struct host *host);

#endif
