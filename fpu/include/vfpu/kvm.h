/* SPDX-License-Identifier: MIT */
/*
 * KVM: all of a vCPU's FPU state at once, and the back end for policies. Needs libc and Linux.
 *
 * A monitor with one guest thread on each vCPU needs no policy. In this order:
 *
 *     vfpu_kvm_request_amx();                    (optional)
 *     KVM_GET_SUPPORTED_CPUID, KVM_CREATE_VCPU, KVM_SET_CPUID2
 *     vfpu_kvm_init(&kvm, vm_fd, vcpu_fd, NULL);
 *     vfpu_kvm_get_snapshot() and vfpu_kvm_set_snapshot(), while the vCPU is not running
 *
 * One whose guest threads share a vCPU uses the back end, which gates with CR0.TS. Its save areas
 * are images in the layout of vfpu_kvm_layout().
 *
 *     vfpu_kvm_backend(&backend);
 *     vfpu_kvm_prove_gate(kvm_fd, &backend);     (optional; once for all vCPUs)
 *     vfpu_kvm_init(&kvm, vm_fd, vcpu_fd, run);
 *     vfpu_cpu_init(&cpu, &policy, &backend, &kvm);
 *
 * Buffers may have any alignment. One thread at a time may use a struct vfpu_kvm. VFPU_ESYSTEM
 * leaves the cause in errno, and a call before vfpu_kvm_init() gives VFPU_EUNINIT. `missing` may be
 * NULL; else it gets the components at fault, for vfpu_component_name(), or 0.
 */
#ifndef VFPU_KVM_H
#define VFPU_KVM_H

#include <vfpu/image.h>
#include <vfpu/vfpu.h>

VFPU_BEGIN_DECLS

struct kvm_cpuid2;
struct kvm_run;

/* One KVM vCPU: the `arg` of the back end's operations. */
struct vfpu_kvm {
    uint64_t opaque[16];
};

/*
 * Lets this process's guests have AMX. Call it before KVM_GET_SUPPORTED_CPUID, which offers tiles
 * only afterwards, and on some hosts not even then. Fails with VFPU_EUNSUPPORTED where the
 * processor or kernel has none, which you may ignore, and with VFPU_ESTATE if it is too late, since
 * the process has created a vCPU.
 */
int vfpu_kvm_request_amx(void);

/*
 * Call after setting the vCPU's CPUID and, if it will have a gate, its XCR0 and special registers.
 * The descriptors stay yours.
 *
 * Pass `run` if you use KVM_CAP_SYNC_REGS and a gate. The special registers are then synchronised,
 * starting from those in `run` if they are marked dirty, and else from the vCPU's. The gate changes
 * run->s.regs.sregs.cr0, so keep its TS bit. With NULL, each change of the gate costs two ioctls.
 */
int vfpu_kvm_init(struct vfpu_kvm *kvm, int vm_fd, int vcpu_fd, struct kvm_run *run);

/* Also safe on a zeroed struct, and after vfpu_kvm_init() has failed. */
void vfpu_kvm_destroy(struct vfpu_kvm *kvm);

/* The layout of this vCPU's images: the features of its CPUID, at this host's offsets. */
int vfpu_kvm_layout(struct vfpu_kvm *kvm, struct vfpu_layout *layout);

/*
 * The layout that a CPUID table describes: a guest's CPU template, or what KVM_GET_SUPPORTED_CPUID
 * gave on any host. Fails with VFPU_ELAYOUT.
 */
int vfpu_kvm_cpuid_layout(struct vfpu_layout *layout, const struct kvm_cpuid2 *cpuid);

/*
 * Whether an image and an XCR0, or 0 for none, are within `layout`. Fails with VFPU_EFEATURE if
 * either has a component outside it, with VFPU_EINVAL for an XCR0 that XSETBV would refuse, and
 * otherwise as vfpu_image_validate() does.
 */
int vfpu_kvm_validate(const struct vfpu_layout *layout, const void *image, size_t size,
                      uint64_t xcr0, uint64_t *missing);

