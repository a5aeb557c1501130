/* The harness, for tests that include the monitor's headers. */
#ifndef VCPU_TESTS_UNIT_H
#define VCPU_TESTS_UNIT_H

#include <unistd.h>

#include "fpu/tests/harness.h"

/* For a call that fills in a `struct failure failure`. */
#define assert_ok(call) ck_assert_msg((call), "%s", failure.text)

#endif
