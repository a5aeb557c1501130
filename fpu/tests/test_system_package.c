/* SPDX-License-Identifier: MIT */
/* make install and make uninstall, on what has been built. */
#include <string.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"

/* The -o options keep this make from rebuilding anything with other flags. */
#define MAKE                                                           \
    "env -u MAKEFLAGS make -s B=$BUILD -o lib -o man -o $BUILD/fpuvm " \
    "$(for guest in $BUILD/guests/*; do echo -o $guest; done) DESTDIR='%s' PREFIX='/opt/a b' "

START_TEST(install_puts_everything_in_place_and_uninstall_takes_it_away)
{
    static const char *const files[] = {
        "bin/fpuvm",
        "libexec/fpuvm/guests/yield",
        "include/vfpu/vfpu.h",
        "lib/libvfpu.so",
        "lib/libvfpu.so.0",
        "lib/libvfpu.a",
        "lib/libvfpu-core.a",
        "lib/cmake/vfpu/vfpu-config.cmake",
        "share/man/man1/fpuvm.1",
        "share/man/man3/libvfpu.3",
        "share/man/man3/vfpu_borrow_begin.3",
    };
    const char *root = test_scratch("staging area");
    struct outcome run = test_shell("umask 077; " MAKE "install", root);

    assert_status(run, 0);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        ck_assert_msg(!test_shell("test -f '%s/opt/a b/%s'", root, files[i]).status, "no %s",
                      files[i]);
    ck_assert_str_eq(test_shell("find '%s/opt/a b' ! -perm -o=r", root).out, "");
    run = test_shell("cd / && '%s/opt/a b/bin/fpuvm' --version", root);
    assert_contains(run.out, FPUVM_VERSION);
    run = test_shell("PKG_CONFIG_PATH='%s/opt/a b/lib/pkgconfig' pkg-config --cflags --libs vfpu",
                     root);
    assert_contains(run.out, "-I/opt/a\\ b/include -L/opt/a\\ b/lib -lvfpu");

    run = test_shell("touch '%s/opt/a b/lib/not-ours' && " MAKE "uninstall", root, root);
    assert_status(run, 0);
    run = test_shell("cd '%s' && find . ! -type d -o -name '*vfpu*' -o -name fpuvm", root);
    ck_assert_str_eq(run.out, "./opt/a b/lib/not-ours\n");
}
END_TEST

START_TEST(the_manual_pages_are_well_formed)
{
    test_need_program("groff");

    struct outcome run = test_shell("cd $BUILD && for page in $(grep -l '^.TH' man3/*.3); do "
                                    "groff -man -ww -Tascii -P-cbou $page; done");

    ck_assert_str_eq(run.err, "");
    assert_contains(run.out, "int vfpu_cpu_enter(struct vfpu_cpu *cpu);");
    assert_contains(run.out, "Call before each entry to the guest.");
    assert_contains(run.out, "RETURN VALUE");
    assert_contains(run.out, "The save area was not read before it was written.");
    assert_contains(run.out, "int copy_vcpu(");
}
END_TEST

/* Those with a main() are run too. */
START_TEST(the_manual_pages_examples_work)
{
    struct outcome run =
        test_shell("for example in fpu/man/examples/*.c; do"
                   "  set -- cc -Wall -Wextra -Werror -mgeneral-regs-only -Ifpu/include $example;"
                   "  if grep -q '^int main' $example; then"
                   "    \"$@\" $BUILD/libvfpu-core.a -o %1$s && %1$s; else \"$@\" -c -o %1$s;"
                   "  fi || { echo $example >&2; exit 1; }; "
                   "done",
                   test_scratch("example"));

    assert_status(run, 0);
    assert_contains(run.out, "lazy is save=demand:restore=trap");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, install_puts_everything_in_place_and_uninstall_takes_it_away);
    tcase_add_test(tests, the_manual_pages_examples_work);
    tcase_add_test(tests, the_manual_pages_are_well_formed);
}
