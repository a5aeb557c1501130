/* Sums of libvfpu's statistics, over contexts or vCPUs. */
#ifndef VCPU_STATS_H
#define VCPU_STATS_H

#include <vfpu/vfpu.h>

static inline void stats_add(struct vfpu_stats *sum, const struct vfpu_stats *part)
{
    sum->slices += part->slices;
    sum->traps += part->traps;
    sum->saves += part->saves;
    sum->restores += part->restores;
    sum->preloads += part->preloads;
    sum->owner_hits += part->owner_hits;
    sum->remote_flushes += part->remote_flushes;
    sum->reads += part->reads;
    sum->writes += part->writes;
}

#endif
