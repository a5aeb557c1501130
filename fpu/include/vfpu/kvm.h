/* SPDX-License-Identifier: MIT */
/*
 * The KVM back end: moves state with KVM_GET_XSAVE2 and KVM_SET_XSAVE, and gates with CR0.TS.
 * Save areas are standard-form XSAVE images with this host's offsets. Needs libc and Linux.
 *
 *     vfpu_kvm_backend(&backend);
 *     vfpu_kvm_prove_gate(kvm_fd, &backend);     (optional; once for all vCPUs)
 *     vfpu_kvm_init(&kvm, vm_fd, vcpu_fd, run);
 *     vfpu_cpu_init(&cpu, &policy, &backend, &kvm);
 *
 * VFPU_ESYSTEM leaves the cause in errno.
 */
#ifndef VFPU_KVM_H
#define VFPU_KVM_H

#include <vfpu/vfpu.h>

VFPU_BEGIN_DECLS

struct kvm_run;

/* One KVM vCPU: the `arg` of the back end's operations. */
struct vfpu_kvm {
    uint64_t opaque[16];
};

/* Fills in save and restore, and zeroes the rest. With several vCPUs, add your own kick. */
void vfpu_kvm_backend(struct vfpu_backend *backend);

/*
 * Runs FPU instructions in ring 3 of a scratch VM, and adds the gate to `backend` only if CR0.TS
 * made each raise #NM. Some hosts ignore the bit, and would corrupt guests silently: there it fails
 * with VFPU_ENOGATE. `kvm_fd` is /dev/kvm.
 *
 * The gate needs CR0.MP set, and a guest whose #NM handler exits to you. CR0.TS guards neither PKRU
 * nor, for our purposes, AMX tiles: with those enabled, closing it fails with VFPU_EUNSUPPORTED.
 */
int vfpu_kvm_prove_gate(int kvm_fd, struct vfpu_backend *backend);

/*
 * Call after setting the vCPU's CPUID, XCR0 and special registers. The descriptors stay yours.
 *
 * Pass `run` if you use KVM_CAP_SYNC_REGS: the special registers are then synchronised, starting
 * from their present values, and the gate changes run->s.regs.sregs.cr0, so keep its TS bit. With
 * NULL, each change of the gate costs two ioctls.
 */
int vfpu_kvm_init(struct vfpu_kvm *kvm, int vm_fd, int vcpu_fd, struct kvm_run *run);

/* Also safe on a zeroed struct, and after vfpu_kvm_init() has failed. */
void vfpu_kvm_destroy(struct vfpu_kvm *kvm);

/* The size of a save area: a multiple of 64, and at least 4,096. */
size_t vfpu_kvm_area_size(const struct vfpu_kvm *kvm);

/* Puts the initial state in a save area. */
void vfpu_kvm_area_init(const struct vfpu_kvm *kvm, void *area);

VFPU_END_DECLS

#endif
