/* SPDX-License-Identifier: MIT */
/* The library built as others build it, outside the checkout, and a small user run on each result.
 */
#include <stdio.h>
#include <string.h>

#include "fpu/tests/harness.h"
#include "fpu/tests/process.h"

#define RELEASE "492bff2"

/* The user's own code, like a kernel's, must keep out of the registers too. */
#define USER_FLAGS "-mgeneral-regs-only"

/* Runs a script in a folder that has user.c, and fpu/ as vfpu/. $TOP is the checkout. */
static const char *run_outside(const char *script)
{
    const char *path = test_scratch("script");

    test_write_file(path, script, strlen(script));

    struct outcome run = test_shell(
        "top=$PWD build=$(realpath $BUILD); cd %s && cp -r $top/fpu vfpu && cp vfpu/tests/users/* "
        ". &&"
        "env -i PATH=\"$PATH\" HOME=$PWD TOP=$top BUILD=$build MAKEFLAGS=-s sh -e %s >log 2>&1 ||"
        "{ tail -n 15 log >&2; exit 1; }; cat log",
        test_scratch("."), path);

    assert_status(run, 0);
    return run.out;
}

static void write_text(const char *name, const char *text)
{
    test_write_file(test_scratch(name), text, strlen(text));
}

#define CMAKE_BUILD(options) \
    "cmake -GNinja -B out -DCMAKE_C_FLAGS=-Werror " options "; ninja -C out;"

static const struct {
    const char *finding, *script;
} cmake_ways[] = {
    {"add_subdirectory(vfpu)",
     CMAKE_BUILD("-DCMAKE_BUILD_TYPE=Release -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON")},
    {"include(FetchContent)\n"
     "FetchContent_Declare(vfpu URL ${CMAKE_SOURCE_DIR}/fpuvm-" FPUVM_VERSION ".tar.gz"
     " SOURCE_SUBDIR fpu)\n"
     "FetchContent_MakeAvailable(vfpu)",
     "make -C $TOP dist B=$PWD;" CMAKE_BUILD("-DBUILD_SHARED_LIBS=ON")},
    {"find_package(vfpu " FPUVM_VERSION " REQUIRED)",
     "cmake -GNinja -S vfpu -B own -DCMAKE_BUILD_TYPE=Debug; ninja -C own;"
     "cmake --install own --prefix \"$PWD/a b\";" CMAKE_BUILD("\"-DCMAKE_PREFIX_PATH=$PWD/a b\"")},
    {"find_package(vfpu 0.1 REQUIRED)",
     "make -C $TOP B=$BUILD -o lib -o man install-lib DESTDIR=$PWD/staged;" CMAKE_BUILD(
         "-DCMAKE_PREFIX_PATH=$PWD/staged/usr/local")},
};

START_TEST(cmake)
{
    char text[1024];

    test_need_program("cmake");
    test_need_program("ninja");
    snprintf(text, sizeof(text),
             "cmake_minimum_required(VERSION 3.18)\nproject(user C)\n%s\n"
             "set_source_files_properties(user.c PROPERTIES COMPILE_OPTIONS " USER_FLAGS ")\n"
             "add_executable(user user.c)\ntarget_link_libraries(user vfpu::vfpu)\n%s",
             cmake_ways[_i].finding,
             _i < 2 ? ""
                    : "add_executable(kernel user.c)\ntarget_link_libraries(kernel vfpu::core)\n"
                      "target_compile_definitions(kernel PRIVATE KERNEL)\n");
    write_text("CMakeLists.txt", text);
    snprintf(text, sizeof(text), "%s out/user; %s", cmake_ways[_i].script,
             _i < 2 ? "" : "out/kernel");
    run_outside(text);
}
END_TEST

START_TEST(meson_subproject)
{
    test_need_program("meson");
    write_text("meson.build",
               "project('user', 'c', default_options: ['c_std=c99', 'buildtype=debug'])\n"
               "executable('user', 'user.c', c_args: '" USER_FLAGS "',\n"
               "  dependencies: dependency('vfpu', version: '" FPUVM_VERSION "'))\n"
               "executable('kernel', 'user.c', c_args: ['" USER_FLAGS "', '-DKERNEL'],\n"
               "  dependencies: dependency('vfpu-core'))\n");
    run_outside("mkdir subprojects; mv vfpu subprojects;"
                "meson setup --fatal-meson-warnings out; ninja -C out;"
                "out/user; out/kernel");
}
END_TEST

/* With the guide's own lines. Clang at -O0 is the most apt to call memcpy(). */
START_TEST(vendored)
{
    test_need_program("clang");
    run_outside(
        "mv vfpu fpu; CC='clang -O0'; eval \"$(awk '/^```/ { on = 0 } /^# Vendor/ { on = 1 } on'"
        " $TOP/docs/building.md)\";"
        "cc -DKERNEL " USER_FLAGS " -Ivfpu/include user.c vfpu.o; ./a.out;"
        "test -z \"$(nm -u vfpu.o)\"");
}
END_TEST

