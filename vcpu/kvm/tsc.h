/* The time-stamp counter. */
#ifndef VCPU_TSC_H
#define VCPU_TSC_H

#include <stdint.h>

/*
 * Gives a vCPU the host's own count, and returns its rate in kHz. Returns 0 if KVM cannot, as
 * before Linux 5.16, or if Linux has found the host's counters unsteady or out of step.
 */
uint64_t tsc_share(int vcpu_fd);

#endif
