/*
 * One KVM vCPU, on which contexts take turns. It settles FPU traps itself, and returns every other
 * exit as an event. One host thread drives it, from vcpu_attach() to vcpu_detach().
 */
#ifndef VCPU_VCPU_H
#define VCPU_VCPU_H

#include <poll.h>
#include <stdatomic.h>
#include <sys/types.h>
#include <vfpu/kvm.h>

#include "vcpu/clock.h"
#include "vcpu/context.h"
#include "vcpu/gate/gate.h"
#include "vcpu/times.h"

/* Not an exception: the host had no page to give, as past the end of a mapped file. */
#define VECTOR_NO_PAGE VECTOR_COUNT

struct event {
    enum exit_reason reason; /* never EXIT_FPU_TRAP */
    unsigned vector;         /* these three describe a fault */
    uint32_t error;
    uint64_t address; /* for EXIT_SCAN, in the page that must be examined, or 0 if none must */
    /* The traps that were settled on the way, which is seldom more than one, and the last of them.
     */
    unsigned traps;
    uint64_t trap_address, trap_ns;
};

/* The gate is closed while either of these wants it so. */
enum closer {
    CLOSED_BY_POLICY = 1,
    CLOSED_BY_WATCH = 2, /* from a watched slice's start to its first use of the FPU */
};

struct vcpu {
    struct vfpu_kvm kvm;
    const struct vm *vm;
    unsigned index;
    int fd, stats_fd;
    struct kvm_run *run;
    struct ring0_cpu *ring0;
    struct vfpu_backend moves; /* the library's own save and restore, which ours time */
    void *initial_area;
    struct context *current;
    struct gate gate;
    unsigned closers; /* the gate's whole state: each entry derives CR0.TS and CR3 from it */
    bool watching;
    bool exited;       /* the library has yet to hear of the last exit */
    bool stale_events; /* KVM may hold an exception or a shadow that is not the next context's */
    uint64_t deadline_ns;
    timer_t timer;
    _Atomic pid_t thread; /* 0 while detached */
    struct vfpu_cpu fpu;
    struct times times;
};

static inline const struct vcpu *vcpu_of_fpu(const struct vfpu_cpu *fpu)
{
    return (const struct vcpu *)((const char *)fpu - offsetof(struct vcpu, fpu));
}

/* After a failure too, release it with vcpu_destroy(), which also takes a zeroed struct. */
bool vcpu_create(struct vcpu *vcpu, struct vm *vm, unsigned index, struct failure *failure);
void vcpu_destroy(struct vcpu *vcpu);

/*
 * Starts afresh, with clean registers and no counts. No context may be live on the vCPU. While it
 * is `watching`, every slice's first use of the FPU traps, whether the policy hears of it or not.
 */
bool vcpu_set_policy(struct vcpu *vcpu, const struct vfpu_policy *policy, const struct gate *gate,
                     bool watching, struct failure *failure);

/* With the initial FPU state and zeroed registers, for any vCPU like this. False: out of memory. */
bool vcpu_create_context(const struct vcpu *vcpu, struct context *context, uint32_t domain);
void vcpu_destroy_context(struct context *context);

/*
 * The next seven may wait for another vCPU's vcpu_poll(), except for a switch to NULL. They and
 * vcpu_poll() are for the vCPU's own thread.
 */
bool vcpu_switch(struct vcpu *vcpu, struct context *next, struct failure *failure);
bool vcpu_run(struct vcpu *vcpu, struct event *event, struct failure *failure);
/* Brings the current context's save area up to date, and loads it again after a change. */
bool vcpu_read_fpu(struct vcpu *vcpu, struct failure *failure);
bool vcpu_write_fpu(struct vcpu *vcpu, struct failure *failure);
/* For fork: gives a new context all of the current one's registers, and its FPU history. */
bool vcpu_clone(struct vcpu *vcpu, struct context *child, struct failure *failure);
/* For exec: gives the current context the initial FPU state, and no history. */
bool vcpu_reset_fpu(struct vcpu *vcpu, uint32_t domain, struct failure *failure);
/* Ends the current context. */
bool vcpu_end(struct vcpu *vcpu, struct failure *failure);

/* From now on the gate stays open for `context`, which the caller holds. */
void vcpu_pin(struct vcpu *vcpu, struct context *context);

/* While watching: whether the current slice has used the FPU, or is pinned. */
static inline bool vcpu_used_fpu(const struct vcpu *vcpu)
{
    return !(vcpu->closers & CLOSED_BY_WATCH);
}

/* Gives up FPU state that another vCPU waits for. vcpu_run() and vcpu_idle() do it too. */
void vcpu_poll(struct vcpu *vcpu);

/* In interrupt.c. */

bool vcpu_attach(struct vcpu *vcpu, struct failure *failure);
void vcpu_detach(struct vcpu *vcpu);

/* The vCPU that the calling thread drives, or NULL. */
struct vcpu *vcpu_attached(void);

/* Ends the present or the next vcpu_run() or vcpu_idle(). For any thread, and signal handlers. */
void vcpu_kick(struct vcpu *vcpu);

/* Kicks at that time, or NEVER. Any thread may call, but only one at a time. */
void vcpu_set_deadline(struct vcpu *vcpu, uint64_t deadline_ns);

/* Sleeps until a kick, the deadline, or an event on one of `fds`. */
void vcpu_idle(struct vcpu *vcpu, struct pollfd *fds, size_t count, uint64_t deadline_ns);

/* Leave the mark of a kick, with no signal; and clear it, saying whether there was one. */
void vcpu_mark_kick(struct vcpu *vcpu);
bool vcpu_take_kick(struct vcpu *vcpu);

#endif
