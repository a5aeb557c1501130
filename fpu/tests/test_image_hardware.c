/* SPDX-License-Identifier: MIT */
/* Images against this processor's own save and restore instructions. */
#include <cpuid.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fpu/tests/images.h"

#define ROUNDS                 2000
#define REQUEST_AMX_PERMISSION 0x1023
#define TILEDATA_COMPONENT     18
#define FCW_DEFINED            0x1f3f
#define FSW_STORED             0x7f7f /* the processor works out ES and B */

#define EACH_LOW  ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
#define EACH_HIGH ".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"

/* The registers, as instructions other than XSAVE see them. */
struct registers {
    uint8_t vectors[32][64];
    uint16_t masks[8];
    uint32_t mxcsr, pkru;
    struct {
        uint16_t fcw, unused1, fsw, unused2, ftw, unused3, pointers[8];
        uint8_t st[8][10];
    } x87;
};

static struct specimen a, b, dirt, own;
static uint64_t host_features; /* those that we load */
static uint64_t has_pkru;      /* the kernel may save PKRU and still leave RDPKRU off */
static sigjmp_buf recovery;

static void prepare(enum vfpu_form form)
{
    const uint64_t wanted =
        VFPU_FEATURES_LEGACY | VFPU_FEATURE_AVX | VFPU_FEATURES_AVX512 | VFPU_FEATURE_PKRU;
    unsigned eax = 0, ebx, ecx, edx;
    uint64_t seed = 99;

    assert_ok(vfpu_layout_host(&own.layout));
    if (vfpu_layout_form(&own.layout) == VFPU_FORM_FXSAVE)
        test_skip("this processor has no XSAVE");
    __get_cpuid_count(0xd, 1, &eax, &ebx, &ecx, &edx);
    if (form == VFPU_FORM_COMPACTED && !(eax & bit_XSAVEC))
        test_skip("this processor has no compacted form");
    host_features = vfpu_layout_features(&own.layout) & wanted;
    has_pkru = __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && ecx & bit_OSPKE &&
               host_features & VFPU_FEATURE_PKRU;
    specimen_init(&own, NULL, VFPU_FORM_STANDARD, host_features);
    specimen_init(&dirt, NULL, VFPU_FORM_STANDARD, host_features);
    specimen_scramble(&dirt, 0, &seed);
    specimen_poke(&dirt, XSTATE_BV_OFFSET, 8, host_features & ~VFPU_FEATURE_PKRU);
}

static void start(struct specimen *specimen, enum vfpu_form form)
{
    specimen_init(specimen, NULL, form, form == VFPU_FORM_FXSAVE ? 0 : host_features);
}

/* Key 0 guards all our memory, so it must stay open. */
static void keep_key_0(struct specimen *specimen)
{
    size_t offset, size;

    if (vfpu_layout_component(&specimen->layout, 9, &offset, &size) == 0)
        specimen->bytes[offset] &= ~3;
}

/* One statement, so that the compiler never meets the loaded state. */
static struct registers load(const struct specimen *specimen)
{
    struct registers seen = {0};
    uint64_t fxsave = vfpu_layout_form(&specimen->layout) == VFPU_FORM_FXSAVE;

