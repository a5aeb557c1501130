/* Code that the patch gate cannot vouch for is restored eagerly, is marked, and runs right. */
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
} unvouched[] = {
    {"$S/edited 50", drop_section_table},
    {"$S/edited 50", make_code_writable},
    {"$S/edited 50", make_stack_executable},
    {"$T/undecodable", NULL},
    {"$T/self-reader", NULL},
    {"$T/generated mapped", NULL},
    {"$T/generated made_executable", NULL},
    {"$T/generated made_writable", NULL},
};

START_TEST(pinned_guests_give_native_results)
{
    if (unvouched[_i].edit)
        edit_elf("canary", unvouched[_i].edit);

    const char *guests = machine_text("%s : $G/canary 60 7", unvouched[_i].guest);
    struct run run = machine_match("--gate patch --policy lazy --slice 0", guests, true);
    const char *reason = report_string(&run, "guests.0.pinned");

    assert_status(run, 0);
    ck_assert_str_ne(reason, "");
    assert_count(run, "guests.0.exits.fpu_trap", <=, 1);
    ck_assert_str_eq(report_string(&run, "guests.1.pinned"), "");
    assert_count(run, "guests.1.exits.fpu_trap", >, 0);

    run = machine_shell("$FPUVM run --gate patch --policy lazy %s", guests);
    assert_contains(run.err, "pinned");
    assert_contains(run.err, reason);
}
END_TEST

/* Copies of a program share its code, but not what one of them does to it. */
START_TEST(a_copy_that_rewrites_its_code_leaves_the_others_alone)
{
    machine_match("--gate patch --policy lazy --slice 0",
                  "$T/generated made_writable : $T/generated : $T/generated made_writable", true);
}
END_TEST

START_TEST(the_ts_gate_pins_nothing)
{
    if (!machine_has_ts())
        test_skip("this host ignores CR0.TS, so it has only the patch gate");

    struct run run = machine_match("--gate ts --policy lazy --slice 0",
                                   "$T/generated mapped : $T/undecodable : $T/self-reader", false);

    assert_count(run, "guests.0.exits.fpu_trap", >=, 50);
}
END_TEST

void add_tests(TCase *tests)
{
    if (machine_wants_few()) {
        tcase_add_test(tests, the_ts_gate_pins_nothing);
        return;
    }
    tcase_add_loop_test(tests, pinned_guests_give_native_results, 0, COUNT_OF(unvouched));
    tcase_add_test(tests, a_copy_that_rewrites_its_code_leaves_the_others_alone);
    tcase_add_test(tests, the_ts_gate_pins_nothing);
}
