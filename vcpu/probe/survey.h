/* What guests really get on this host, whatever KVM was told to give them. */
#ifndef VCPU_SURVEY_H
#define VCPU_SURVEY_H

#include "vcpu/probe/probe.h"

/*
 * Fills in the rest of `host`, which is the probe's VM's, before the guests' vCPUs are created.
 * Fails if the host does not enforce features that were asked for by name, or if it lets guests
 * reach state that saves and restores do not move.
 */
bool survey_host(struct probe *probe, struct host *host, struct failure *failure);

#endif
