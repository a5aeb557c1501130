/* SPDX-License-Identifier: MIT */
/* A vCPU whose whole register file is one int. */
#include <vfpu/vfpu.h>

static int save(void *registers, void *area)
{
    *(int *)area = *(int *)registers;
    return 0;
}

static int restore(void *registers, const void *area)
{
    *(int *)registers = *(const int *)area;
    return 0;
}

int main(void)
{
    const struct vfpu_backend backend = {.save = save, .restore = restore};
    struct vfpu_policy policy;
    struct vfpu_cpu cpu;
    struct vfpu_context parent, child;
    int registers = 0, areas[2] = {0}, initial = 0;

    vfpu_context_init(&parent, &areas[0], 0);
    if (vfpu_policy_parse(&policy, "eager", NULL) ||
        vfpu_cpu_init(&cpu, &policy, &backend, &registers) || vfpu_cpu_switch(&cpu, &parent))
        return 1;
    registers = 7; /* the parent runs, and then forks */
    vfpu_context_init(&child, &areas[1], 0);
    if (vfpu_context_clone(&cpu, &child, &parent, sizeof(int)) || vfpu_cpu_switch(&cpu, &child) ||
        registers != 7)
        return 1;
    /* The child execs. */
    if (vfpu_context_reset(&cpu, &child, &initial, sizeof(int), 0) || vfpu_cpu_enter(&cpu))
        return 1;
    return registers != 0;
}
