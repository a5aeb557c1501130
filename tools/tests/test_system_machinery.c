/* The build and test machinery can fail when it should: otherwise a green run would mean nothing.
 */
#include <stdlib.h>
#include <string.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"

/* This program again, with the specimens below for its tests. */
#define SPECIMENS "env -u FPUVM_STRICT -u FPUVM_DEFER_KVM SPECIMENS=1 "
#define SELF      "$BUILD/tools/tests/test_system_machinery"

START_TEST(passes_but_in_turn_2)
{
    ck_assert_int_ne(_i, 2);
}

START_TEST(lacks_a_processor)
{
    test_skip("no such processor");
}

START_TEST(lacks_a_program)
{
    test_need_program("no-such-program");
}

START_TEST(needs_kvm)
{
    test_need_kvm();
}

static const struct {
    const char *command, *words;
    int status;
} runs[] = {
    {"tools/run-tests \"" SELF " passes_but_in_turn_2\"", "\n2 passed, 1 failed, 0 skipped\n", 1},
    {"tools/run-tests \"" SELF " passes_but_in_turn_2:1\" \"" SELF " lacks_a_program\"",
     "\n1 passed, 0 failed, 1 skipped\n", 0},
    {"FPUVM_STRICT=1 tools/run-tests \"" SELF " lacks_a_processor lacks_a_program\"",
     "\n0 passed, 1 failed, 1 skipped\n", 1},
    {"tools/run-tests \"" SELF " misspelt\"", "there is no test misspelt", 1},
    {"tools/run-tests true", "\n0 passed, 1 failed, 0 skipped\n", 1},
};

START_TEST(failures_and_skips_are_counted)
{
    struct outcome run = test_shell(SPECIMENS "%s", runs[_i].command);

    assert_contains(run.out, runs[_i].words);
    assert_status(run, runs[_i].status);
}

/* test_system_qemu tries the real tools/in-qemu. This one only notes its calls, or fails. */
START_TEST(tests_that_need_kvm_go_to_qemu)
{
    const char *script = _i ? "#!/bin/sh\nexit 125\n" : "#!/bin/sh\necho \"in QEMU: $*\"\n";

    test_shell("mkdir %s", test_scratch("tools"));
    test_write_file(test_scratch("tools/in-qemu"), script, strlen(script));

    struct outcome run = test_shell("R=$PWD/tools/run-tests P=$(realpath " SELF
                                    ") && cd %s && chmod +x tools/* && " SPECIMENS
                                    "$R --qemu \"$P needs_kvm passes_but_in_turn_2:0\"",
                                    test_scratch("."));

    assert_status(run, _i);
    assert_contains(run.out, "\n1 passed, 0 failed, 0 skipped\n");
    if (!_i)
        assert_contains(run.out, "/test_system_machinery needs_kvm:0\n");
}

/* One of each: a host object, a guest's, a kernel's, and a program that has no object. */
static int count_compiled(const char *flags)
{
    const char *b = test_scratch("build");
    struct outcome run = test_shell(
        "env -i PATH=\"$PATH\" make B=%s %s %s/obj/fpu/core/error.o %s/obj/guest/guests/empty.o "
        "%s/obj/kernel/fpu/core/error.c.o %s/tools/tests/crash | grep -c '^  CC '",
        b, flags, b, b, b, b);

    ck_assert_str_eq(run.err, "");
    return (int)strtol(run.out, NULL, 10);
}

START_TEST(changed_flags_rebuild)
{
    ck_assert_int_eq(count_compiled(""), 4);
    ck_assert_int_eq(count_compiled(""), 0);
    ck_assert_int_eq(count_compiled("WERROR=1"), 4);
    ck_assert_int_eq(count_compiled("WERROR=1 CPPFLAGS=\"-DA='1'\""), 4);
    ck_assert_int_eq(count_compiled("WERROR=1 CPPFLAGS=\"-DA='1'\""), 0);
}

