/* The evidence in programs that mix code and data, with no KVM. */
#include "vcpu/tests/mixed.h"

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, agrees_with_the_mixer, 0, MIXED_QUICK);
}
