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

/* How guests enter ring 3 and leave it: see route.h. */
enum route {
    ROUTE_PORT,
    ROUTE_RING0,
};

extern const char *const route_names[];

struct host {
    int fd;
    size_t run_size;
    unsigned physical_bits;
    struct kvm_cpuid2 *cpuid;
    uint64_t offered; /* the XCR0 that vCPUs are given */
    bool narrowed;    /* the features were asked for by name */

    /* The rest hold only after survey_host(). */
    enum features features; /* never FEATURES_HOST */
    uint64_t xcr0;          /* as a guest reads it */
    uint64_t state;         /* the XSAVE components that a guest can change, in XCR0 or not */
    enum route route;
    bool steps_past_out;  /* RIP at the exit of an `out` is after it */
    bool tells_readiness; /* kvm_run says truly when the vCPU would take an interrupt */
    bool faults_cpuid;    /* vCPUs' threads should: see cpuid_fault.h */
    bool hides_gp;        /* some general-protection faults arrive as #UD */
};

/* After a failure too, release it with host_close(). */
bool host_open(struct host *host, enum features features, struct failure *failure);
void host_close(struct host *host);

/* The most features whose components all lie in `xcr0`. */
enum features features_in(uint64_t xcr0);

/* The components in a signal frame, whose image has at most this size: enough for AMX's tiles. */
uint64_t host_frame_state(const struct host *host);
#define STATE_SIZE_MAX (12 << 10)

/* These two change the CPUID of vCPUs that are created afterwards. KVM moves what it lists. */
void host_list_state(const struct host *host);
void host_hide_xgetbv1(const struct host *host);

#endif
