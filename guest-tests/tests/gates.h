/* What the tests of the gates share. */
#ifndef GUEST_TESTS_TESTS_GATES_H
#define GUEST_TESTS_TESTS_GATES_H

#include "guest-tests/tests/machine.h"

#define BEHIND_PATCH "--gate patch --policy lazy --slice 0"

/* Two of the mixer's program for that seed take turns, and must print what they do natively. */
void gates_match_mixed(int seed);

struct workload {
    const char *name;
    const char *command; /* a guest; $S/input is some thousand numbers, and it may create $S/made */
    bool timed;          /* its counts depend on the clock */
};

/* Runs each behind both gates, inside QEMU if this host lacks `ts`, prints the traps, and fails
 * where `patch` takes too many. */
void gates_compare(const struct workload *workloads, size_t count);

#endif
