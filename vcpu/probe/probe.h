/*
 * The probe: a vCPU of its own in the guests' VM, on which two tiny contexts find out how this host
 * behaves. It is apart because a vCPU's CPUID is fixed by its first run, and the guests' CPUID
 * depends on what the probe finds. Use it only while no guest runs.
 */
#ifndef VCPU_PROBE_H
#define VCPU_PROBE_H

#include "vcpu/probe/samples.h"
#include "vcpu/vcpu.h"

#define PROBE_CONTEXTS 2

/* It points into itself, and must not move. */
struct probe {
    struct vcpu vcpu;
    struct context contexts[PROBE_CONTEXTS];
    struct paging pagings[PROBE_CONTEXTS]; /* the second exists only after probe_separate() */
    struct vm *vm;
    uint8_t *data; /* the page that RBX points at */
};

/* After a failure too, release it with probe_destroy(), which also takes a zeroed struct. */
bool probe_create(struct probe *probe, struct vm *vm, struct failure *failure);
void probe_destroy(struct probe *probe);

/* Takes a new vCPU, which gets the host's present CPUID and route. */
bool probe_renew_vcpu(struct probe *probe, struct failure *failure);

/* Gives the second context an address space of its own, from the next probe_start() on. */
bool probe_separate(struct probe *probe, struct failure *failure);

/* Starts both contexts afresh, at sample_loop, under a named policy. */
bool probe_start(struct probe *probe, const char *policy, const struct gate *gate, bool watching,
                 struct failure *failure);

/* Where the contexts have a sample. */
uint64_t probe_address(const uint8_t *sample);

/* Switches to a context, and sets its registers for a sample. */
bool probe_load(struct probe *probe, unsigned context, const uint8_t *sample, uint64_t argument,
                struct failure *failure);

/* Runs the current context up to a call or a fault. The event has the traps of the whole way. */
bool probe_resume(struct probe *probe, struct event *event, struct failure *failure);

/* Both of those. */
bool probe_run(struct probe *probe, unsigned context, const uint8_t *sample, uint64_t argument,
               struct event *event, struct failure *failure);

/* For a sample that any host can run: fails unless it reached its call. */
bool probe_ran(const struct event *event, struct failure *failure);

#endif
