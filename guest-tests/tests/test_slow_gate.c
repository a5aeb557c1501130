/* test_gate, with more seeds and more programs. */
#include "guest-tests/mixer/programs.h"
#include "guest-tests/tests/gates.h"

START_TEST(mixed_programs_give_native_results)
{
    gates_match_mixed(_i);
}
END_TEST

static const struct workload workloads[] = {
    {"python3",
     "/usr/bin/python3 -c 'import decimal, hashlib, os\nfor i in range(50):\n"
     "    os.sched_yield(); os.sched_yield()\n"
     "    print(hashlib.sha256(str(decimal.Decimal(i).sqrt()).encode()).hexdigest())'",
     false},
    {"perl", "perl -e '$| = 1; for (1 .. 50) { syscall 24; syscall 24; print sqrt, qq(\\n) }'",
     false},
    {"mawk", "mawk '{ s += sqrt($1) } NR % 50 == 0 { print s; fflush() }' $S/input", false},
    {"bc", "bc -l $S/sums", false},
    {"xz", "xz -T2 -1 --block-size=4KiB -c $S/input", true},
    {"sqlite3",
     "sqlite3 $S/made 'create table t(x real)' \".import $S/input t\" 'select avg(x) from t'",
     false},
    {"openssl", "openssl dgst -sha256 $S/input", false},
    {"OpenMP", "$S/openmp", false},
    {"Go", "$S/go", true},
    {"Go -s", "$S/go-stripped", true},
    {"busybox sh", "$BUSYBOX sh -c 'i=0; while [ $i -lt 100 ]; do echo $i; i=$((i + 1)); done'",
     false},
    {"busybox awk", "$BUSYBOX awk '{ s += 1 / $1 } NR % 50 == 0 { print s; fflush() }' $S/input",
     false},
    {"musl", "$T/libm-musl rounds=100", false},
    {"musl -s", "$S/musl-stripped rounds=100", false},
};

START_TEST(both_gates_take_the_same_traps)
{
    static const char *const programs[] = {"perl",    "mawk",    "bc", "xz",
                                           "sqlite3", "openssl", "go", "/usr/bin/python3"};

    for (size_t i = 0; i < COUNT_OF(programs); i++)
        test_need_program(programs[i]);
    machine_need("test-guests/libm-musl");
    machine_need("debian/busybox");

    struct run built = machine_shell(
        "set -e; echo 'for (i = 1; i < 100; i++) s(i); halt' >$S/sums; L=guest-tests/languages;"
        "strip -o $S/musl-stripped $T/libm-musl; gcc -O2 -fopenmp -o $S/openmp $L/openmp.c -lm;"
        "export GOCACHE=$S/cache; go build -o $S/go $L/lines.go;"
        "go build -ldflags=-s -o $S/go-stripped $L/lines.go");

    assert_status(built, 0);
    gates_compare(workloads, COUNT_OF(workloads));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, mixed_programs_give_native_results, MIXED_QUICK, MIXED_ALL);
    tcase_add_test(tests, both_gates_take_the_same_traps);
}
