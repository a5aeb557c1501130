/* SPDX-License-Identifier: MIT */
/* The KVM back end and its gate, on the host's KVM. ioctl() is wrapped, to count and to mislead. */
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>

#include "fpu/core/x86.h"
#include "fpu/kvm/gate.h"
#include "fpu/tests/kvm_guest.h"

static struct guest guest;
static struct specimen area;
static struct vfpu_backend backend;

static unsigned sregs_writes;
static uint64_t added_to_xcr0, added_to_rip;
static unsigned long failing_request;

int __real_ioctl(int fd, unsigned long request, void *arg);
int __wrap_ioctl(int fd, unsigned long request, void *arg);

int __wrap_ioctl(int fd, unsigned long request, void *arg)
{
    if (request == failing_request) {
        errno = EIO;
        return -1;
    }

    int result = __real_ioctl(fd, request, arg);

    sregs_writes += request == KVM_SET_SREGS;
    if (request == KVM_GET_XCRS && !result)
        ((struct kvm_xcrs *)arg)->xcrs[0].value |= added_to_xcr0;
    if (request == KVM_GET_REGS && !result)
        ((struct kvm_regs *)arg)->rip += added_to_rip;
    return result;
}

/* A guest that has used every register, and a fresh save area. */
static void set_up(void)
{
    uint64_t seed = 1;

    guest_create(&guest, UINT64_MAX);
    guest_random_state(&guest, &area, UINT64_MAX, &seed);
    guest_load(&guest, &area);
    vfpu_kvm_backend(&backend);
    vfpu_kvm_area_init(&guest.kvm, area.bytes);
}

static const struct specimen *restore_and_look(void)
{
    assert_ok(backend.restore(&guest.kvm, area.bytes));
    return guest_look(&guest, NULL);
}

START_TEST(a_fresh_area_is_the_initial_state)
{
    static const struct vfpu_kvm not_set_up;

    set_up();
    if (_i) {
        ck_assert_uint_ge(vfpu_kvm_area_size(&not_set_up), vfpu_kvm_area_size(&guest.kvm));
        memset(area.bytes, 0xcc, sizeof(area.bytes));
        vfpu_kvm_area_init(&not_set_up, area.bytes);
    }
    ck_assert_uint_eq(specimen_used(restore_and_look()), 0);
}
END_TEST

START_TEST(a_register_set_in_the_area_is_what_the_guest_reads)
{
    const char value[16] = "fifteen letters";

    set_up();
    assert_ok(vfpu_image_set(IMAGE(&area), VFPU_REG_XMM, 3, value, sizeof(value)));
    ck_assert_mem_eq(restore_and_look()->bytes + XMM_OFFSET + 3 * 16, value, sizeof(value));
    memset(area.bytes, 0, sizeof(area.bytes));
    assert_ok(backend.save(&guest.kvm, area.bytes));
    ck_assert_uint_eq(specimen_differences(&area, guest.shared), 0);
}
END_TEST

START_TEST(with_no_component_marked_only_mxcsr_is_loaded)
{
    uint64_t seed = 2;

    set_up();
    specimen_scramble(&area, 0, &seed);
    specimen_poke(&area, MXCSR_OFFSET, 4, 0x7f80);
    ck_assert_uint_eq(specimen_differences(restore_and_look(), &area), 0);
    ck_assert_uint_eq(specimen_used(guest.shared), VFPU_FEATURE_SSE);
}
END_TEST

START_TEST(a_guests_mxcsr_does_not_reach_the_host)
{
    volatile double zero = 0;

    set_up();
    specimen_set(&area, VFPU_REG_MXCSR, 0, 4, 0);
    ck_assert_uint_eq(specimen_get(restore_and_look(), VFPU_REG_MXCSR, 0, 4), 0);
    ck_assert_uint_eq(__builtin_ia32_stmxcsr() & ~FE_ALL_EXCEPT, 0x1f80);
    ck_assert(1 / zero > 0);
}
END_TEST

START_TEST(a_failed_set_puts_xcr0_back)
{
    uint64_t xcr0;

    set_up();
    failing_request = KVM_SET_XSAVE;
    assert_error(vfpu_kvm_set_image(&guest.kvm, IMAGE(&area), 1, NULL), VFPU_ESYSTEM);
    ck_assert_int_eq(errno, EIO);
    assert_ok(vfpu_kvm_get_image(&guest.kvm, area.bytes, AREA_SIZE, &xcr0));
    ck_assert_uint_eq(xcr0, guest.features);
}
END_TEST

START_TEST(only_dirty_special_registers_outlast_the_set_up)
{
    struct vfpu_kvm kvm;

    set_up();
    guest.vm.run->s.regs.sregs.cr3 = 0x9000;
    guest.vm.run->kvm_dirty_regs = _i ? KVM_SYNC_X86_SREGS : KVM_SYNC_X86_REGS;
    assert_ok(vfpu_kvm_init(&kvm, guest.vm.vm_fd, guest.vm.vcpu_fd, guest.vm.run));
    ck_assert_uint_eq(guest.vm.run->s.regs.sregs.cr3, _i ? 0x9000 : guest.vm.ring3.cr3);
    vfpu_kvm_destroy(&kvm);
}
END_TEST

