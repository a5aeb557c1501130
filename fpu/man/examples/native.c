/* SPDX-License-Identifier: MIT */
/* Two contexts on this thread's own registers. Compile with -mgeneral-regs-only. */
#include <stdlib.h>
#include <vfpu/native.h>

static struct vfpu_native native;
static struct vfpu_cpu cpu;
static struct vfpu_context contexts[2];

int main(void)
{
    struct vfpu_native_config config;
    struct vfpu_backend backend;
    struct vfpu_policy policy;

    vfpu_native_probe(&config);
    if (vfpu_native_init(&native, &config, &backend) || vfpu_policy_parse(&policy, "eager", NULL) ||
        vfpu_cpu_init(&cpu, &policy, &backend, &native))
        return 1;
    for (int i = 0; i < 2; i++) {
        size_t size = vfpu_native_area_size(&native);
        void *area = aligned_alloc(64, size);

        if (!area || vfpu_native_area_init(&native, area, size))
            abort();
        vfpu_context_init(&contexts[i], area, 0);
    }
    for (long turn = 0, seen; turn < 10; turn++) {
        if (vfpu_cpu_switch(&cpu, &contexts[turn % 2]))
            return 1;
        __asm__ volatile("movq %%xmm0, %0; movq %1, %%xmm0" : "=&r"(seen) : "r"(turn));
        if (turn >= 2 && seen != turn - 2)
            return 1;
    }
    return 0;
}
