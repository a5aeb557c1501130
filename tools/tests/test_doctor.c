/* fpuvm doctor, on the host's KVM. */
#include <cpuid.h>
#include <jansson.h>
#include <string.h>

#include "fpu/core/x86.h"
#include "fpu/tests/process.h"
#include "vcpu/tests/unit.h"

#define REPLAY "$FPUVM replay --format csv tools/replay/sample.csv"

START_TEST(the_table_and_the_csv_have_every_topic)
{
    const char *const words[] = {"processor",      "kernel", "features", "a guest's image", "patch",
                                 "takes this one", "exit",   "save",     "restore"};

    test_need_kvm();

    struct outcome doctor = test_shell("$FPUVM doctor %s", _i ? "--format csv" : "");

    assert_status(doctor, 0);
    ck_assert_str_eq(doctor.err, "");
    ck_assert_int_eq(strstr(doctor.out, "topic,item,value,note\n") == doctor.out, _i);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_contains(doctor.out, words[i]);
}
END_TEST

START_TEST(the_json_is_true_and_replay_takes_its_costs)
{
    json_int_t size, guest_size, trap, save, restore;
    unsigned eax, ebx, ecx, edx;
    const char *gate;
    int ts, patch;

    test_need_kvm();

    const char *path = test_scratch("doctor.json");
    struct outcome doctor = test_shell("$FPUVM doctor --format json >%s", path);
    json_t *json = json_load_file(path, 0, NULL);

    assert_status(doctor, 0);
    ck_assert_int_eq(json_unpack(json, "{s:{s:I, s:I}, s:{s:b, s:b}, s:s, s:{s:I, s:I, s:I}}",
                                 "xsave", "standard_size", &size, "guest_size", &guest_size,
                                 "gates", "ts", &ts, "patch", &patch, "gate", &gate, "costs",
                                 "trap_ns", &trap, "save_ns", &save, "restore_ns", &restore),
                     0);
    __cpuid_count(LEAF_XSAVE, 0, eax, ebx, ecx, edx);
    ck_assert(size >= ebx && size <= ecx && guest_size >= 576 && guest_size <= size);
    ck_assert(patch);
    ck_assert_str_eq(gate, ts ? "ts" : "patch");

    struct outcome from_file = test_shell(REPLAY " --costs %s", path);
    struct outcome by_hand = test_shell(
        REPLAY " --trap-cost %lld --save-cost %lld --restore-cost %lld", trap, save, restore);

    assert_status(from_file, 0);
    ck_assert_str_eq(from_file.out, by_hand.out);
    ck_assert_str_ne(from_file.out, test_shell(REPLAY).out);
    json_decref(json);
}
END_TEST

START_TEST(a_kernels_costs_are_measured_where_ring_0_is_native)
{
    json_int_t trap, save, restore;
    const char *route;
    json_t *costs;

    test_need_kvm();

    json_t *json = json_loads(test_shell("$FPUVM doctor --format json").out, 0, NULL);

    ck_assert_int_eq(
        json_unpack(json, "{s:{s:s}, s:o}", "host", "route", &route, "kernel_costs", &costs), 0);
    if (strcmp(route, "ring0") == 0) {
        ck_assert_int_eq(json_unpack(costs, "{s:I, s:I, s:I}", "trap_ns", &trap, "save_ns", &save,
                                     "restore_ns", &restore),
                         0);
        ck_assert(trap > 1 && save > 1 && restore > 1);
    } else {
        ck_assert(json_is_null(costs));
        assert_contains(test_shell("$FPUVM doctor").out, "cannot be measured");
    }
    json_decref(json);
}
END_TEST

START_TEST(a_wrong_word_is_named)
{
    struct outcome doctor = test_shell("$FPUVM doctor %s yaml", _i ? "--format" : "");

    assert_status(doctor, 125);
    assert_contains(doctor.err, "yaml");
    ck_assert_str_eq(doctor.out, "");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_table_and_the_csv_have_every_topic, 0, 2);
    tcase_add_test(tests, the_json_is_true_and_replay_takes_its_costs);
    tcase_add_test(tests, a_kernels_costs_are_measured_where_ring_0_is_native);
    tcase_add_loop_test(tests, a_wrong_word_is_named, 0, 2);
}
