/* SPDX-License-Identifier: MIT */
/* Faults that other projects have had, looked for in this processor's registers. */
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#include "fpu/native/native.h"
#include "fpu/tests/rig.h"

#define METHODS            VFPU_NATIVE_XSAVES /* all that ring 3 has */
#define MXCSR_TOWARDS_ZERO 0x7f80

static struct rig rig;
static struct vfpu_context contexts[2];
static _Alignas(64) uint8_t areas[2][RIG_AREA_SIZE], image[RIG_AREA_SIZE];
static _Alignas(64) uint8_t spill_area[VFPU_BORROW_AREA_SIZE];

static void create(unsigned i)
{
    rig.ops->create(&rig, &contexts[i], areas[i], 0);
}

static void start(const char *text, enum vfpu_native_method method, uint32_t flags)
{
    struct vfpu_policy policy = rig_policy(text);

    rig_real(&rig, &policy, method, flags);
    create(0);
    create(1);
}

static void use(unsigned i)
{
    REQUIRE_OK(vfpu_cpu_switch(&rig.cpu, &contexts[i]));
    rig_use(&rig);
}

static uint32_t get(enum slot slot)
{
    return rig.ops->get(&rig, slot);
}

static void set(enum slot slot, uint32_t value)
{
    rig.ops->set(&rig, slot, value);
}

static uint32_t get_mxcsr(void)
{
    uint32_t mxcsr;

    __asm__ volatile("stmxcsr %0" : "=m"(mxcsr));
    return mxcsr;
}

static void set_mxcsr(uint32_t mxcsr)
{
    __asm__ volatile("ldmxcsr %0" : : "m"(mxcsr));
}

static uint16_t get_fcw(void)
{
    uint16_t fcw;

    __asm__ volatile("fnstcw %0" : "=m"(fcw));
    return fcw;
}

START_TEST(a_new_or_reset_context_has_default_control_words)
{
    for (unsigned i = 0; vfpu_policy_name(i); i++) {
        start(vfpu_policy_name(i), _i, 0);
        use(0);
        set(SLOT_CONTROLS, 0xf);
        use(1);
        REQUIRE_RESULT(get_fcw(), 0x037f);
        REQUIRE_RESULT(get_mxcsr(), 0x1f80);

        set_mxcsr(MXCSR_TOWARDS_ZERO);
        REQUIRE_OK(vfpu_context_read(&rig.cpu, &contexts[1]));
        REQUIRE_OK(vfpu_native_area_init(&rig.native, areas[1], sizeof(areas[1])));
        REQUIRE_OK(vfpu_context_write(&rig.cpu, &contexts[1]));
        use(1);
        REQUIRE_RESULT(get_mxcsr(), 0x1f80);
    }
}
END_TEST

/* The compacted forms drop MXCSR unless the SSE component is marked. */
START_TEST(mxcsr_survives_when_no_vector_register_is_in_use)
{
    start("eager", _i, 0);
    use(0);
    set_mxcsr(MXCSR_TOWARDS_ZERO);
    use(1);
    use(0);
    REQUIRE_RESULT(get_mxcsr(), MXCSR_TOWARDS_ZERO);
}
END_TEST

START_TEST(a_guests_unmasked_exceptions_do_not_reach_a_borrower)
{
    static const uint16_t unmasked = 0x0340;
    struct vfpu_borrow borrow;
    uint16_t fsw;

    start("lazy", _i, VFPU_NATIVE_SCRUB);
    use(0);
    set_mxcsr(0);
    /* This leaves a division by zero pending, for the next x87 instruction that waits. */
    __asm__ volatile("fldcw %0; fldz; fld1; fdiv %%st(1), %%st" : : "m"(unmasked));
    REQUIRE_OK(vfpu_borrow_begin(&rig.cpu, &borrow, NULL));
    REQUIRE_RESULT(get_mxcsr(), 0x1f80);
    REQUIRE_RESULT(get_fcw(), 0x037f);
    __asm__ volatile("xorps %xmm0, %xmm0; divss %xmm0, %xmm0; fldz; fdiv %st(0), %st; fwait");
    REQUIRE_OK(vfpu_borrow_end(&rig.cpu, &borrow));
    use(0);
    REQUIRE_RESULT(get_mxcsr(), 0);
    __asm__ volatile("fnstsw %0" : "=m"(fsw));
    REQUIRE_RESULT(fsw & 0x84, 0x84);
    /* Nor does the pending exception go off in the scrub, or in the next context. */
    use(1);
    __asm__ volatile("fwait");
}
END_TEST