    __asm__ volatile(
        "mov %k[features], %%eax; xor %%edx, %%edx\n"
        "xsave64 (%[own]); xrstor64 (%[dirt])\n"
        "test %[fxsave], %[fxsave]; jz 1f; fxrstor64 (%[image]); jmp 2f\n"
        "1: xrstor64 (%[image])\n"
        "2: stmxcsr %c[mxcsr](%[seen]); fnsave %c[x87](%[seen])\n" EACH_LOW
        "movdqu %%xmm\\n, 64*\\n(%[seen])\n.endr\n"
        "test %[fxsave], %[fxsave]; jnz 5f\n"
        "test $4, %[features]; jz 3f\n" EACH_LOW "vmovdqu %%ymm\\n, 64*\\n(%[seen])\n.endr\n"
        "3: test $0x80, %[features]; jz 4f\n" EACH_LOW
        "vmovdqu64 %%zmm\\n, 64*\\n(%[seen])\n.endr\n" EACH_HIGH
        "vmovdqu64 %%zmm\\n, 64*\\n(%[seen])\n.endr\n"
        ".irp n,0,1,2,3,4,5,6,7\nkmovw %%k\\n, %c[masks]+2*\\n(%[seen])\n.endr\n"
        "4: test %[pku], %[pku]; jz 5f\n"
        "xor %%ecx, %%ecx; rdpkru; mov %%eax, %c[pkru](%[seen])\n"
        "5: mov %k[features], %%eax; xor %%edx, %%edx; xrstor64 (%[own])"
        :
        :
        [features] "r"(host_features), [own] "r"(own.bytes), [dirt] "r"(dirt.bytes),
        [image] "r"(specimen->bytes), [seen] "r"(&seen), [fxsave] "r"(fxsave), [pku] "r"(has_pkru),
        [mxcsr] "i"(offsetof(struct registers, mxcsr)), [x87] "i"(offsetof(struct registers, x87)),
        [masks] "i"(offsetof(struct registers, masks)), [pkru] "i"(offsetof(struct registers, pkru))
        : "rax", "rcx", "rdx", "cc", "memory");
    /* An interrupt between the load and FNSAVE may change these, on some processors. */
    memset(seen.x87.pointers, 0, sizeof(seen.x87.pointers));
    seen.x87.fcw &= FCW_DEFINED;
    seen.x87.fsw &= FSW_STORED;
    return seen;
}

static void assert_same(const void *seen, const void *expected, size_t size, const char *what)
{
    if (memcmp(seen, expected, size) != 0)
        ck_abort_msg("%s differs", what);
}

static void assert_number(uint64_t seen, uint64_t expected, const char *what)
{
    if (seen != expected)
        ck_abort_msg("%s is %#lx, not %#lx", what, seen, expected);
}

static void assert_reads_as_loaded(const struct specimen *image)
{
    const struct registers seen = load(image);
    uint64_t features = vfpu_layout_features(&image->layout);
    bool wide = features & VFPU_FEATURE_HI16_ZMM, avx = features & VFPU_FEATURE_AVX;
    size_t width = wide ? 64 : avx ? 32 : 16;
    enum vfpu_register reg = wide ? VFPU_REG_ZMM : avx ? VFPU_REG_YMM : VFPU_REG_XMM;
    uint8_t value[64];

    assert_number(specimen_get(image, VFPU_REG_FCW, 0, 2) & FCW_DEFINED, seen.x87.fcw, "FCW");
    assert_number(specimen_get(image, VFPU_REG_FSW, 0, 2) & FSW_STORED, seen.x87.fsw, "FSW");
    assert_number(specimen_get(image, VFPU_REG_FTW_FULL, 0, 2), seen.x87.ftw, "the tag word");
    assert_number(specimen_get(image, VFPU_REG_MXCSR, 0, 4), seen.mxcsr, "MXCSR");
    for (unsigned i = 0; i < 8; i++) {
        assert_ok(vfpu_image_get(IMAGE(image), VFPU_REG_ST, i, value, 10));
        assert_same(value, seen.x87.st[i], 10, "an x87 register");
        if (wide)
            assert_number(specimen_get(image, VFPU_REG_K, i, 8) & 0xffff, seen.masks[i], "a mask");
    }
    for (unsigned i = 0; i < (wide ? 32 : 16); i++) {
        assert_ok(vfpu_image_get(IMAGE(image), reg, i, value, width));
        assert_same(value, seen.vectors[i], width, "a vector register");
    }
    if (has_pkru && features & VFPU_FEATURE_PKRU)
        assert_number(specimen_get(image, VFPU_REG_PKRU, 0, 4), seen.pkru, "PKRU");
}

START_TEST(sizes_and_mask_are_the_processors_own)
{
    unsigned eax, size = 0, ecx, edx;

    prepare(VFPU_FORM_STANDARD);
    assert_ok(vfpu_layout_host(&a.layout));
    __get_cpuid_count(0xd, 0, &eax, &size, &ecx, &edx);
    ck_assert_uint_eq(vfpu_layout_size(&a.layout), size);
    __asm__ volatile("fxsave64 %0" : "=m"(a.bytes));
    ck_assert_uint_eq(vfpu_layout_mxcsr_mask(&a.layout) & ~specimen_peek(&a, 28, 4), 0);
}

