/* SPDX-License-Identifier: MIT */
/* The built libraries and the public headers, against what has been released. */
#include <string.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"

#define RECORD "fpu/abi/record.txt"

static void assert_silent(struct outcome outcome, const char *otherwise)
{
    ck_assert_msg(!*outcome.out && !*outcome.err, "%s:\n%.1500s%.1500s", otherwise, outcome.out,
                  outcome.err);
}

START_TEST(the_interface_is_as_recorded)
{
    const char *now = test_scratch("now");
    struct outcome described = test_shell("fpu/abi/describe $BUILD/libvfpu.so >%s", now);

    assert_status(described, 0);
    assert_silent(test_shell("grep -vxFf %s " RECORD, now),
                  "changed or gone, which breaks programs");
    assert_silent(test_shell("grep -vxFf " RECORD " %s", now), "new: run `make abi-record`");
}
END_TEST

START_TEST(exactly_the_declared_functions_are_exported)
{
    assert_silent(
        test_shell(
            "{ for h in fpu/include/vfpu/*.h; do"
            "      awk -v list=1 -f fpu/man/from-header.awk $h; done | xargs -n1;"
            "  nm -D --defined-only $BUILD/libvfpu.so | sed -n 's/.* \\(.*\\)@@VFPU_.*/\\1/p';"
            "} | sort | uniq -u"),
        "in only one of the headers and fpu/libvfpu.map");
}
END_TEST

START_TEST(the_core_archive_stands_alone)
{
    struct outcome symbols = test_shell("nm -gP $BUILD/libvfpu-core.a");

    assert_contains(symbols.out, "vfpu_cpu_switch T");
    assert_contains(symbols.out, "vfpu_memcpy T");
    assert_silent(test_shell("nm -uA $BUILD/libvfpu-core.a"), "undefined");
    assert_silent(test_shell("nm -gP $BUILD/libvfpu-core.a | grep -vE '^vfpu_|:$'"),
                  "outside the library's name space");
    assert_silent(test_shell("objdump -h $BUILD/libvfpu-core.a | grep THREAD_LOCAL"),
                  "thread-local");
}
END_TEST

START_TEST(only_back_ends_and_copy_kernels_use_the_fpu)
{
    struct outcome listing =
        test_shell("objdump -d --no-show-raw-insn $BUILD/obj/kernel/fpu/core/*.o "
                   "$BUILD/obj/kernel/fpu/image/*.o >%s",
                   test_scratch("code"));

    assert_status(listing, 0);
    assert_silent(test_shell("grep -E '%%([xyz]?mm[0-9]|st\\b)' %s", test_scratch("code")),
                  "FPU instructions");
}
END_TEST

START_TEST(each_header_stands_alone_in_c_and_cxx)
{
    static const char *const compilers[] = {"cc -x c -std=c11", "c++ -x c++ -std=c++11"};

    if (_i)
        test_need_program("c++");
    assert_silent(test_shell("%s -Wall -Wextra -pedantic -fsyntax-only -Ifpu/include "
                             "fpu/include/vfpu/*.h",
                             compilers[_i]),
                  compilers[_i]);
}
END_TEST

START_TEST(the_list_of_sources_is_whole_and_each_file_has_its_licence)
{
    assert_silent(test_shell("cd fpu && { grep '^[a-z]' sources.txt;"
                             "find core image native copy hosted kvm -name '*.[cS]'; } |"
                             "sort | uniq -u"),
                  "in only one of the tree and fpu/sources.txt");
    assert_silent(test_shell("grep -rIL 'SPDX-License-Identifier: MIT' fpu --exclude=LICENSE "
                             "--exclude=record.txt --exclude-dir=samples"),
                  "no SPDX line");
}
END_TEST

START_TEST(no_source_compiles_in_a_way_that_would_spoil_live_registers)
{
    assert_silent(test_shell("for source in fpu/core/*.c fpu/image/*.c fpu/native/*.c fpu/copy/*.c;"
                             "do cc -E -Ifpu/include $source 2>&1 >/dev/null |"
                             "  grep -q mgeneral-regs-only || echo $source; done"),
                  "does not include freestanding.h");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_list_of_sources_is_whole_and_each_file_has_its_licence);
    tcase_add_test(tests, no_source_compiles_in_a_way_that_would_spoil_live_registers);
    tcase_add_test(tests, the_interface_is_as_recorded);
    tcase_add_test(tests, exactly_the_declared_functions_are_exported);
    tcase_add_test(tests, the_core_archive_stands_alone);
    tcase_add_test(tests, only_back_ends_and_copy_kernels_use_the_fpu);
    tcase_add_loop_test(tests, each_header_stands_alone_in_c_and_cxx, 0, 2);
}