START_TEST(a_context_never_sees_anothers_x87_pointers)
{
    static const uint32_t secret = 1;
    struct {
        uint32_t fcw, fsw, ftw, fip, opcode, fdp, segment;
    } mine, theirs;

    for (int scrub = 0; scrub < 2; scrub++) {
        start("eager", _i, scrub ? VFPU_NATIVE_SCRUB : 0);
        use(0);
        __asm__ volatile("fildl %1; fnstenv %0" : "=m"(theirs) : "m"(secret));
        use(1);
        __asm__ volatile("fnstenv %0" : "=m"(mine));
        REQUIRE(!theirs.fip || mine.fip != theirs.fip, "FIP leaked");
        REQUIRE(mine.fdp != (uint32_t)(uintptr_t)&secret, "FDP leaked");
        REQUIRE_RESULT(mine.ftw & 0xffff, 0xffff);
    }
}
END_TEST

START_TEST(a_new_context_at_a_dead_ones_address_starts_clean)
{
    for (unsigned i = 0; vfpu_policy_name(i); i++) {
        start(vfpu_policy_name(i), _i, 0);

        enum slot slots = rig.ungated ? SLOTS : GATED_SLOTS;

        use(0);
        for (enum slot slot = 0; slot < slots; slot++)
            set(slot, 0x1236);
        REQUIRE_OK(vfpu_context_end(&rig.cpu, &contexts[0]));
        create(0);
        use(0);
        for (enum slot slot = 0; slot < slots; slot++)
            REQUIRE_RESULT(get(slot), 0);
    }
}
END_TEST

/* Neither context passes the gate, so nothing but the eager path can move PKRU. */
static void check_pkru_behind_a_closed_gate(void)
{
    for (uint32_t round = 0; round < 6; round++) {
        REQUIRE_OK(vfpu_cpu_switch(&rig.cpu, &contexts[round % 2]));
        REQUIRE(rig.closed, "the gate is open");
        REQUIRE_RESULT(get(SLOT_UNGATED), round < 2 || round == 4 ? 0 : round - 1);
        set(SLOT_UNGATED, round == 2 ? 0 : round + 1);
    }
}

START_TEST(each_context_reads_its_own_pkru)
{
    start("lazy", _i, 0);
    if (!rig.ungated)
        test_skip("this processor has no PKRU");
    check_pkru_behind_a_closed_gate();
}
END_TEST

static struct vfpu_cpuid cpuid_without_ospke(uint32_t leaf, uint32_t subleaf)
{
    struct vfpu_cpuid r;

    __asm__("cpuid" : "=a"(r.eax), "=b"(r.ebx), "=c"(r.ecx), "=d"(r.edx) : "a"(leaf), "c"(subleaf));
    r.ecx = leaf == 7 ? 0 : r.ecx;
    return r;
}

/* With RDPKRU hidden from the back end, PKRU takes the path of the AMX tiles. */
START_TEST(ungated_state_moves_by_xsave)
{
    struct vfpu_policy policy = rig_policy("lazy");
    struct vfpu_native_config config;
    struct vfpu_layout layout;
    struct vfpu_backend backend;

    start("lazy", VFPU_NATIVE_XSAVE + _i, 0);

    struct processor processor = {.cpuid = cpuid_without_ospke, .xcr0 = xgetbv(XCR_ENABLED)};

    if (!rig.ungated || !(processor.xcr0 & VFPU_FEATURE_PKRU))
        test_skip("this processor has no PKRU");
    vfpu__native_choose(&processor, &config);
    config.method = VFPU_NATIVE_XSAVE + _i;
    REQUIRE_OK(vfpu_layout_host(&layout));
    REQUIRE_OK(vfpu__native_plan(&processor, &layout, &config, (struct native *)&rig.native));
    vfpu__native_bind((struct native *)&rig.native, false, &backend);
    REQUIRE(!((struct native *)&rig.native)->host.pkru, "RDPKRU is not hidden");
    backend.gate = rig_real_gate;
    REQUIRE_OK(vfpu_cpu_init(&rig.cpu, &policy, &backend, &rig));
    create(0);
    create(1);
    for (int i = 0; i < 2; i++)
        rig.ops->area_set(&rig, areas[i], SLOT_UNGATED, 0);
    check_pkru_behind_a_closed_gate();
    REQUIRE_RESULT(rig.ops->area_get(&rig, areas[0], SLOT_UNGATED), 5);
    rig.ops->area_set(&rig, areas[0], SLOT_UNGATED, 77);
    use(0);
    REQUIRE_RESULT(get(SLOT_UNGATED), 77);
}
END_TEST

