/*
 * The machine: guests with separate address spaces, taking turns on a few vCPUs.
 *
 *     machine_create, machine_run, [machine_reset, machine_run]..., machine_destroy
 */
#ifndef VMM_MACHINE_H
#define VMM_MACHINE_H

#include "vcpu/probe/costs.h"
#include "vmm/config.h"
#include "vmm/result.h"
#include "vmm/task/names.h"

struct machine;

/* Loads the guests, ready to run. NULL on failure. */
struct machine *machine_create(const struct machine_config *config, struct failure *failure);
void machine_destroy(struct machine *machine);

/* If the policy weighs costs, measures those that it leaves open. Not during a run. */
bool machine_price(struct machine *machine, struct vfpu_policy *policy, struct failure *failure);

/* Likewise, what a kernel would pay on this processor. All are NAN unless ring 0 is native. */
bool machine_price_kernel(struct machine *machine, struct costs *costs, struct failure *failure);

/*
 * Runs until every guest has ended, or the run is cut short. Fails for CUT_DEADLOCK and CUT_ERROR.
 * In every case machine_result() then has what was counted. SIGPIPE must be ignored.
 */
bool machine_run(struct machine *machine, const struct run_config *run, struct failure *failure);

/* Cuts the run short. For any thread, and signal handlers. The first reason stands. */
void machine_stop(struct machine *machine, enum cut reason);

/* Puts every guest back to its first moment, with fresh FPU state and no counts. */
bool machine_reset(struct machine *machine, struct failure *failure);

/* Valid until the next reset. */
const struct run_result *machine_result(const struct machine *machine);

const struct machine_config *machine_config(const struct machine *machine);
const struct host *machine_host(const struct machine *machine);
const struct gate *machine_gate(const struct machine *machine);
/* How many files the patch gate has gathered evidence for. */
size_t machine_scans(const struct machine *machine);
/* How many of KVM's memory slots it has. */
unsigned machine_slots(const struct machine *machine);
/* Whether guests can reach any of the host's files: by --dir, or as dynamic programs or scripts. */
bool machine_shows_files(const struct machine *machine);

#endif
