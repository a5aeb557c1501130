/* The `patch` gate's copy of a program's code, in which each FPU instruction raises #UD. */
#ifndef VCPU_PATCH_H
#define VCPU_PATCH_H

#include "vcpu/gate/scan.h"
#include "vcpu/kvm/vm.h"

struct patch {
    const struct scan *scan;
    uint64_t *pages; /* the addresses of the pages that have a site, in order */
    size_t page_count;
    uint64_t frames; /* the physical address of their copies, end to end */
};

/* `scan` must outlive it. Sets errno on failure. Release with patch_destroy() in any case. */
bool patch_create(struct patch *patch, struct vm *vm, const struct code *code,
                  const struct scan *scan);
void patch_destroy(struct patch *patch);

/* The physical address of the copy of the page at `address`, or 0 if it needs none. */
uint64_t patch_frame(const struct patch *patch, uint64_t address);

bool patch_is_site(const struct patch *patch, uint64_t address);

#endif