/* Linked where a kernel is, and then where it can run. */
START_TEST(the_kernel_code_model_with_return_thunks)
{
    write_text("thunk.s", ".globl __x86_return_thunk\n__x86_return_thunk: ret\n"
                          ".section .note.GNU-stack\n");
    run_outside("flags='-O1 -mcmodel=kernel -fno-pic -fcf-protection=none"
                " -mfunction-return=thunk-extern';"
                "make -C $TOP B=$PWD/out WERROR=1 CFLAGS=\"$flags\" lib-core;"
                "objdump -dr out/libvfpu-core.a >code; grep -q R_X86_64_32S code;"
                "if grep -E '\\sret\\b|GOT' code; then exit 1; fi;"
                "cc $flags -DKERNEL " USER_FLAGS " -Ivfpu/include -c user.c thunk.s;"
                "ld -Ttext=0xffffffff81000000 -e main user.o thunk.o out/libvfpu-core.a;"
                "cc -no-pie user.o thunk.o out/libvfpu-core.a; ./a.out");
}
END_TEST

/* Nothing is loaded. */
START_TEST(kbuild)
{
    if (test_shell("ls -d /usr/src/linux-headers-*-amd64").status)
        test_missing("Debian's linux-headers-amd64 is not installed");
    write_text("Kbuild", "include $(src)/vfpu/Kbuild.include\n"
                         "obj-m := mine.o\nmine-y := main.o $(vfpu-objects)\n");
    write_text("main.c", "#include <linux/module.h>\n#include <linux/sched.h>\n"
                         "#include <vfpu/borrow.h>\n#include <vfpu/copy.h>\n"
                         "#include <vfpu/native.h>\n"
                         "static int start(void) { return vfpu_version() != VFPU_VERSION; }\n"
                         "module_init(start);\nMODULE_LICENSE(\"Dual MIT/GPL\");\n");

    const char *log = run_outside("make -C $(ls -d /usr/src/linux-headers-*-amd64 | tail -n 1)"
                                  " M=$PWD modules; nm mine.ko | grep -q 'T vfpu_cpu_switch'");

    ck_assert_msg(!strstr(log, "warning"), "%.1500s", log);
}
END_TEST

START_TEST(bindgen_sees_every_constant)
{
    test_need_program("bindgen");
    run_outside("cat vfpu/include/vfpu/*.h >all.h;"
                "bindgen all.h -- -Ivfpu/include | tr -d ' ' >all.rs;"
                "for name in $(sed -nE 's/^#define (VFPU_[A-Z0-9_]+) +[(0-9\"].*/\\1/p' all.h); do"
                "  grep -q \"const$name:\" all.rs || { echo no $name; exit 1; }; "
                "done; grep -q 'VFPU_FEATURE_TILEDATA:u32=262144;' all.rs");
}
END_TEST

/* Debian's musl-gcc does not look where the kernel's headers are. */
START_TEST(musl)
{
    test_need_program("musl-gcc");
    run_outside(
        "mkdir kernel; ln -s /usr/include/linux /usr/include/asm-generic"
        " /usr/include/x86_64-linux-gnu/asm kernel;"
        "make -C $TOP B=$PWD/out WERROR=1 CC=musl-gcc CFLAGS=-O0 CPPFLAGS=-I$PWD/kernel lib;"
        "for how in -static -Wl,-rpath,out; do"
        "  musl-gcc " USER_FLAGS " -Ivfpu/include user.c -Lout -lvfpu $how; ./a.out; "
        "done");
}
END_TEST

/* Of the KVM names that came after 5.11, those that have to do with us. */
START_TEST(the_headers_of_linux_5_11)
{
    run_outside("mkdir -p old/linux;"
                "grep -vE '^#define KVM_(CAP_XSAVE2|GET_XSAVE2|[GS]ET_SREGS2|GET_STATS_FD|"
                "CAP_SYS_ATTRIBUTES)\\s' /usr/include/linux/kvm.h >old/linux/kvm.h;"
                "make -C $TOP B=$PWD/out WERROR=1 CFLAGS=-O0 CPPFLAGS=\"-isystem $PWD/old\""
                " $PWD/out/libvfpu.a;"
                "cc -isystem old -Ivfpu/include -M vfpu/kvm/backend.c | grep -q old/linux/kvm.h;"
                "cc -isystem old -Ivfpu/include vfpu/examples/monitor/monitor.c out/libvfpu.a;"
                "cc " USER_FLAGS " -Ivfpu/include user.c out/libvfpu.a; ./a.out");
}
END_TEST

START_TEST(the_released_monitor_runs_on_this_shared_library)
{
    if (test_shell("git cat-file -e " RELEASE).status)
        test_missing("this tree has no history, and so no release " RELEASE);
    test_need_program("qemu-system-x86_64");
    run_outside("git -C $TOP archive " RELEASE " fpu/include fpu/examples | tar -x;"
                "cc -Ifpu/include fpu/examples/monitor/monitor.c -L$BUILD -lvfpu -Wl,-rpath,$BUILD;"
                "git -C $TOP show " RELEASE ":docs/embedding.md |"
                "awk '/^```/ { on = /^```text/; next } on' >expected");

    struct outcome run = test_shell("tools/in-qemu %s", test_scratch("a.out"));

    assert_status(run, 0);
    ck_assert_str_eq(run.out, test_read_file(test_scratch("expected"), NULL));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, cmake, 0, COUNT_OF(cmake_ways));
    tcase_add_test(tests, meson_subproject);
    tcase_add_test(tests, vendored);
    tcase_add_test(tests, the_kernel_code_model_with_return_thunks);
    tcase_add_test(tests, kbuild);
    tcase_add_test(tests, bindgen_sees_every_constant);
    tcase_add_test(tests, musl);
    tcase_add_test(tests, the_headers_of_linux_5_11);
    tcase_add_test(tests, the_released_monitor_runs_on_this_shared_library);
}