START_TEST(registers_read_as_they_load)
{
    /* Random bits are nearly always a normal number or an unnormal. */
    static const uint8_t rare[][10] = {
        {0}, {1}, {[7] = 0x80}, {[7] = 0x80, 0xff, 0x7f}, {[9] = 0x80}};
    uint64_t seed = 1;

    prepare(_i);
    start(&a, _i);
    assert_reads_as_loaded(&a);
    for (int round = 0; round < ROUNDS; round++) {
        specimen_scramble(&a, UINT64_MAX, &seed);
        keep_key_0(&a);
        memcpy(a.bytes + 32 + 16 * (round % 8), rare[round % COUNT_OF(rare)], 10);
        assert_ok(vfpu_image_validate(IMAGE(&a)));
        assert_reads_as_loaded(&a);
    }
}

START_TEST(conversions_load_to_the_same_registers)
{
    enum vfpu_form from = _i / 3, to = _i % 3;
    bool legacy = from == VFPU_FORM_FXSAVE || to == VFPU_FORM_FXSAVE;
    uint64_t seed = 2;

    prepare(from > to ? from : to);
    start(&a, from);
    start(&b, to);
    for (int round = 0; round < ROUNDS; round++) {
        specimen_scramble(&a, legacy ? VFPU_FEATURES_LEGACY : UINT64_MAX, &seed);
        keep_key_0(&a);
        assert_ok(vfpu_image_convert(IMAGE(&b), IMAGE(&a), NULL));

        const struct registers before = load(&a), after = load(&b);

        assert_same(&after, &before, sizeof(before), "the loaded state");
    }
}

START_TEST(what_is_set_is_what_loads)
{
    const uint8_t value[16] = {1, 2, 3, [15] = 4}, zeros[16] = {0};

    prepare(_i);
    start(&a, _i);
    specimen_set(&a, VFPU_REG_MXCSR, 0, 4, 0x7f80);
    ck_assert_uint_eq(load(&a).mxcsr, 0x7f80);
    assert_ok(vfpu_image_reset(IMAGE(&a), UINT64_MAX));
    ck_assert_uint_eq(load(&a).mxcsr, 0x1f80);

    if (_i != VFPU_FORM_FXSAVE)
        memset(a.bytes + XMM_OFFSET, 0xcc, 16 * 16);
    assert_ok(vfpu_image_set(IMAGE(&a), VFPU_REG_XMM, 3, value, sizeof(value)));

    const struct registers seen = load(&a);

    for (unsigned i = 0; i < 16; i++)
        ck_assert_mem_eq(seen.vectors[i], i == 3 ? value : zeros, 16);
    ck_assert_uint_eq(seen.x87.fcw, 0x037f & FCW_DEFINED);
    ck_assert_uint_eq(seen.x87.ftw, 0xffff);
}

START_TEST(tags_after_fld1)
{
    specimen_init(&a, NULL, VFPU_FORM_FXSAVE, 0);
    __asm__ volatile("fninit; fld1; fxsave64 %0; fninit" : "+m"(a.bytes));
    ck_assert_uint_eq(specimen_get(&a, VFPU_REG_FTW, 0, 1), 0x80);
    ck_assert_uint_eq(specimen_get(&a, VFPU_REG_FTW_FULL, 0, 2), 0x3fff);
}

/* Loads `from`, and saves it to `to` in that one's form. */
static void resave(struct specimen *to, const struct specimen *from)
{
    __asm__ volatile("xsave64 (%0); xrstor64 (%1)\n"
                     "test %3, %3; jz 1f; xsavec64 (%2); jmp 2f\n"
                     "1: xsave64 (%2)\n"
                     "2: xrstor64 (%0)"
                     :
                     : "r"(own.bytes), "r"(from->bytes), "r"(to->bytes),
                       "r"((int)(vfpu_layout_form(&to->layout) == VFPU_FORM_COMPACTED)),
                       "a"((uint32_t)host_features), "d"(0)
                     : "cc", "memory");
}

