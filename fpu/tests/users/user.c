/* SPDX-License-Identifier: MIT */
/* A small user of every part of the library. With KERNEL defined, of all but the KVM back end. */
#include <vfpu/copy.h>
#include <vfpu/kvm.h>
#include <vfpu/native.h>

static struct vfpu_native native;
static struct vfpu_cpu cpu;
static struct vfpu_context a, b;
static __attribute__((aligned(64))) char a_area[16384], b_area[16384];

int main(void)
{
    struct vfpu_native_config config;
    struct vfpu_backend backend;
    struct vfpu_policy policy;
    struct vfpu_stats stats;
    unsigned long value = 0x1234;

#ifndef KERNEL
    vfpu_kvm_backend(&backend);
#endif
    a_area[9999] = 1;
    vfpu_memcpy(b_area, a_area, sizeof(a_area));
    vfpu_native_probe(&config);
    if (!b_area[9999] || vfpu_version() != VFPU_VERSION ||
        vfpu_native_init(&native, &config, &backend) || vfpu_policy_parse(&policy, "eager", NULL) ||
        vfpu_cpu_init(&cpu, &policy, &backend, &native) ||
        vfpu_native_area_init(&native, a_area, sizeof(a_area)))
        return 1;

    /* However the library was compiled, it must keep out of a live register. */
    vfpu_context_init(&a, a_area, 0);
    if (vfpu_cpu_switch(&cpu, &a))
        return 2;
    __asm__ volatile("movq %0, %%xmm0" : : "r"(value));
    vfpu_cpu_stats(&cpu, &stats);
    vfpu_context_init(&b, b_area, 0);
    if (vfpu_native_area_init(&native, b_area, sizeof(b_area)) || vfpu_cpu_switch(&cpu, &b) ||
        vfpu_cpu_switch(&cpu, &a))
        return 3;
    __asm__ volatile("movq %%xmm0, %0" : "=r"(value));
    return value == 0x1234 ? 0 : 4;
}