/* XSAVEOPT skips what has not changed since the last XRSTOR from the same address. */
START_TEST(a_reused_borrow_area_gets_the_live_registers)
{
    struct vfpu_borrow outer, inner;

    start("eager", _i, 0);
    REQUIRE_OK(vfpu_borrow_begin(&rig.cpu, &outer, spill_area));
    for (enum slot slot = 0; slot < GATED_SLOTS; slot++)
        set(slot, 0x5550 + 2 * slot);
    for (int round = 0; round < 100; round++) {
        for (size_t i = 0; i < sizeof(spill_area); i++)
            spill_area[i] = 0xcc;
        REQUIRE_OK(vfpu_borrow_begin(&rig.cpu, &inner, NULL));
        REQUIRE_OK(vfpu_borrow_end(&rig.cpu, &inner));
    }
    for (enum slot slot = 0; slot < GATED_SLOTS; slot++)
        REQUIRE_RESULT(get(slot), 0x5550 + 2 * slot);
}
END_TEST

START_TEST(a_rewritten_save_area_is_what_the_context_gets_and_keeps)
{
    start("eager", _i, 0);
    for (uint32_t value = 2; value < 200; value += 2) {
        use(0);
        REQUIRE_OK(vfpu_context_read(&rig.cpu, &contexts[0]));
        rig.ops->area_set(&rig, areas[0], SLOT_VECTOR_8, value);
        REQUIRE_OK(vfpu_context_write(&rig.cpu, &contexts[0]));
        use(0);
        use(1);
        use(0);
        REQUIRE_RESULT(get(SLOT_VECTOR_8), value);
    }
}
END_TEST

