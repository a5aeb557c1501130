/*
 * The way from a guest to what all guests share. Each part belongs to the module that defines it,
 * and the machine's one lock guards them all.
 */
#ifndef VMM_COMMONS_H
#define VMM_COMMONS_H

#include "vmm/config.h"
#include "vmm/result.h"

struct commons {
    const struct machine_config *config;
    const struct run_config *run;
    struct run_result *result;
    const struct host *host;
    const struct gate *gate;
    const struct vfpu_layout *layout; /* of a signal frame's image, and of a save area's front */
    struct guest *guests;
    struct lock *lock;
    struct sched *sched;
    struct futexes *futexes;
    struct memory *memory;
    struct vdso *vdso;
    struct dirs *dirs;
    struct host_streams *streams;
};

#endif
