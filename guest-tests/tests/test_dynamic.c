/* Dynamic programs, shared objects and scripts, whole and damaged. */
#include <signal.h>

#include "guest-tests/tests/machine.h"

#define NEIGHBOUR " : $G/canary 60"

START_TEST(dynamic_programs_give_native_results)
{
    static const char *const policies[] = {"lazy", "eager", "auto"};
    struct run run = machine_match(machine_text("--slice 1ms --dir $T --policy %s", policies[_i]),
                                   "$T/libm-dynamic up 30 : $T/libm-fixed down 30 : "
                                   "$T/canary-dynamic 60 : $T/opener $T/plugin.so",
                                   false);

    assert_status(run, 0);
    for (int i = 0; _i == 0 && i < 4; i++)
        assert_count(run, machine_text("guests.%d.exits.fpu_trap", i), >=, 25);
}
END_TEST

START_TEST(the_loader_can_be_run_by_hand)
{
    assert_status(machine_match("--dir / --policy lazy",
                                "/lib64/ld-linux-x86-64.so.2 $T/libm-fixed up 5" NEIGHBOUR, false),
                  0);
}
END_TEST

START_TEST(copies_gather_evidence_once)
{
    static const char command[] =
        "--gate patch --policy semi-lazy --slice 0 -n %d $T/libm-dynamic up 5";
    struct run one = machine_run(command, 1), many = machine_run(command, 20);

    assert_count(one, "scan_exits", >, 0);
    assert_count(many, "scan_exits", <, report_number(&one, "scan_exits") + 10);
}
END_TEST

START_TEST(scripts_run_under_their_interpreters)
{
    machine_shell("cd $S; printf '#!/bin/sh -e\\necho \"${0##*/}\" \"$@\"; exit 4' >inner;"
                  "printf '#!%%s  two words \\n' \"$PWD/inner\" >outer; chmod +x inner outer");
    assert_status(machine_match("--policy lazy", "$S/inner a : $S/outer b", false), 4);
}
END_TEST

static const struct {
    const char *preparation, *guest;
    int status;
    const char *message;
} troubles[] = {
    {"sed 's|/ld-linux-|/no-linux-|' $T/opener >$S/x", "$S/x", STATUS_MISSING,
     "its interpreter /lib64/no-linux-x86-64.so.2: No such file"},
    {"printf '#!/no/such/shell\\n' >$S/x", "$S/x", STATUS_MISSING,
     "its interpreter /no/such/shell: No such file"},
    {"printf '#!/bin/sh\\r\\n' >$S/x", "$S/x", STATUS_MISSING, "carriage return"},
    {"printf '#!/etc/passwd\\n' >$S/x", "$S/x", STATUS_UNRUNNABLE,
     "its interpreter /etc/passwd: is not an ELF file"},
    {"sed 's|libm\\.so|libn.so|' $T/libm-dynamic >$S/x", "$S/x", STATUS_MISSING,
     "libn.so.6: cannot open shared object"},
    {"head -c 40 $T/plugin.so >$S/x", "$T/opener $S/x", 3, "too short"},
    {"head -c 6000 $T/plugin.so >$S/x", "$T/opener $S/x", 128 + SIGBUS, "/x is too short"},
    {"cp $T/plugin.so $S/x", "$T/opener $S/x cut", 128 + SIGBUS,
     "/x was cut short while it was mapped"},
};

START_TEST(trouble_gets_a_clear_message_and_others_finish)
{
    machine_shell("%s; chmod +x $S/x", troubles[_i].preparation);

    struct run run = machine_run("--dir $S:rw --policy lazy %s" NEIGHBOUR, troubles[_i].guest);

    machine_assert_message(&run, troubles[_i].status, troubles[_i].message);
    assert_count(run, "guests.1.exit_code", ==, 0);
}
END_TEST

static const struct {
    const char *source, *flags, *kind;
} kernels[] = {
    {".long 0x1badb002, 0, -0x1badb002; _start: hlt", "-m32 -Wl,-Ttext=0x100000",
     "is a Multiboot kernel"},
    {".long 0xe85250d6, 0, 24, -0xe85250d6 - 24; _start: hlt", "-Wl,-Ttext=0x100000",
     "is a Multiboot kernel"},
    {"_start: mov $0x3f8, %dx; out %al, %dx; hlt", "-Wl,-Ttext=0x100000", "bare-metal ELF file"},
    {"_start: cli; hlt", "", "bare-metal ELF file"},
    {"_start: hlt", "-Wl,-Ttext=0xffffffff81000000", "upper half"},
};

START_TEST(a_kernel_is_refused_for_what_it_is)
{
    assert_status(
        machine_shell("echo '.globl _start; %s' | cc -x assembler -nostdlib -static %s -o $S/x -",
                      kernels[_i].source, kernels[_i].flags),
        0);

    struct run run = machine_run("$S/x");

    machine_assert_message(&run, STATUS_UNRUNNABLE, kernels[_i].kind);
    assert_contains(run.err, "embed libvfpu");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, dynamic_programs_give_native_results, 0,
                        machine_wants_few() ? 1 : 3);
    if (machine_wants_few())
        return;
    tcase_add_test(tests, the_loader_can_be_run_by_hand);
    tcase_add_test(tests, copies_gather_evidence_once);
    tcase_add_test(tests, scripts_run_under_their_interpreters);
    tcase_add_loop_test(tests, trouble_gets_a_clear_message_and_others_finish, 0,
                        COUNT_OF(troubles));
    tcase_add_loop_test(tests, a_kernel_is_refused_for_what_it_is, 0, COUNT_OF(kernels));
}