START_TEST(a_light_borrow_can_name_every_register)
{
    static _Alignas(64) uint8_t after[RIG_AREA_SIZE];
    struct vfpu_layout layout;
    struct vfpu_borrow borrow;
    uint64_t seed = 1, different;

    start("eager", VFPU_NATIVE_XSAVE, 0);
    REQUIRE_OK(vfpu_layout_host(&layout));

    uint64_t features = vfpu_layout_features(&layout);
    size_t width = features & VFPU_FEATURES_AVX512 ? 64 : features & VFPU_FEATURE_AVX ? 32 : 16;
    enum vfpu_register reg = width == 64 ? VFPU_REG_ZMM : width == 32 ? VFPU_REG_YMM : VFPU_REG_XMM;

    REQUIRE_OK(vfpu_image_init(&layout, image, sizeof(image)));
    for (unsigned i = 0; i < 16; i++) {
        test_random_fill(&seed, after, width);
        REQUIRE_OK(vfpu_image_set(&layout, image, sizeof(image), reg, i, after, width));
    }
    REQUIRE_OK(vfpu_native_import(&rig.native, areas[0], &layout, image, sizeof(image), NULL));
    use(0);
#define SPOIL(n)                                                   \
    REQUIRE_OK(vfpu_borrow_light(&rig.cpu, &borrow, 1U << (n)));   \
    if (width > 16)                                                \
        __asm__ volatile("vpxor %xmm" #n ", %xmm" #n ", %xmm" #n); \
    else                                                           \
        __asm__ volatile("pxor %xmm" #n ", %xmm" #n);              \
    REQUIRE_OK(vfpu_borrow_end(&rig.cpu, &borrow));
    /* clang-format off */
    SPOIL(0) SPOIL(1) SPOIL(2) SPOIL(3) SPOIL(4) SPOIL(5) SPOIL(6) SPOIL(7)
    SPOIL(8) SPOIL(9) SPOIL(10) SPOIL(11) SPOIL(12) SPOIL(13) SPOIL(14) SPOIL(15)
    REQUIRE_OK(vfpu_cpu_flush(&rig.cpu));
    /* clang-format on */
    REQUIRE_OK(vfpu_native_export(&rig.native, areas[0], &layout, after, sizeof(after), NULL));
    REQUIRE_OK(vfpu_image_compare(&layout, image, sizeof(image), &layout, after, sizeof(after),
                                  &different));
    REQUIRE_RESULT(different, 0);
}
END_TEST

START_TEST(a_light_borrow_leaves_unused_upper_halves_unused)
{
    struct vfpu_borrow borrow;

    start("eager", VFPU_NATIVE_XSAVE, 0);
    use(0);
    if (!((struct native *)&rig.native)->has_xinuse || !(xgetbv(XCR_ENABLED) & VFPU_FEATURE_AVX) ||
        xgetbv(XCR_IN_USE) & VFPU_FEATURE_AVX)
        test_skip("this processor does not say that the upper halves are unused");
    REQUIRE_OK(vfpu_borrow_light(&rig.cpu, &borrow, 1));
    set(SLOT_VECTOR_0, 2);
    REQUIRE_OK(vfpu_borrow_end(&rig.cpu, &borrow));
    REQUIRE_RESULT(xgetbv(XCR_IN_USE) & VFPU_FEATURE_AVX, 0);
}
END_TEST

static sigjmp_buf recovery;
static struct vfpu_borrow *mark;

static void recover(void)
{
    REQUIRE_OK(vfpu_borrow_unwind(&rig.cpu, mark));
    siglongjmp(recovery, 1);
}

/* As a kernel's handler does, this one recovers with the registers as the fault left them. */
static void on_fault(int signal, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

    (void)signal, (void)info;
    registers[REG_RIP] = (greg_t)recover;
    registers[REG_RSP] = ((registers[REG_RSP] - 256) & ~15L) - 8;
}

static __attribute__((noinline)) void fault_in_two_borrows(volatile char *guard)
{
    struct vfpu_borrow light, full;

    REQUIRE_OK(vfpu_borrow_light(&rig.cpu, &light, 1));
    set(SLOT_VECTOR_0, 4);
    REQUIRE_OK(vfpu_borrow_begin(&rig.cpu, &full, NULL));
    set(SLOT_VECTOR_1, 6);
    *guard = 1;
    ck_abort_msg("no fault");
}

START_TEST(unwinding_after_a_fault_releases_the_borrows)
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    char *guard = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    REQUIRE(guard != MAP_FAILED && !sigaction(SIGSEGV, &action, NULL), "cannot set the fault up");
    start("lazy", _i, 0);
    if (!sigsetjmp(recovery, 0)) {
        use(0);
        set(SLOT_VECTOR_0, 100);
        set(SLOT_VECTOR_1, 102);
        mark = vfpu_borrow_mark(&rig.cpu);
        fault_in_two_borrows(guard);
    }
    use(0);
    REQUIRE_RESULT(get(SLOT_VECTOR_0), 100);
    REQUIRE_RESULT(get(SLOT_VECTOR_1), 102);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_new_or_reset_context_has_default_control_words, 0, METHODS);
    tcase_add_loop_test(tests, mxcsr_survives_when_no_vector_register_is_in_use, 0, METHODS);
    tcase_add_loop_test(tests, a_guests_unmasked_exceptions_do_not_reach_a_borrower, 0, METHODS);
    tcase_add_loop_test(tests, a_context_never_sees_anothers_x87_pointers, 0, METHODS);
    tcase_add_loop_test(tests, a_new_context_at_a_dead_ones_address_starts_clean, 0, METHODS);
    tcase_add_loop_test(tests, each_context_reads_its_own_pkru, 0, METHODS);
    tcase_add_loop_test(tests, ungated_state_moves_by_xsave, 0, METHODS - 1);
    tcase_add_loop_test(tests, a_reused_borrow_area_gets_the_live_registers, 0, METHODS);
    tcase_add_loop_test(tests, a_rewritten_save_area_is_what_the_context_gets_and_keeps, 0,
                        METHODS);
    tcase_add_test(tests, a_light_borrow_can_name_every_register);
    tcase_add_test(tests, a_light_borrow_leaves_unused_upper_halves_unused);
    tcase_add_loop_test(tests, unwinding_after_a_fault_releases_the_borrows, 0, METHODS);
}
