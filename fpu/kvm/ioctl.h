/* SPDX-License-Identifier: MIT */
/* KVM's interface, the same under every libc and with the headers of any kernel from 5.11. */
#ifndef FPU_KVM_IOCTL_H
#define FPU_KVM_IOCTL_H

#include <linux/kvm.h>
#include <stdint.h>
#include <sys/ioctl.h>

#ifndef KVM_GET_XSAVE2 /* Linux 5.17 */
#define KVM_CAP_XSAVE2 208
#define KVM_GET_XSAVE2 _IOR(KVMIO, 0xcf, struct kvm_xsave)
#endif

#define CPUID_ENTRIES 256

union cpuid_table {
    struct kvm_cpuid2 list;
    char room[sizeof(struct kvm_cpuid2) + CPUID_ENTRIES * sizeof(struct kvm_cpuid_entry2)];
};

static inline int kvm_ioctl(int fd, unsigned long request, const void *arg)
{
#ifdef __GLIBC__
    return ioctl(fd, request, arg);
#else
    return ioctl(fd, (int)request, arg);
#endif
}

#endif
