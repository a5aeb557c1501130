/* Installed programs give their native output, side by side, under each kind of policy. */
#include "guest-tests/tests/installed.h"

START_TEST(they_run_together)
{
    installed_match(installed_policies[_i], "--slice 1ms");
}
END_TEST

/* So that one which was left out is counted as skipped. */
START_TEST(each_took_part)
{
    if (!*installed_path(installed[_i].program))
        test_missing("%s is not installed, or could not be built", installed[_i].program);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, they_run_together, 0, COUNT_OF(installed_policies));
    tcase_add_loop_test(tests, each_took_part, 0, COUNT_OF(installed));
}
