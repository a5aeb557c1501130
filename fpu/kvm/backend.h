/* SPDX-License-Identifier: MIT */
/* What is inside struct vfpu_kvm. */
#ifndef FPU_KVM_BACKEND_H
#define FPU_KVM_BACKEND_H

#include <vfpu/kvm.h>

#include "ioctl.h"

#define KVM_MAGIC 0x76664b01U

struct __attribute__((may_alias)) kvm {
    uint32_t magic;
    int fd;
    unsigned long get_request;
    size_t size;
    struct kvm_run *run;
    uint64_t xcr0;
    uint64_t *guest_cr0;  /* the gate, if the guest's ring 0 moves it */
    uint32_t image_size;  /* in the vCPU's layout */
    uint32_t pkru_offset; /* 0 if the vCPU has no PKRU */
    struct workspace *work;
};

struct workspace {
    struct vfpu_layout host; /* KVM's offsets are the host's, whatever a guest's CPUID says */
    _Alignas(VFPU_IMAGE_ALIGN) uint8_t images[]; /* two, of `size` bytes each */
};

_Static_assert(sizeof(struct kvm) <= sizeof(struct vfpu_kvm), "the ABI fixes this size");

static inline bool is_set_up(const struct kvm *kvm)
{
    return kvm && kvm->magic == KVM_MAGIC;
}

/* The back end's operations. The restore uses the first of the workspace's images. */
int vfpu__kvm_save(void *arg, void *area);
int vfpu__kvm_restore(void *arg, const void *area);

/* These read from the vCPU again, and bring `kvm` up to date. */
int vfpu__kvm_read_layout(struct kvm *kvm, struct vfpu_layout *layout);
int vfpu__kvm_read_xcr0(struct kvm *kvm);

#endif
