/* SPDX-License-Identifier: MIT */
#ifndef FPU_KVM_GATE_H
#define FPU_KVM_GATE_H

#include <stdbool.h>

/* Not public, so that nobody gets it without the proof. */
int vfpu__kvm_gate(void *arg, bool closed);

#endif
