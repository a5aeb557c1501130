/* SPDX-License-Identifier: MIT */
#ifndef FPU_KVM_TEMPLATE_H
#define FPU_KVM_TEMPLATE_H

#include "ioctl.h"

/* The user components that a CPUID table offers, or 0 if it has no XSAVE. */
uint64_t vfpu__kvm_features(const struct kvm_cpuid2 *cpuid);

#endif