START_TEST(what_the_processor_saves_means_the_same)
{
    uint64_t seed = 3;

    prepare(_i);
    if (syscall(SYS_arch_prctl, REQUEST_AMX_PERMISSION, TILEDATA_COMPONENT) == 0)
        host_features |= VFPU_FEATURE_TILEDATA;
    start(&a, VFPU_FORM_STANDARD);
    start(&b, _i);
    for (int round = 0; round < ROUNDS; round++) {
        specimen_scramble(&a, UINT64_MAX, &seed);
        keep_key_0(&a);
        /* Processors differ in what they keep of the x87 pointers and the reserved bits. */
        memset(a.bytes + 6, 0, MXCSR_OFFSET - 6);
        specimen_poke(&a, 0, 4, (test_random(&seed) & 0x7f3f0f00) | 0x7f);
        /* A save skips unused components, and leaves there what was there. */
        specimen_scramble(&b, UINT64_MAX, &seed);
        specimen_poke(&b, 6, 2, 0); /* QEMU's XSAVE does not write FOP */
        resave(&b, &a);
        assert_ok(vfpu_image_validate(IMAGE(&b)));
        assert_number(specimen_differences(&a, &b), 0, "the mask of differences");
    }

    memset(b.bytes + XCOMP_BV_OFFSET + 8, 0xcc, HEADER_END - XCOMP_BV_OFFSET - 8);
    resave(&b, &a);
    assert_error(vfpu_image_validate(IMAGE(&b)), VFPU_ERESERVED);
}

static void recover(int signal)
{
    siglongjmp(recovery, signal);
}

static bool faults(const struct specimen *specimen)
{
    if (sigsetjmp(recovery, 1))
        return true;
    load(specimen);
    return false;
}

START_TEST(what_is_accepted_loads_without_a_fault)
{
    static const size_t targets[] = {MXCSR_OFFSET, XSTATE_BV_OFFSET, XCOMP_BV_OFFSET, 528};
    const struct sigaction action = {.sa_handler = recover};
    unsigned accepted = 0, prevented = 0;
    uint64_t seed = 4;

    prepare(_i);
    start(&a, _i);
    ck_assert_int_eq(sigaction(SIGSEGV, &action, NULL), 0);
    for (int round = 0; round < 2 * ROUNDS; round++) {
        uint64_t flip = test_random(&seed) % (round & 4 ? 10 : 64);

        /* Without PKRU, which a change to XCOMP_BV would move onto bytes that close key 0. */
        specimen_scramble(&a, ~VFPU_FEATURE_PKRU, &seed);
        a.bytes[targets[round % COUNT_OF(targets)] + flip / 8] ^= 1 << flip % 8;
        keep_key_0(&a);
        if (vfpu_image_validate(IMAGE(&a)) == 0) {
            accepted++;
            if (faults(&a))
                ck_abort_msg("round %d was accepted, and faulted", round);
            assert_reads_as_loaded(&a);
        } else if (vfpu_image_validate(IMAGE(&a)) != VFPU_EFORM) {
            prevented += faults(&a);
        }
    }
    ck_assert_uint_gt(accepted, ROUNDS / 10);
    if (prevented == 0 && getenv("FPUVM_EMULATED"))
        test_skip("the emulator loads even what a processor refuses");
    ck_assert_uint_gt(prevented, ROUNDS / 50);
}

void add_tests(TCase *tests)
{
    const int forms = VFPU_FORM_COMPACTED + 1;

    tcase_add_test(tests, sizes_and_mask_are_the_processors_own);
    tcase_add_loop_test(tests, registers_read_as_they_load, 0, forms);
    tcase_add_loop_test(tests, conversions_load_to_the_same_registers, 0, forms * forms);
    tcase_add_loop_test(tests, what_is_set_is_what_loads, 0, forms);
    tcase_add_test(tests, tags_after_fld1);
    tcase_add_loop_test(tests, what_the_processor_saves_means_the_same, VFPU_FORM_STANDARD, forms);
    tcase_add_loop_test(tests, what_is_accepted_loads_without_a_fault, 0, forms);
}
