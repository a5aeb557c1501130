/* SPDX-License-Identifier: MIT */
/* Copies all of one stopped vCPU's FPU state to another. Both have their CPUID. */
#include <stdlib.h>
#include <vfpu/kvm.h>

int copy_vcpu(int vm_fd, int to_fd, int from_fd, uint64_t *missing)
{
    struct vfpu_kvm from = {0}, to = {0};
    int error = vfpu_kvm_init(&from, vm_fd, from_fd, NULL);

    if (error)
        return error;

    size_t size = vfpu_kvm_snapshot_size(&from);
    void *snapshot = malloc(size);

    error = snapshot ? vfpu_kvm_init(&to, vm_fd, to_fd, NULL) : VFPU_ESYSTEM;
    if (!error)
        error = vfpu_kvm_get_snapshot(&from, snapshot, size);
    if (!error)
        error = vfpu_kvm_set_snapshot(&to, snapshot, size, missing);
    free(snapshot);
    vfpu_kvm_destroy(&to);
    vfpu_kvm_destroy(&from);
    return error;
}
