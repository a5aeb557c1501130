/* SPDX-License-Identifier: MIT */
#include "fpu/tests/kvm_guest.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "fpu/core/x86.h"

#define SHARED_AT   (1UL << 20)
#define SHARED_SIZE (2UL * AREA_SIZE)

static void set_up_memory(struct guest *guest)
{
    static const uint8_t code[2][GUEST_RESTORE] = {
        {0x48, 0x0f, 0xae, 0x23, 0x0f, 0x01, 0xd0, 0x0f, 0x0b},
        {0x48, 0x0f, 0xae, 0x2b, 0x0f, 0x0b},
    };

    guest->shared =
        mmap(NULL, SHARED_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    const struct kvm_userspace_memory_region slot = {.slot = 1,
                                                     .guest_phys_addr = SHARED_AT,
                                                     .memory_size = SHARED_SIZE,
                                                     .userspace_addr = (uintptr_t)guest->shared};

    ck_assert_int_eq(ioctl(guest->vm.vm_fd, KVM_SET_USER_MEMORY_REGION, &slot), 0);
    for (uint64_t at = SHARED_AT; at < SHARED_AT + SHARED_SIZE; at += SCRATCH_PAGE)
        guest->vm.memory->tables[3][at / SCRATCH_PAGE] = at | PTE_USER;
    memcpy(guest->vm.memory->code, code, sizeof(code));
}

void guest_create(struct guest *guest, uint64_t features)
{
    test_need_kvm();
    guest->kvm_fd = open("/dev/kvm", O_RDWR);
    guest->cpuid.list.nent = CPUID_ENTRIES;
    ck_assert_int_eq(ioctl(guest->kvm_fd, KVM_GET_SUPPORTED_CPUID, &guest->cpuid), 0);
    for (uint32_t i = 0; i < guest->cpuid.list.nent; i++) {
        struct kvm_cpuid_entry2 *entry = &guest->cpuid.list.entries[i];

        if (entry->function == LEAF_XSAVE && entry->index == 0)
            guest->features = entry->eax &= features & (FEATURES_GATED | VFPU_FEATURE_PKRU);
    }
    if (!guest->features)
        test_skip("this host's KVM offers no XSAVE");
    assert_ok(vfpu__scratch_create(&guest->vm, guest->kvm_fd, &guest->cpuid.list));
    set_up_memory(guest);
    guest->vm.ring3.cr4 |= CR4_OSXSAVE | (guest->features & VFPU_FEATURE_PKRU ? CR4_PKE : 0);
    ck_assert_int_eq(ioctl(guest->vm.vcpu_fd, KVM_SET_SREGS, &guest->vm.ring3), 0);
    guest_set_xcr0(guest, guest->features);
    assert_ok(vfpu_kvm_init(&guest->kvm, guest->vm.vm_fd, guest->vm.vcpu_fd, NULL));
    assert_ok(vfpu_kvm_layout(&guest->kvm, &guest->layout));
}

void guest_set_xcr0(struct guest *guest, uint64_t xcr0)
{
    const struct kvm_xcrs xcrs = {.nr_xcrs = 1, .xcrs[0].value = xcr0};

    ck_assert_int_eq(ioctl(guest->vm.vcpu_fd, KVM_SET_XCRS, &xcrs), 0);
}

struct kvm_regs guest_regs(const struct guest *guest, enum guest_code code)
{
    return (struct kvm_regs){
        .rip = SCRATCH_AT(code) + code, .rax = guest->features, .rbx = SHARED_AT, .rflags = 2};
}

const struct specimen *guest_look(struct guest *guest, uint64_t *xcr0)
{
    struct kvm_regs regs = guest_regs(guest, GUEST_SAVE);

    memset(guest->shared->bytes, 0, sizeof(guest->shared->bytes));
    guest->shared->layout = guest->layout;
    ck_assert_int_eq(vfpu__scratch_enter(&guest->vm, &regs), VECTOR_UD);
    ck_assert_int_eq(ioctl(guest->vm.vcpu_fd, KVM_GET_REGS, &regs), 0);
    if (xcr0)
        *xcr0 = regs.rax;
    return guest->shared;
}

void guest_load(struct guest *guest, const struct specimen *state)
{
    const struct kvm_regs regs = guest_regs(guest, GUEST_RESTORE);

    *guest->shared = *state;
    ck_assert_int_eq(vfpu__scratch_enter(&guest->vm, &regs), VECTOR_UD);
}

void guest_random_state(const struct guest *guest, struct specimen *state, uint64_t used,
                        uint64_t *seed)
{
    state->layout = guest->layout;
    specimen_randomize(state, used, seed);
}

void guest_need_gate(struct vfpu_backend *backend)
{
    test_need_kvm();
    vfpu_kvm_backend(backend);

    int error = vfpu_kvm_prove_gate(open("/dev/kvm", O_RDWR), backend);

    if (error == VFPU_ENOGATE)
        test_skip("this host's KVM ignores CR0.TS");
    assert_ok(error);
}
