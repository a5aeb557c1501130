/* SPDX-License-Identifier: MIT */
#ifndef FPU_KVM_BACKEND_H
#define FPU_KVM_BACKEND_H

#include <linux/kvm.h>
#include <stdbool.h>

#include "../core/x86.h"

#define CPUID_ENTRIES 256

union cpuid_table {
    struct kvm_cpuid2 list;
    char room[sizeof(struct kvm_cpuid2) + CPUID_ENTRIES * sizeof(struct kvm_cpuid_entry2)];
};

/* Not public, so that nobody gets it without the proof. */
int vfpu__kvm_gate(void *arg, bool closed);

#endif
