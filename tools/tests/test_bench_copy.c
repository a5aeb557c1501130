/* `fpuvm bench copy` runs, and reports each thing that it promises. No speed is asserted. */
#include <string.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"

START_TEST(quick_run_has_every_part)
{
    static const char *const rows[] = {
        "copy,baseline,libc,,,,,,glibc 2.",
        "copy,short mix,\"fleet, unread\",",
        "copy,short mix,\"0 to 16 B, read\",",
        "copy,one short size,\"8 B, read\",",
        "copy,cache edge,\"2 MiB, read\",",
        "copy,target,\"libc, mean\",",
        "copy,target,\"libc, every cell\",",
        "copy,target,best kernel,",
        "copy,target,\"integer, 2 KiB to L2\",",
        "copy,\"2 KiB, partly cached, read, distance 16\",automatic,",
        "copy,kernel/libc,mmx,",
        "copy,worst distance,rep-movs,",
        "copy,linear,\"64 KiB, cold\",",
        "copy,page zero,\"4 KiB, hot\",",
        "copy,borrow crossover,\"hot, aligned\",",
        "copy,threshold,nt_from,",
    };
    struct outcome outcome = test_shell("$FPUVM bench --quick --verbose --format csv copy");

    assert_status(outcome, 0);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_contains(outcome.out, rows[i]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, quick_run_has_every_part);
}