START_TEST(the_gate_refuses_state_that_it_does_not_guard)
{
    static const uint64_t unguarded[] = {0x18, VFPU_FEATURES_AMX, 1UL << 19, 1UL << 40, 0};
    struct vfpu_kvm kvm;
    uint64_t cr0;

    guest_create(&guest, FEATURES_GATED);
    added_to_xcr0 = unguarded[_i];
    assert_ok(vfpu_kvm_init(&kvm, guest.vm.vm_fd, guest.vm.vcpu_fd, guest.vm.run));
    guest.vm.run->s.regs.sregs.cr4 |= added_to_xcr0 ? 0 : CR4_PKE;
    assert_error(vfpu__kvm_gate(&kvm, true), VFPU_EUNSUPPORTED);
    assert_error(vfpu_kvm_gate_in_guest(&kvm, &cr0), VFPU_EUNSUPPORTED);
    vfpu_kvm_destroy(&kvm);
}
END_TEST

START_TEST(an_unexpected_exit_is_no_verdict_on_the_gate)
{
    test_need_kvm();
    vfpu_kvm_backend(&backend);
    added_to_rip = _i ? 4096 : 7; /* outside the handlers, or in another vector's */
    assert_error(vfpu_kvm_prove_gate(open("/dev/kvm", O_RDWR), &backend), VFPU_EPROOF);
    ck_assert(!backend.gate);
}
END_TEST

START_TEST(a_gate_in_the_guest_traps_and_writes_no_special_register)
{
    static struct vfpu_context contexts[2];
    static struct specimen areas[2];
    struct vfpu_policy policy;
    struct vfpu_cpu cpu;
    uint64_t seed = 3;

    guest_need_gate(&backend);
    guest_create(&guest, FEATURES_GATED);
    guest_look(&guest, NULL);
    assert_ok(vfpu_kvm_gate_in_guest(&guest.kvm, &guest.vm.memory->cr0));
    assert_ok(vfpu_policy_parse(&policy, "lazy", NULL));
    assert_ok(vfpu_cpu_init(&cpu, &policy, &backend, &guest.kvm));
    for (int i = 0; i < 2; i++) {
        guest_random_state(&guest, &areas[i], UINT64_MAX, &seed);
        vfpu_context_init(&contexts[i], areas[i].bytes, 0);
    }
    /* QEMU lets XSAVE pass a closed gate, so FWAIT comes first. */
    struct kvm_regs regs = guest_regs(&guest, GUEST_SAVE);

    memmove(guest.vm.memory->code + 1, guest.vm.memory->code, GUEST_RESTORE - 1);
    guest.vm.memory->code[0] = 0x9b;
    sregs_writes = 0;
    for (int turn = 0; turn < 10; turn++) {
        assert_ok(vfpu_cpu_switch(&cpu, &contexts[turn % 2]));
        ck_assert_int_eq(vfpu__scratch_resume(&guest.vm, &regs), VECTOR_NM);
        assert_ok(vfpu_cpu_trap(&cpu));
        ck_assert_int_eq(vfpu__scratch_resume(&guest.vm, &regs), VECTOR_UD);
        ck_assert_uint_eq(specimen_differences(guest.shared, &areas[turn % 2]), 0);
    }
    ck_assert_uint_eq(sregs_writes, 0);
}
END_TEST

START_TEST(a_descriptor_that_is_not_kvms_is_an_error)
{
    int fd = open("/dev/null", O_RDWR);
    struct vfpu_kvm kvm;

    vfpu_kvm_backend(&backend);
    assert_error(vfpu_kvm_prove_gate(fd, &backend), VFPU_ESYSTEM);
    ck_assert(!backend.gate);
    assert_error(vfpu_kvm_init(&kvm, fd, fd, NULL), VFPU_ESYSTEM);
    assert_error(backend.restore(&kvm, area.bytes), VFPU_EUNINIT);
    assert_error(vfpu_kvm_get_snapshot(&kvm, area.bytes, AREA_SIZE), VFPU_EUNINIT);
    vfpu_kvm_destroy(&kvm);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_fresh_area_is_the_initial_state, 0, 2);
    tcase_add_test(tests, a_register_set_in_the_area_is_what_the_guest_reads);
    tcase_add_test(tests, with_no_component_marked_only_mxcsr_is_loaded);
    tcase_add_test(tests, a_guests_mxcsr_does_not_reach_the_host);
    tcase_add_test(tests, a_failed_set_puts_xcr0_back);
    tcase_add_loop_test(tests, only_dirty_special_registers_outlast_the_set_up, 0, 2);
    tcase_add_loop_test(tests, the_gate_refuses_state_that_it_does_not_guard, 0, 5);
    tcase_add_loop_test(tests, an_unexpected_exit_is_no_verdict_on_the_gate, 0, 2);
    tcase_add_test(tests, a_gate_in_the_guest_traps_and_writes_no_special_register);
    tcase_add_test(tests, a_descriptor_that_is_not_kvms_is_an_error);
}
