/* The test that test_evidence_mixed and test_slow_evidence run, each on its own seeds. */
#ifndef VCPU_TESTS_MIXED_H
#define VCPU_TESTS_MIXED_H

#include "guest-tests/mixer/programs.h"
#include "vcpu/tests/truth.h"

START_TEST(agrees_with_the_mixer)
{
    struct coverage coverage = truth_check(linked_program("mixed", _i));

    /* Closing every page would pass that check. */
    ck_assert_uint_gt(coverage.patched, coverage.sites / 32);
}
END_TEST

#endif
