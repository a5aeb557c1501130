/* Code that the patch gate cannot vouch for is closed whole, is not pinned, and runs right. */
#include "guest-tests/tests/edit_elf.h"

static void drop_section_table(Elf64_Ehdr *header)
{
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
}

static void make_code_writable(Elf64_Ehdr *header)
{
    find_segment(header, PT_LOAD, PF_X)->p_flags |= PF_W;
}

static void make_stack_executable(Elf64_Ehdr *header)
{
    find_segment(header, PT_GNU_STACK, 0)->p_flags |= PF_X;
}

static const struct {
    const char *guest;
    void (*edit)(Elf64_Ehdr *);
    bool is_assumed; /* for the rest, evidence may yet be found */
} unvouched[] = {
    {"$S/edited 50", drop_section_table, false},
    {"$S/edited 50", make_code_writable, true},
    {"$S/edited 50", make_stack_executable, false},
    {"$T/undecodable", NULL, false},
    {"$T/self-reader", NULL, false},
    {"$T/generated mapped", NULL, true},
    {"$T/generated made_executable", NULL, true},
    {"$T/generated made_writable", NULL, true},
    {"$T/generated mapped_twice", NULL, true},
    {"$T/generated written_to_its_file $S/code", NULL, true},
};

START_TEST(such_code_gives_native_results)
{
    if (unvouched[_i].edit)
        edit_elf("canary", unvouched[_i].edit);

    const char *guests = machine_text("%s : $G/canary 60 7", unvouched[_i].guest);
    struct run run =
        machine_match("--gate patch --policy lazy --slice 0 --dir $S:rw", guests, false);

    assert_status(run, 0);
    assert_count(run, "guests.1.exits.fpu_trap", >, 0);
    assert_count(run, "guests.1.fpu.assumed_traps", ==, 0);
    if (unvouched[_i].is_assumed)
        assert_count(run, "guests.0.fpu.assumed_traps", >=, 40);
}
END_TEST

/* Copies of a program share its code, but not what one of them does to it. */
START_TEST(a_copy_that_rewrites_its_code_leaves_the_others_alone)
{
    machine_match("--gate patch --policy lazy --slice 0",
                  "$T/generated made_writable : $T/generated : $T/generated made_writable", false);
}
END_TEST

START_TEST(the_ts_gate_assumes_nothing)
{
    if (!machine_has_ts())
        test_skip("this host ignores CR0.TS, so it has only the patch gate");
    if (test_is_inside("qemu"))
        test_skip("QEMU lets xsave pass CR0.TS, so there the ts gate closes generated code too");

    struct run run = machine_match("--gate ts --policy lazy --slice 0",
                                   "$T/generated mapped : $T/undecodable : $T/self-reader", false);

    assert_count(run, "guests.0.exits.fpu_trap", >=, 50);
    assert_count(run, "fpu.assumed_traps", ==, 0);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, such_code_gives_native_results, 0, COUNT_OF(unvouched));
    tcase_add_test(tests, a_copy_that_rewrites_its_code_leaves_the_others_alone);
    tcase_add_test(tests, the_ts_gate_assumes_nothing);
}
