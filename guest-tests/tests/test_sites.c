/* Trap sites: which functions and files made a guest need the FPU. */
#include "guest-tests/tests/machine.h"

#define LAZY_RUN "--slice 0 --policy lazy "
#define RIVAL    " : $G/yield 600"

static const char *const programs[] = {"sites", "sites-dynamic"};

static const char *site(size_t index, const char *member)
{
    return machine_text("guests.0.trap_sites.%zu.%s", index, member);
}

/* Returns how many there are. */
static size_t check_order_and_sum(struct run run)
{
    size_t count = json_array_size(report_at(&run, "guests.0.trap_sites"));
    long long sum = 0;

    assert_status(run, 0);
    for (size_t i = 0; i < count; i++) {
        sum += report_number(&run, site(i, "traps"));
        if (i)
            assert_count(run, site(i, "traps"), <=, report_number(&run, site(i - 1, "traps")));
    }
    assert_count(run, "guests.0.exits.fpu_trap", ==, sum);
    return count;
}

static void check_both_functions(struct run run, const char *file)
{
    check_order_and_sum(run);
    ck_assert_str_eq(report_string(&run, site(0, "function")), "often");
    assert_count(run, site(0, "traps"), ==, 300);
    ck_assert_str_eq(report_string(&run, site(1, "function")), "seldom");
    assert_count(run, site(1, "traps"), ==, 100);
    ck_assert_str_eq(basename(report_string(&run, site(1, "file"))), file);
}

START_TEST(traps_are_counted_by_function)
{
    const char *program = programs[_i % 2];

    check_both_functions(
        machine_run(LAZY_RUN "--gate %s $T/%s" RIVAL, machine_gate(_i / 2), program), program);
}

START_TEST(a_stripped_file_gives_addresses_and_a_bounded_table)
{
    test_need_program("objdump");
    assert_status(machine_shell("strip -o $S/bare $T/%s", programs[_i]), 0);

    struct run run = machine_run(LAZY_RUN "$S/bare everywhere" RIVAL);
    size_t seldom = 0, rest = 0;

    ck_assert_uint_eq(check_order_and_sum(run), 100);
    while (report_number(&run, site(seldom, "traps")) != 100)
        seldom++;
    while (*report_string(&run, site(rest, "file")))
        rest++;
    assert_count(run, site(rest, "traps"), >=, 150 + 3 - 99);
    ck_assert(json_is_null(report_at(&run, site(seldom, "function"))));

    long long address = report_number(&run, site(seldom, "address"));
    const char *code =
        machine_shell("rm $S/report; objdump -d --start-address=%lld --stop-address=%lld $T/%s",
                      address, address + 4, programs[_i])
            .out;

    assert_contains(code, "<seldom+");
    assert_contains(code, "movd");
}

START_TEST(a_debug_file_names_functions_if_it_matches)
{
    test_need_program("objcopy");
    assert_status(machine_shell("objcopy --only-keep-debug $T/%s $S/symbols && "
                                "objcopy -S --add-gnu-debuglink=$S/symbols $T/%s $S/bare",
                                programs[_i], programs[_i]),
                  0);
    check_both_functions(machine_run(LAZY_RUN "$S/bare" RIVAL), "bare");
    assert_status(
        machine_shell("rm $S/report; objcopy --only-keep-debug $T/%s $S/symbols", programs[!_i]),
        0);

    struct run run = machine_run(LAZY_RUN "$S/bare" RIVAL);

    ck_assert(json_is_null(report_at(&run, site(0, "function"))));
}

START_TEST(names_stay_text)
{
    test_need_program("objcopy");

    struct run run = machine_shell(
        "objcopy --redefine-sym \"often=<b>\\\"\033[2J$(printf '\\377')\" $T/sites \"$S/<i>\" && "
        "$FPUVM run " LAZY_RUN "--report $S/report \"$S/<i>\"" RIVAL);

    ck_assert_str_eq(report_string(&run, site(0, "function")), "<b>\"\033[2J\xef\xbf\xbd");
    assert_contains(run.err, "<b>\"?[2J\xef\xbf\xbd");
    run = machine_shell("$FPUVM compare " LAZY_RUN "--runs 1 --html $S/page \"$S/<i>\"" RIVAL
                        " </dev/null");
    assert_contains(run.out, "<b>\"?[2J");

    const char *page = test_read_file(test_scratch("page"), NULL);

    assert_contains(page, "<td>&#60;b&#62;&#34;?[2J");
    ck_assert(!strstr(page, "<b>") && !strstr(page, "<i>"));
}

/* Four of each ten slices, under a policy that takes no traps of its own. */
START_TEST(a_watched_run_gives_the_share_of_slices)
{
    static const char guests[] = "$G/phases rounds=9 on=2 off=3 : $G/getpid 9";
    struct run run = machine_run("--slice 0 --policy eager --trace /dev/null %s", guests);

    assert_count(run, "guests.0.slices", ==, 10);
    assert_count(run, "guests.0.fpu_slices", ==, 4);
    assert_count(run, "guests.1.fpu_slices", ==, 0);
    check_order_and_sum(run);
    run = machine_shell("$FPUVM compare " LAZY_RUN "--runs 1 %s </dev/null | tr -s ' '", guests);
    assert_contains(run.out, "off=3) 40.0 4 40.0 ");
    assert_contains(run.out, "(getpid 9) 0.0 0 0.0\n");
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, traps_are_counted_by_function, 0, machine_wants_few() ? 2 : 4);
    if (machine_wants_few())
        return;
    tcase_add_loop_test(tests, a_stripped_file_gives_addresses_and_a_bounded_table, 0, 2);
    tcase_add_loop_test(tests, a_debug_file_names_functions_if_it_matches, 0, 2);
    tcase_add_test(tests, names_stay_text);
    tcase_add_test(tests, a_watched_run_gives_the_share_of_slices);
}
