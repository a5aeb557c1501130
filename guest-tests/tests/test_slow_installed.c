/* Installed programs at more settings, and those that start processes. */
#include "guest-tests/tests/installed.h"

#define POLICIES_TRIED ((int)COUNT_OF(installed_policies))
#define SETTINGS       (2 * POLICIES_TRIED)

static const char *options_of(int setting)
{
    return machine_text("--policy %s --vcpus %d --slice 1ms --dir $S:rw",
                        machine_policies[installed_policies[setting % POLICIES_TRIED]],
                        1 + setting / POLICIES_TRIED);
}

static const char *need(const char *program)
{
    test_need_program(program);
    return installed_path(program);
}

START_TEST(they_run_together_on_two_vcpus)
{
    installed_match(installed_policies[_i], "--vcpus 2 --slice 200us");
}
END_TEST

START_TEST(a_pipeline_compresses_on_two_threads)
{
    need("mawk");
    need("xz");

    struct run run = machine_match(options_of(_i),
                                   "/bin/sh -c 'seq 100000 | mawk \"{ print sin(\\$1) }\" | xz -T2 "
                                   "-1 --block-size=100KiB | cksum'"
                                   " : $G/pi",
                                   false);

    assert_status(run, 0);
}
END_TEST

START_TEST(make_builds_the_same_program)
{
    const char *make = need("make");

    need("gcc");
    machine_shell(
        "cd $S; for n in 1 2 3; do echo \"double f$n(void) { return __builtin_exp($n); }\""
        " >f$n.c; done; echo 'int main(void) { return 0; }' >main.c;"
        "printf 'all: main.o f1.o f2.o f3.o\\n\\tgcc -o all $^\\n' >Makefile;"
        "env -i PATH=/usr/bin:/bin %s CC=gcc && mv all native && rm *.o",
        make);

    struct run run = machine_run("%s --env PATH=/usr/bin:/bin %s -j2 -C $S CC=gcc : $G/pi",
                                 options_of(_i), make);

    assert_status(run, 0);
    ck_assert_str_eq(run.err, "");
    assert_status(machine_shell("cmp $S/all $S/native"), 0);
}
END_TEST

START_TEST(multiprocessing_shares_its_work)
{
    static const char script[] =
        "import asyncio, math, multiprocessing\n"
        "def add(total, queue):\n"
        "    with total.get_lock():\n"
        "        total.value += 0.1\n"
        "    queue.put(total.value)\n"
        "if __name__ == '__main__':\n"
        "    for way in 'fork', 'spawn':\n"
        "        context = multiprocessing.get_context(way)\n"
        "        with context.Pool(3) as pool:\n"
        "            print(sum(pool.map(math.sin, range(20000))).hex())\n"
        "        total, queue = context.Value('d', 0.2), context.Queue()\n"
        "        context.Process(target=add, args=(total, queue)).start()\n"
        "        print(queue.get(), total.value)\n"
        "    print(asyncio.run(asyncio.sleep(0.01, 'awake')))\n";
    const char *python = need("python3");

    test_write_file(test_scratch("work.py"), script, strlen(script));
    assert_status(machine_match(options_of(_i), machine_text("%s $S/work.py", python), false), 0);
}
END_TEST

START_TEST(hackbench_ends)
{
    static const char *const ways[] = {"-g 10", "-g 3 --pipe", "-g 3 --threads"};
    struct run run =
        machine_run("%s %s -l 3 %s", options_of(2 * _i + 1), need("hackbench"), ways[_i]);

    assert_status(run, 0);
    assert_contains(run.out, "Time: ");
}
END_TEST

START_TEST(stress_ng_verifies)
{
    struct run run = machine_run("%s %s --verify --temp-path /tmp --timeout 2 --switch 1 --futex 1 "
                                 "--matrix 1 --vecmath 1 2>&1",
                                 options_of(_i), need("stress-ng"));

    assert_status(run, 0);
    assert_contains(run.out, " successful run completed");
    ck_assert_msg(!strstr(run.out, "error:") && !strstr(run.out, "fail:"), "%s", run.out);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, they_run_together_on_two_vcpus, 0, POLICIES_TRIED);
    tcase_add_loop_test(tests, a_pipeline_compresses_on_two_threads, 0, SETTINGS);
    tcase_add_loop_test(tests, make_builds_the_same_program, 0, SETTINGS);
    tcase_add_loop_test(tests, multiprocessing_shares_its_work, 0, SETTINGS);
    tcase_add_loop_test(tests, hackbench_ends, 0, 3);
    tcase_add_loop_test(tests, stress_ng_verifies, 0, SETTINGS);
}
