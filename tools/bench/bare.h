/*
 * The least that KVM needs for two contexts to take turns: the baseline of the monitor's
 * benchmarks. It shares no code with the monitor, so that a slow way of ours cannot hide in it.
 */
#ifndef TOOLS_BENCH_BARE_H
#define TOOLS_BENCH_BARE_H

#include <stdbool.h>
#include <stdint.h>

/* How a context's `syscall` gets to the host, and how the next context gets in. */
enum bare_way {
    BARE_HALT,       /* `hlt` in ring 0, which PVM reaches by a page fault; the host writes CR3 */
    BARE_PORT,       /* `out`, in whichever ring `syscall` arrives; the host writes CR3 */
    BARE_QUICK_PORT, /* the same, on a thread that keeps CPUID faulting on, which spares PVM work */
    BARE_SYSRET,     /* `hlt`; ring 0 loads CR3 and returns. Only where ring 0 is native */
    BARE_WAYS,
};

extern const char *const bare_way_names[BARE_WAYS];

/* A VM with one vCPU. Each context loops over one SSE instruction and `syscall`. */
struct bare;

/* NULL, with errno, on failure. */
struct bare *bare_create(enum bare_way way);
void bare_destroy(struct bare *bare);

/* Around a loop of runs. False if the host lacks the way. The thread may not run CPUID between. */
bool bare_begin(const struct bare *bare);
void bare_end(const struct bare *bare);

/* Runs context 0 or 1 up to its call. False, with errno; ENOTSUP if the host lacks the way. */
bool bare_run(struct bare *bare, unsigned context);

/* Saves the other context's FPU state, and restores this one's. */
bool bare_move_fpu(struct bare *bare, unsigned context);

#endif
