/* test_evidence_mixed, with more seeds. */
#include "vcpu/tests/mixed.h"

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, agrees_with_the_mixer, MIXED_QUICK, MIXED_ALL);
}
