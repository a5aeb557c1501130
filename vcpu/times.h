/*
 * Where a vCPU's thread spends its time outside KVM_RUN. An exit's time runs from KVM_RUN's return
 * to the next KVM_RUN or sleep, less the saves and restores between, so no time is counted twice.
 */
#ifndef VCPU_TIMES_H
#define VCPU_TIMES_H

#include "vcpu/context.h"

/* The exit reasons come first. */
enum {
    TIMED_SAVE = EXIT_REASONS,
    TIMED_RESTORE,
    TIMED_KINDS,
};

extern const char *const timed_names[TIMED_KINDS];

/* Each power of two has 16 buckets, so a quantile is right within about 3%. */
#define BUCKET_BITS 4
#define BUCKETS     (36 << BUCKET_BITS)

/* In ticks of the time-stamp counter, which is read in a third of the time that a clock is. */
struct times {
    uint64_t first_ticks, first_ns; /* from which the length of a tick is found */
    uint64_t exit_start;
    unsigned exit_kind; /* TIMED_KINDS while no exit is being timed */
    struct histogram {
        uint64_t total, max, buckets[BUCKETS];
    } kinds[TIMED_KINDS];
};

struct time_summary {
    uint64_t count, total_ns, median_ns, p99_ns, max_ns;
};

static inline uint64_t times_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

void times_reset(struct times *times);

/* An exit's reason is known only after its time has begun to run. */
static inline void times_begin_exit(struct times *times)
{
    times->exit_start = times_ticks();
}

static inline void times_name_exit(struct times *times, enum exit_reason reason)
{
    times->exit_kind = reason < EXIT_REASONS ? (unsigned)reason : (unsigned)TIMED_KINDS;
}

/* Does nothing if no exit is being timed. */
void times_end_exit(struct times *times);

/* For a save or a restore that began at that tick, and ends now. */
void times_add_move(struct times *times, unsigned kind, uint64_t start);

void times_merge(struct times *sum, const struct times *part);
void times_summarize(const struct times *times, struct time_summary summaries[TIMED_KINDS]);

#endif
