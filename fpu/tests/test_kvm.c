/* SPDX-License-Identifier: MIT */
/* The KVM back end on the host's KVM. The monitor's probe supplies a guest in ring 3. */
#include <fcntl.h>
#include <fenv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <vfpu/image.h>

#include "vcpu/probe.h"
#include "vcpu/tests/unit.h"

#define CODE (8 * MIB)
#define SEEN (CODE + PAGE)

struct image {
    uint16_t fcw, fsw;
    uint8_t ftw, environment[19];
    uint32_t mxcsr, mxcsr_mask;
    uint8_t st[8][16], xmm[16][16], unused[96];
    uint64_t xstate_bv;
};

static const uint8_t reporter[] = {
    0x48, 0x0f, 0xae, 0x03, /* fxsave64 [rbx] */
    0x0f, 0x05,             /* syscall */
    0xeb, 0xf8,             /* jmp back */
};
static const uint8_t no_xmm[16][16];

static struct failure failure;
static struct host host;
static struct probe probe;

static void set_up(void)
{
    skip_without_kvm();
    assert_ok(host_open(&host, FEATURES_HOST, &failure) &&
              probe_create(&probe, &host, &(struct gate){.kind = GATE_NONE}, 2, &failure) &&
              probe_start(&probe, "eager", &failure));
    for (unsigned i = 0; i < probe.count; i++) {
        struct space *space = &probe.spaces[i];

        ck_assert(space_back(space, CODE, 2 * PAGE) &&
                  space_protect(space, CODE, PAGE, PROT_READ | PROT_EXEC) &&
                  space_protect(space, SEEN, PAGE, PROT_READ | PROT_WRITE));
        memcpy(space->window + CODE, reporter, sizeof(reporter));
        probe.contexts[i].regs.rip = CODE;
        probe.contexts[i].regs.rbx = SEEN;
    }
}

/* What the next context finds in its registers. */
static const struct image *take_turn(void)
{
    const struct space *space = &probe.spaces[probe.turn % probe.count];

    assert_ok(probe_take_turns(&probe, 1, &failure));
    return (const struct image *)(space->window + SEEN);
}

static void fill(struct image *area, uint32_t mxcsr, uint64_t xstate_bv)
{
    area->fcw = 0x027f;
    area->ftw = 0xff;
    area->mxcsr = mxcsr;
    memset(area->xmm, 0xcc, sizeof(area->xmm));
    area->xstate_bv = xstate_bv;
}

START_TEST(a_fresh_area_is_the_initial_state)
{
    set_up();
    fill(probe.contexts[0].area, 0x7f80, XSTATE_X87 | XSTATE_SSE);
    ck_assert_uint_eq(take_turn()->fcw, 0x027f);

    const struct image *seen = take_turn();

    ck_assert(seen->fcw == 0x037f && seen->fsw == 0 && seen->ftw == 0);
    ck_assert_uint_eq(seen->mxcsr, 0x1f80);
    ck_assert_mem_eq(seen->xmm, no_xmm, sizeof(no_xmm));
}
END_TEST

START_TEST(a_register_set_in_the_area_is_what_the_guest_reads)
{
    const char value[16] = "fifteen letters";
    struct vfpu_layout layout;

    set_up();
    ck_assert(vfpu_layout_host(&layout) == 0 &&
              vfpu_layout_select(&layout, VFPU_FORM_STANDARD, host.xcr0) == 0);
    ck_assert_int_eq(vfpu_image_set(&layout, probe.contexts[0].area, vfpu_layout_size(&layout),
                                    VFPU_REG_XMM, 3, value, sizeof(value)),
                     0);
    /* The second round has been through a save. */
    for (int round = 0; round < 2; round++) {
        ck_assert_mem_eq(take_turn()->xmm[3], value, sizeof(value));
        ck_assert_mem_eq(take_turn()->xmm, no_xmm, sizeof(no_xmm));
    }
}
END_TEST

START_TEST(with_no_component_marked_only_mxcsr_is_loaded)
{
    set_up();
    fill(probe.contexts[0].area, 0x7f80, 0);
    for (int round = 0; round < 2; round++) {
        const struct image *seen = take_turn();

        ck_assert_uint_eq(seen->mxcsr, 0x7f80);
        ck_assert_uint_eq(seen->fcw, 0x037f);
        ck_assert_mem_eq(seen->xmm, no_xmm, sizeof(no_xmm));
        ck_assert_uint_eq(take_turn()->mxcsr, 0x1f80);
    }
}
END_TEST

