/* A VM of its own, in which two tiny contexts prove a gate and measure what things cost. */
#ifndef VCPU_PROBE_H
#define VCPU_PROBE_H

#include "vcpu/vcpu.h"

#define PROBE_CONTEXTS 2

/* It points into itself, and must not move. */
struct probe {
    struct vcpu vcpu;
    struct context contexts[PROBE_CONTEXTS]; /* each loops over one SSE instruction and `syscall` */
    struct paging pagings[PROBE_CONTEXTS];
    struct vm vm;
    struct gate gate;
    unsigned count, turn;
};

/* With 1 to PROBE_CONTEXTS contexts. After a failure too, release it with probe_destroy(). */
bool probe_create(struct probe *probe, const struct host *host, const struct gate *gate,
                  unsigned contexts, struct failure *failure);
void probe_destroy(struct probe *probe);

/* Starts both contexts afresh under a named policy. */
bool probe_start(struct probe *probe, const char *policy, struct failure *failure);

/* In a turn, the next context is switched in, and runs to its system call or a fault. */
bool probe_take_turns(struct probe *probe, uint64_t turns, struct failure *failure);

uint64_t probe_exits(const struct probe *probe, enum exit_reason reason);

/* Medians, in nanoseconds. */
struct costs {
    double exit; /* a system call that changes nothing */
    double trap; /* what a trap adds to a switch; NAN with no gate */
    double save;
    double restore;
};

/* More rounds take longer, and are steadier. */
bool probe_costs(const struct host *host, const struct gate *gate, unsigned rounds,
                 struct costs *costs, struct failure *failure);

#endif
