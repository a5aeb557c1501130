/* SPDX-License-Identifier: MIT */
/* A vCPU whose guest, in ring 3, shows its registers or changes them all. */
#ifndef FPU_TESTS_KVM_GUEST_H
#define FPU_TESTS_KVM_GUEST_H

#include <vfpu/kvm.h>

#include "fpu/kvm/scratch.h"
#include "fpu/tests/images.h"

#define CR4_OSXSAVE (1UL << 18)
#define CR4_PKE     (1UL << 22)

enum guest_code {
    GUEST_SAVE = 0,    /* xsave64 (%rbx); xgetbv */
    GUEST_RESTORE = 16 /* xrstor64 (%rbx) */
};

struct guest {
    int kvm_fd;
    struct scratch vm;
    struct vfpu_kvm kvm;
    struct vfpu_layout layout;
    uint64_t features; /* of its CPUID; XCR0 starts with them all */
    struct specimen *shared;
    union cpuid_table cpuid;
};

/* Its CPU template has what the host's KVM offers of `features`. */
void guest_create(struct guest *guest, uint64_t features);
void guest_set_xcr0(struct guest *guest, uint64_t xcr0);

/* The registers with which to run `code`. Its last instruction is ud2. */
struct kvm_regs guest_regs(const struct guest *guest, enum guest_code code);

/* What the guest finds in its registers, and in XCR0 unless `xcr0` is NULL. */
const struct specimen *guest_look(struct guest *guest, uint64_t *xcr0);
void guest_load(struct guest *guest, const struct specimen *state);

/* As specimen_randomize(), in the guest's layout. */
void guest_random_state(const struct guest *guest, struct specimen *state, uint64_t used,
                        uint64_t *seed);

/* Skips the test unless CR0.TS traps here. */
void guest_need_gate(struct vfpu_backend *backend);

#endif
