/* SPDX-License-Identifier: MIT */
/* The CR0.TS gate: in the special registers, or in a word that the guest's ring 0 loads. */
#include "gate.h"

#include "../core/x86.h"
#include "backend.h"

#define CR4_PKE (1UL << 22)

/* No instruction reads PKRU until CR4 enables it, so its bit in XCR0 does no harm. */
static bool ts_guards_all(const struct kvm *kvm, const struct kvm_sregs *sregs)
{
    return !(sregs->cr4 & CR4_PKE) && !(kvm->xcr0 & ~(FEATURES_GATED | VFPU_FEATURE_PKRU));
}

static uint64_t with_gate(uint64_t cr0, bool closed)
{
    return closed ? cr0 | CR0_TS | CR0_MP : cr0 & ~CR0_TS;
}

/* Those in `run` if there is one. Otherwise it fills `fetched`, or fails and returns NULL. */
static struct kvm_sregs *sregs_of(const struct kvm *kvm, struct kvm_sregs *fetched)
{
    if (kvm->run)
        return &kvm->run->s.regs.sregs;
    return kvm_ioctl(kvm->fd, KVM_GET_SREGS, fetched) ? NULL : fetched;
}

int vfpu__kvm_gate(void *arg, bool closed)
{
    const struct kvm *kvm = arg;
    struct kvm_sregs fetched;

    if (!is_set_up(kvm))
        return VFPU_EUNINIT;
    if (kvm->guest_cr0) {
        *kvm->guest_cr0 = with_gate(*kvm->guest_cr0, closed);
        return 0;
    }

    struct kvm_sregs *sregs = sregs_of(kvm, &fetched);

    if (!sregs)
        return VFPU_ESYSTEM;
    if (closed && !ts_guards_all(kvm, sregs))
        return VFPU_EUNSUPPORTED;
    sregs->cr0 = with_gate(sregs->cr0, closed);
    if (!kvm->run)
        return kvm_ioctl(kvm->fd, KVM_SET_SREGS, sregs) ? VFPU_ESYSTEM : 0;
    kvm->run->kvm_dirty_regs |= KVM_SYNC_X86_SREGS;
    return 0;
}

int vfpu_kvm_gate_in_guest(struct vfpu_kvm *vfpu, uint64_t *cr0)
{
    struct kvm *kvm = (struct kvm *)vfpu;
    struct kvm_sregs fetched;

    if (!is_set_up(kvm))
        return VFPU_EUNINIT;

    const struct kvm_sregs *sregs = sregs_of(kvm, &fetched);

    if (!sregs || vfpu__kvm_read_xcr0(kvm))
        return VFPU_ESYSTEM;
    if (!ts_guards_all(kvm, sregs))
        return VFPU_EUNSUPPORTED;
    *cr0 = sregs->cr0;
    kvm->guest_cr0 = cr0;
    return 0;
}
