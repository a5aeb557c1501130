/*
 * Guests' clocks. With a vDSO they run on the time-stamp counter, steered to follow the host's, and
 * the system calls read them too, so that both agree. Without one they are the host's own.
 */
#ifndef VMM_VDSO_H
#define VMM_VDSO_H

#include "vcpu/vcpu.h"
#include "vmm/mm/space.h"

/* It starts from zeros, which means that there is none. */
struct vdso {
    struct source *source;
    struct vdso_page *page;
    uint64_t first_ticks, first_ns; /* on the host's clocks, from which the rate is measured */
    uint64_t rate, steered_ns;
};

/* Leaves none where guests' counters cannot be trusted. Release with vdso_destroy() in any case. */
bool vdso_create(struct vdso *vdso, struct memory *memory, const struct vcpu *vcpus, unsigned count,
                 struct failure *failure);
void vdso_destroy(struct vdso *vdso);

/* Maps it at VDSO_START, if there is one. Returns 0 or -errno. */
int vdso_map(const struct vdso *vdso, struct space *space);

/* Call before entering a guest. The clocks are then not behind the host's. */
void vdso_steer(struct vdso *vdso, uint64_t now);

/* What a clock that is no CPU clock reads for guests. It never runs backward, unless the host's
 * does. */
uint64_t vdso_read(struct vdso *vdso, clockid_t clock);

#endif
