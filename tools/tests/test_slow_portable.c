/* The monitor builds without a warning, and works, on musl and with the headers of Linux 5.11. */
#include <string.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"

/* In the scratch folder, with nothing of the make that runs this test. */
#define PREPARE "set -e; TOP=$PWD BUILD=$(realpath $BUILD); cd %s;"
#define MAKE    "env -i PATH=\"$PATH\" make -s -j2 -C $TOP B=$PWD/out WERROR=1 CFLAGS=-O1 "

/* Runs end-to-end tests on out/fpuvm. They use no shim, which is built for glibc. */
static void assert_it_works(const char *tests)
{
    test_need_kvm();

    struct outcome run =
        test_shell(PREPARE "ln -s $BUILD/test-guests $BUILD/debian out; [ -e out/guests ] ||"
                           "ln -s $BUILD/guests out; export FPUVM_BUILD=$PWD/out;"
                           "T=$BUILD/guest-tests/tests/test; cd $TOP; tools/run-tests %s",
                   test_scratch("."), tests);

    if (run.status)
        test_show("with this build", run.out);
    assert_status(run, 0);
}

START_TEST(musl)
{
    test_need_program("musl-gcc");

    struct outcome run = test_shell(
        PREPARE "$TOP/tools/tests/programs/musl-root $TOP/tools/tests/programs/glibc_names.c;" MAKE
                "CC=\"musl-gcc -isystem $PWD/include\" LDFLAGS=\"-L$PWD/lib -Wl,-rpath,$PWD/lib,"
                "--no-as-needed,$PWD/lib/ld-linux-x86-64.so.2,--allow-shlib-undefined\";"
                "readelf -l out/fpuvm",
        test_scratch("."));

    assert_status(run, 0);
    assert_contains(run.out, "ld-musl");
    assert_it_works("${T}_containment ${T}_descriptors ${T}_views ${T}_command "
                    "\"${T}_signals signals_behave_as_on_linux:2\" "
                    "\"${T}_threads pthreads_behave_as_on_linux:1\"");
}
END_TEST

/* Takes out of this system's headers what came later: KVM's statistics, XSAVE2, and new calls. */
START_TEST(the_headers_of_linux_5_11)
{
    struct outcome run = test_shell(
        PREPARE "mkdir -p old/linux old/asm;"
                "sed -E '/^struct kvm_stats_/,/^}/d;"
                "/^#define KVM_(STATS_|GET_STATS_FD|(CAP|GET)_XSAVE2|[GS]ET_SREGS2|CAP_SYS_ATTR)/"
                "{ /\\\\$/N; d }' /usr/include/linux/kvm.h >old/linux/kvm.h;"
                "echo '#include <asm/unistd_64.h>' | cc -E -dM - | awk '/__NR_/ && $3 < 442'"
                " >old/asm/unistd_64.h;" MAKE "CPPFLAGS=-I$PWD/old $PWD/out/fpuvm;"
                "cat out/obj/vcpu/kvm/counters.d",
        test_scratch("."));

    assert_status(run, 0);
    assert_contains(run.out, "old/linux/kvm.h");
    assert_it_works("${T}_formats \"${T}_counts counts_follow_the_rules:0\"");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, musl);
    tcase_add_test(tests, the_headers_of_linux_5_11);
}
