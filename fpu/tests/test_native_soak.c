/* SPDX-License-Identifier: MIT */
/*
 * Many switches on this processor's registers, with no wrong bit and flat memory. `make
 * soak-native` makes them 10^9. Each context has random values in every register, and counts its
 * slices in XMM15. A wrong bit would stay wrong, so all the rest are compared only now and then.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "fpu/core/x86.h"
#include "fpu/tests/images.h"
#include "fpu/tests/rig.h"

#define CONTEXTS      5
#define SWITCHES      500000
#define AUDIT_ODDS    256
#define GROWTH_MAX_KB 256
#define COUNT_OFFSET  (XMM_OFFSET + 15 * 16)

static struct task {
    struct vfpu_context context;
    _Alignas(64) uint8_t area[RIG_AREA_SIZE];
    struct specimen expected;
    uint64_t count;
} tasks[CONTEXTS];

static struct rig rig;
static struct specimen seen;
static uint64_t seed = 1, features;

static void create(struct task *task)
{
    task->expected.layout = seen.layout;
    specimen_randomize(&task->expected, test_random(&seed) | VFPU_FEATURE_SSE, &seed);
    task->count = specimen_peek(&task->expected, COUNT_OFFSET, 8);
    REQUIRE_OK(vfpu_native_area_init(&rig.native, task->area, sizeof(task->area)));
    REQUIRE_OK(vfpu_native_import(&rig.native, task->area, IMAGE(&task->expected), NULL));
    vfpu_context_init(&task->context, task->area, test_random(&seed) % 8 == 0);
}

static void count_slice(struct task *task)
{
    uint64_t count;

    rig_use(&rig);
    __asm__ volatile("movlps %%xmm15, %0" : "=m"(count));
    REQUIRE_RESULT(count, task->count);
    task->count++;
    __asm__ volatile("movlps %0, %%xmm15" : : "m"(task->count));
}

/* Then another context ends, and a new one or a clone of this one takes its place. */
static void audit(struct task *task, struct task *other)
{
    struct vfpu_borrow borrow;

    __asm__ volatile("xsave64 %0" : "+m"(seen.bytes) : "a"(features), "d"(0));
    REQUIRE_OK(vfpu_borrow_begin(&rig.cpu, &borrow, NULL)); /* libc uses the registers */
    specimen_poke(&task->expected, COUNT_OFFSET, 8, task->count);
    REQUIRE_RESULT(specimen_differences(&seen, &task->expected), 0);
    if (other != task && test_random(&seed) % 16 == 0) {
        REQUIRE_OK(vfpu_context_end(&rig.cpu, &other->context));
        create(other);
        if (test_random(&seed) % 2) {
            REQUIRE_OK(vfpu_context_clone(&rig.cpu, &other->context, &task->context,
                                          vfpu_native_area_size(&rig.native)));
            other->expected = task->expected;
            other->count = task->count;
        }
    }
    REQUIRE_OK(vfpu_borrow_end(&rig.cpu, &borrow));
}

/* Returns how many switches the library counted. */
static uint64_t soak(const char *policy_name, enum vfpu_native_method method, uint64_t switches)
{
    struct vfpu_policy policy = rig_policy(policy_name);
    struct vfpu_stats stats;

    rig_real(&rig, &policy, method, 0);
    for (size_t i = 0; i < CONTEXTS; i++)
        create(&tasks[i]);
    for (size_t turn = 0; switches--;) {
        uint64_t dice = test_random(&seed);

        turn = (turn + 1 + (dice >> 32) % (CONTEXTS - 1)) % CONTEXTS;
        REQUIRE_OK(vfpu_cpu_switch(&rig.cpu, &tasks[turn].context));
        if (dice >> 16 & 3) {
            count_slice(&tasks[turn]);
            if (dice % AUDIT_ODDS == 0)
                audit(&tasks[turn], &tasks[test_random(&seed) % CONTEXTS]);
        }
        REQUIRE_OK(vfpu_cpu_exit(&rig.cpu));
    }
    REQUIRE_OK(vfpu_cpu_flush(&rig.cpu));
    __asm__ volatile("fninit");
    vfpu_cpu_stats(&rig.cpu, &stats);
    return stats.slices;
}

static long peak_kb(void)
{
    struct rusage usage;

    ck_assert_int_eq(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_maxrss;
}

START_TEST(no_wrong_bit_and_flat_memory)
{
    const char *asked = getenv("FPUVM_SOAK_NATIVE_SWITCHES");
    uint64_t wanted = asked ? strtoull(asked, NULL, 10) : SWITCHES, made = 0;
    struct vfpu_native_config config;
    long settled = 0;

    vfpu_native_probe(&config);
    if (config.method == VFPU_NATIVE_FXSAVE)
        test_skip("this processor has no XSAVE");
    features = config.features & (FEATURES_GATED | VFPU_FEATURE_PKRU);
    specimen_init(&seen, NULL, VFPU_FORM_STANDARD, features);

    bool has_xsavec = x86_cpuid(LEAF_XSAVE, 1).eax & 2;
    const enum vfpu_native_method methods[] = {
        config.method, has_xsavec ? VFPU_NATIVE_XSAVEC : config.method, VFPU_NATIVE_XSAVE};

    for (unsigned round = 0, policy = 0; made < wanted; round++) {
        made += soak(vfpu_policy_name(policy), methods[round % COUNT_OF(methods)], wanted / 42 + 1);
        policy = vfpu_policy_name(policy + 1) ? policy + 1 : 0;
        if (made < wanted / 4)
            settled = peak_kb();
    }
    if (asked)
        printf(
            "%lu switches; peak memory %ld KiB after a quarter of them, and %ld KiB at the end\n",
            made, settled, peak_kb());
    fflush(stdout);
    ck_assert_int_le(peak_kb(), settled + GROWTH_MAX_KB);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, no_wrong_bit_and_flat_memory);
}