/*
 * Whether a guest that has seen the CPUID of `guest`, and has `xcr0`, can go on running on
 * `target`. What it is using now does not count, since it may use the rest at any time. Fails with
 * VFPU_EFEATURE if the target lacks a component, VFPU_EOFFSET if its XSAVE would put one where the
 * guest does not expect it, and VFPU_EMXCSR if it lacks a bit of MXCSR. CPUID's other features,
 * such as instructions that add no state, are yours to compare.
 */
int vfpu_kvm_can_move(const struct vfpu_layout *guest, uint64_t xcr0,
                      const struct vfpu_layout *target, uint64_t *missing);

/* The size of this vCPU's snapshots, or 0 before vfpu_kvm_init(). */
size_t vfpu_kvm_snapshot_size(const struct vfpu_kvm *kvm);

/*
 * Writes the vCPU's state and XCR0 as a snapshot. Fails with VFPU_ESIZE, and
 * with VFPU_EFEATURE if the host has let the guest use a component that its CPUID lacks.
 */
int vfpu_kvm_get_snapshot(struct vfpu_kvm *kvm, void *snapshot, size_t size);

/*
 * Replaces all of the vCPU's state, and its XCR0 if the snapshot has one. The snapshot may come
 * from any processor, and need not be trusted. Fails as vfpu_snapshot_load() does: with
 * VFPU_EFEATURE if its state or XCR0 is outside the vCPU's CPUID. A failure leaves the vCPU as it
 * was.
 */
int vfpu_kvm_set_snapshot(struct vfpu_kvm *kvm, const void *snapshot, size_t size,
                          uint64_t *missing);

/*
 * The same two with a raw image, for which vfpu_kvm_area_size() is enough. `xcr0` may be NULL in
 * the first, and 0 in the second to leave it alone. A NULL `layout` is the vCPU's own, and the
 * image is then checked by vfpu_kvm_validate(). Any other is converted, as by vfpu_image_convert().
 */
int vfpu_kvm_get_image(struct vfpu_kvm *kvm, void *image, size_t size, uint64_t *xcr0);
int vfpu_kvm_set_image(struct vfpu_kvm *kvm, const struct vfpu_layout *layout, const void *image,
                       size_t size, uint64_t xcr0, uint64_t *missing);

/* Fills in save and restore, and zeroes the rest. With several vCPUs, add your own kick. */
void vfpu_kvm_backend(struct vfpu_backend *backend);

/*
 * Runs FPU instructions in ring 3 of a scratch VM, and adds the gate to `backend` only if CR0.TS
 * made each raise #NM. Some hosts ignore the bit, and would corrupt guests silently: there it fails
 * with VFPU_ENOGATE. If the VM does anything else, it fails with VFPU_EPROOF. `kvm_fd` is /dev/kvm.
 *
 * The gate needs a guest whose #NM handler exits to you. CR0.TS does not guard PKRU, MPX, AMX or
 * APX: with one of them enabled in CR4 or XCR0, closing the gate fails with VFPU_EUNSUPPORTED.
 */
int vfpu_kvm_prove_gate(int kvm_fd, struct vfpu_backend *backend);

/*
 * Fills `*cr0`, a word of guest memory, with the vCPU's CR0. From then on the gate changes that
 * word and never the special registers, whose every change costs a flush of the TLB. Your own ring
 * 0 code must load CR0 from it on each way back to ring 3. Call after vfpu_kvm_init(), once CR4 and
 * XCR0 are final. Fails with VFPU_EUNSUPPORTED if they enable state that CR0.TS does not guard.
 */
int vfpu_kvm_gate_in_guest(struct vfpu_kvm *kvm, uint64_t *cr0);

/*
 * The size of a save area: a multiple of 64, and at least 4,096. Before vfpu_kvm_init() it is a
 * size that suits every vCPU of this host.
 */
size_t vfpu_kvm_area_size(const struct vfpu_kvm *kvm);

/* Puts the initial state in a save area. */
void vfpu_kvm_area_init(const struct vfpu_kvm *kvm, void *area);

VFPU_END_DECLS

#endif
