/* SPDX-License-Identifier: MIT */
/* The eager shortcut against the general switch. */
#include <string.h>

#include "fpu/core/shortcut.h"
#include "fpu/tests/rig.h"

#define CONTEXTS 3

/* The same calls, failures and all, on a vCPU that has the shortcut and on one that has lost it. */
START_TEST(the_shortcut_equals_the_general_switch)
{
    static struct rig rigs[2];
    static struct vfpu_context twins[2][CONTEXTS];
    static uint32_t twin_areas[2][CONTEXTS][SLOTS];
    struct vfpu_policy policy = rig_policy(_i % 2 ? "eager" : "always");
    uint64_t seed = 1;
    unsigned taken = 0;

    for (int side = 0; side < 2; side++) {
        rig_simulate(&rigs[side], &policy, _i / 2);
        rigs[side].failure_odds = 16;
        for (unsigned i = 0; i < CONTEXTS; i++)
            rigs[side].ops->create(&rigs[side], &twins[side][i], twin_areas[side][i], i / 2);
    }
    cpu_of(&rigs[1].cpu)->shortcut = false;
    for (uint32_t step = 0; step < 20000; step++) {
        unsigned i = test_random(&seed) % CONTEXTS, action = test_random(&seed) % 16;
        struct vfpu_stats stats[2];
        int results[2];

        taken += shortcut_applies(cpu_of(&rigs[0].cpu), context_of(&twins[0][i]));
        for (int side = 0; side < 2; side++) {
            struct rig *on = &rigs[side];
            struct vfpu_context *context = &twins[side][i];

            results[side] = action == 0   ? vfpu_context_set_ts(&on->cpu, context, step % 4 == 0)
                            : action == 1 ? vfpu_context_read(&on->cpu, context)
                            : action == 2 ? vfpu_cpu_exit(&on->cpu)
                                          : vfpu_cpu_switch(&on->cpu, action == 3 ? NULL : context);
            if (action > 3 && !results[side] && !on->closed)
                on->ops->set(on, SLOT_VECTOR_8, step);
            vfpu_context_stats(context, &stats[side]);
        }
        REQUIRE(results[0] == results[1] && rigs[0].closed == rigs[1].closed &&
                    rigs[0].seed == rigs[1].seed && !memcmp(stats, stats + 1, sizeof(*stats)) &&
                    !memcmp(rigs[0].registers, rigs[1].registers, sizeof(rigs[0].registers)) &&
                    !memcmp(twin_areas[0], twin_areas[1], sizeof(twin_areas[0])),
                "they differ after step %u", step);
    }
    ck_assert_uint_gt(taken, 2000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_shortcut_equals_the_general_switch, 0,
                        2 * RIG_NATIVE_WITH_TILES);
}
