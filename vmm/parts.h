/* What a machine is made of. Only machine.c and create.c see it whole: the rest have the commons.
 */
#ifndef VMM_PARTS_H
#define VMM_PARTS_H

#include <vfpu/image.h>

#include "vcpu/probe/probe.h"
#include "vmm/fs/dirs.h"
#include "vmm/load/start.h"
#include "vmm/machine.h"
#include "vmm/task/futex.h"
#include "vmm/task/lock.h"
#include "vmm/vdso/vdso.h"

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is one, in an order that reads */
struct machine {
    struct probe probe;
    struct commons commons;
    struct machine_config config;
    struct host host;
    struct vm vm;
    int vm_stats_fd;
    struct vcpu *vcpus;
    struct gate gate;
    struct vfpu_layout layout;
    uint32_t costs[3]; /* of a trap, a save and a restore; 0 until measured */
    struct lock lock;
    struct memory memory;
    struct vdso vdso;
    struct dirs dirs;
    struct first_program *programs;
    size_t program_count;
    struct guest *guests;
    struct guest_result *guest_results;

    /* A reset starts this from zeros. */
    struct run_state {
        struct run_config config;
        struct run_result result;
        struct sched sched;
        struct futexes futexes;
        struct host_streams streams;
    } run;
};

#endif