/* "vmm/a:b" is a file vmm/a.c, whose function a() calls b(). */
static const struct {
    const char *files, *include, *complaint;
} layouts[] = {
    {"tools/a:b vmm/b:c vmm/c:d vmm/d:b", "vmm/b.h", NULL},
    {"vmm/a:b vmm/b:c vmm/c:d vmm/d:a", "stdio.h", "4 files call each other in a circle"},
    {"fpu/a:b vcpu/b:c", "stdio.h", "fpu/a calls b in vcpu/b"},
    {"vmm/a:b tools/b:c", "stdio.h", "vmm/a calls b in tools/b"},
    {"vmm/a:b", "tools/cli/cli.h", "vmm/x.h:1 includes tools/cli/cli.h"},
    {"vmm/a:b", "../tools/commands.h", "vmm/x.h:1 includes tools/commands.h"},
};

START_TEST(the_layers_are_held)
{
    struct outcome run = test_shell(
        "L=$PWD/tools/make/layers && cd %s && mkdir fpu vcpu vmm tools && for file in %s; do "
        "path=${file%%:*} callee=${file#*:};"
        "echo \"void $callee(void); void ${path#*/}(void) { $callee(); }\" | cc -xc -c -o $path.o "
        "-;"
        "done && echo '#include \"%s\"' >vmm/x.h && $L . ./*/*.o",
        test_scratch("."), layouts[_i].files, layouts[_i].include);

    assert_status(run, layouts[_i].complaint != NULL);
    if (layouts[_i].complaint)
        assert_contains(run.err, layouts[_i].complaint);
}

START_TEST(other_systems_get_their_own_package_names)
{
    struct outcome run = test_shell("D=$PWD/tools/deps && cd %s && for tool in cat grep awk tr "
                                    "xargs echo; do ln -s $(which $tool); done && PATH=$PWD $D",
                                    test_scratch("."));

    assert_status(run, 0);
    assert_contains(strstr(run.err, "dnf install"), " elfutils-libelf-devel ");
    assert_contains(strstr(run.err, "pacman -S"), " libelf ");
}

static const char *const archives[] = {"bookworm", "sid", "ubuntu"};

START_TEST(each_archives_kernel_is_fetched)
{
    if (test_shell("command -v apt-get").status)
        test_skip("this system has no apt");
    test_need_program("zstd");

    struct outcome run = test_shell(
        "T=$PWD/tools && cd %s && $T/tests/programs/mock-archive %s && "
        "APT_CONFIG=$PWD/apt.conf $T/qemu/fetch kernel out && cd out && cat busybox kernel && "
        "tail -qn 1 modules/kvm-amd modules/order && grep -A 1 -x kvm modules/order",
        test_scratch("."), archives[_i]);

    assert_status(run, 0);
    ck_assert_str_eq(run.out, "busybox\nvmlinux\ndepends=kvm\nkvm-amd\nkvm\nkvm-amd\n");
}

void add_tests(TCase *tests)
{
    if (getenv("SPECIMENS")) {
        tcase_add_loop_test(tests, passes_but_in_turn_2, 0, 3);
        tcase_add_test(tests, lacks_a_processor);
        tcase_add_test(tests, lacks_a_program);
        tcase_add_test(tests, needs_kvm);
        return;
    }
    tcase_add_loop_test(tests, failures_and_skips_are_counted, 0, COUNT_OF(runs));
    tcase_add_loop_test(tests, tests_that_need_kvm_go_to_qemu, 0, 2);
    tcase_add_test(tests, changed_flags_rebuild);
    tcase_add_loop_test(tests, the_layers_are_held, 0, COUNT_OF(layouts));
    tcase_add_test(tests, other_systems_get_their_own_package_names);
    tcase_add_loop_test(tests, each_archives_kernel_is_fetched, 0, COUNT_OF(archives));
}
