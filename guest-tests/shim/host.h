/* The part of the shim that plays hosts which we lack. */
#ifndef GUEST_TESTS_SHIM_HOST_H
#define GUEST_TESTS_SHIM_HOST_H

#include "guest-tests/shim/shim.h"

/* After an ioctl on /dev/kvm or a VM: changes what it answered, and returns its new result. */
int host_answer(const struct shim *shim, unsigned request, void *argument, int result);

/* Before an ioctl on a vCPU: undoes the monitor's narrowing, as PVM does on Linux 6.18. */
void host_widen(unsigned request, void *argument);

#endif