START_TEST(a_guests_mxcsr_does_not_reach_the_host)
{
    volatile double zero = 0;

    set_up();
    fill(probe.contexts[0].area, 0, XSTATE_SSE);
    ck_assert_uint_eq(take_turn()->mxcsr, 0);
    ck_assert_uint_eq(__builtin_ia32_stmxcsr() & ~FE_ALL_EXCEPT, 0x1f80);
    ck_assert(1 / zero > 0);
}
END_TEST

/* The monitor hides PKRU, so this vCPU is made here. It never runs. */
static int create_vcpu_with_pkru(int vm, uint32_t *offset)
{
    const struct kvm_xcrs xcrs = {.nr_xcrs = 1,
                                  .xcrs[0].value = XSTATE_X87 | XSTATE_SSE | XSTATE_PKRU};
    int vcpu = ioctl(vm, KVM_CREATE_VCPU, 0);

    host.cpuid->nent = 256;
    ck_assert(vcpu >= 0 && ioctl(host.fd, KVM_GET_SUPPORTED_CPUID, host.cpuid) == 0);
    *offset = 0;
    for (uint32_t i = 0; i < host.cpuid->nent; i++)
        if (host.cpuid->entries[i].function == 0xd && host.cpuid->entries[i].index == 9)
            *offset = host.cpuid->entries[i].ebx;
    if (!*offset)
        test_skip("this host's KVM offers no PKRU");
    ck_assert(ioctl(vcpu, KVM_SET_CPUID2, host.cpuid) == 0 &&
              ioctl(vcpu, KVM_SET_XCRS, &xcrs) == 0);
    return vcpu;
}

START_TEST(an_unmarked_pkru_is_zero_and_not_the_last_contexts)
{
    static _Alignas(64) union {
        struct image image;
        uint32_t words[4 * PAGE / sizeof(uint32_t)];
    } area;
    struct vfpu_backend backend;
    struct vfpu_kvm kvm;
    uint32_t offset;

    skip_without_kvm();
    assert_ok(host_open(&host, FEATURES_HOST, &failure));

    int vm = ioctl(host.fd, KVM_CREATE_VM, 0), vcpu = create_vcpu_with_pkru(vm, &offset);
    uint32_t *pkru = &area.words[offset / sizeof(uint32_t)];

    vfpu_kvm_backend(&backend);
    ck_assert_int_eq(vfpu_kvm_init(&kvm, vm, vcpu, NULL), 0);
    ck_assert_uint_le(vfpu_kvm_area_size(&kvm), sizeof(area));
    for (int marked = 1; marked >= 0; marked--) {
        vfpu_kvm_area_init(&kvm, &area);
        area.image.xstate_bv = marked ? XSTATE_PKRU : 0;
        *pkru = 0x50;
        ck_assert_int_eq(backend.restore(&kvm, &area), 0);
        vfpu_kvm_area_init(&kvm, &area);
        ck_assert_int_eq(backend.save(&kvm, &area), 0);
        ck_assert_uint_eq(*pkru, marked ? 0x50 : 0);
    }
    vfpu_kvm_destroy(&kvm);
}
END_TEST

START_TEST(a_descriptor_that_is_not_kvms_is_an_error)
{
    int fd = open("/dev/null", O_RDWR);
    struct vfpu_backend backend;
    struct vfpu_kvm kvm;

    vfpu_kvm_backend(&backend);
    ck_assert_int_eq(vfpu_kvm_prove_gate(fd, &backend), VFPU_ESYSTEM);
    ck_assert(!backend.gate);
    ck_assert_int_eq(vfpu_kvm_init(&kvm, fd, fd, NULL), VFPU_ESYSTEM);
    vfpu_kvm_destroy(&kvm);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_fresh_area_is_the_initial_state);
    tcase_add_test(tests, a_register_set_in_the_area_is_what_the_guest_reads);
    tcase_add_test(tests, with_no_component_marked_only_mxcsr_is_loaded);
    tcase_add_test(tests, a_guests_mxcsr_does_not_reach_the_host);
    tcase_add_test(tests, an_unmarked_pkru_is_zero_and_not_the_last_contexts);
    tcase_add_test(tests, a_descriptor_that_is_not_kvms_is_an_error);
}
