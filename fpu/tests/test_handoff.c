/* SPDX-License-Identifier: MIT */
/* The handoff between real threads. Run it with SANITIZE=thread too. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "fpu/tests/process.h"
#include "fpu/tests/rig.h"

#define CPUS     3
#define CONTEXTS 5
#define SLICES   4000

/* Plain memory, so that ThreadSanitizer sees any access that the library fails to order. */
struct task {
    struct vfpu_context context;
    uint64_t area, expected;
    bool held;
};

struct vcpu {
    struct vfpu_cpu cpu;
    pthread_t thread;
    struct task *current;
    uint64_t registers, seed;
    bool closed;
    atomic_bool kicked;
};

static struct task tasks[CONTEXTS];
static struct vcpu vcpus[CPUS];
static pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;

static int save(void *arg, void *area)
{
    *(uint64_t *)area = ((struct vcpu *)arg)->registers;
    return 0;
}

static int restore(void *arg, const void *area)
{
    ((struct vcpu *)arg)->registers = *(const uint64_t *)area;
    return 0;
}

static int gate(void *arg, bool closed)
{
    ((struct vcpu *)arg)->closed = closed;
    return 0;
}

static void kick(void *arg)
{
    atomic_store_explicit(&((struct vcpu *)arg)->kicked, true, memory_order_release);
}

static void relax(void *arg)
{
    (void)arg;
    sched_yield();
}

static struct task *take(uint64_t *seed)
{
    size_t i = test_random(seed) % CONTEXTS;

    pthread_mutex_lock(&queue);
    for (size_t tries = 1; tasks[i].held && tries < CONTEXTS; tries++)
        i = (i + 1) % CONTEXTS;

    struct task *task = tasks[i].held ? NULL : &tasks[i];

    tasks[i].held = true;
    pthread_mutex_unlock(&queue);
    return task;
}

static void give_back(struct task *task)
{
    pthread_mutex_lock(&queue);
    if (task)
        task->held = false;
    pthread_mutex_unlock(&queue);
}

/* Reads, rewrites or replaces a context that is not running. `cpu` may be NULL. */
static void meddle(struct vfpu_cpu *cpu, uint64_t *seed)
{
    struct task *task = take(seed);

    if (task && test_random(seed) % 2) {
        REQUIRE_OK(vfpu_context_read(cpu, &task->context));
        REQUIRE_RESULT(task->area, task->expected);
        task->area = task->expected = test_random(seed);
        REQUIRE_OK(vfpu_context_write(cpu, &task->context));
    } else if (task) {
        REQUIRE_OK(vfpu_context_end(cpu, &task->context));
        task->area = task->expected = test_random(seed);
        vfpu_context_init(&task->context, &task->area, 0);
    }
    give_back(task);
}

static void run_slice(struct vcpu *vcpu)
{
    struct task *task = take(&vcpu->seed);

    REQUIRE_OK(vfpu_cpu_switch(&vcpu->cpu, task ? &task->context : NULL));
    give_back(vcpu->current);
    vcpu->current = task;
    if (!task || test_random(&vcpu->seed) % 4 == 0)
        return;
    if (vcpu->closed)
        REQUIRE_OK(vfpu_cpu_trap(&vcpu->cpu));
    REQUIRE_RESULT(vcpu->registers, task->expected);
    vcpu->registers = task->expected = test_random(&vcpu->seed);
}

static void answer_kick(struct vcpu *vcpu)
{
    if (atomic_exchange_explicit(&vcpu->kicked, false, memory_order_acquire))
        REQUIRE_OK(vfpu_cpu_poll(&vcpu->cpu));
}

/* A busy host could otherwise run the threads one after another. It orders no memory. */
static void meet(struct vcpu *vcpu, int meeting)
{
    static atomic_int arrivals;

    atomic_fetch_add_explicit(&arrivals, 1, memory_order_relaxed);
    while (atomic_load_explicit(&arrivals, memory_order_relaxed) < meeting * CPUS) {
        answer_kick(vcpu);
        sched_yield();
    }
}

static void *work(void *arg)
{
    struct vcpu *vcpu = arg;

    for (int slice = 0; slice < SLICES; slice++) {
        answer_kick(vcpu);
        run_slice(vcpu);
        if (slice % 8 == 0)
            meddle(&vcpu->cpu, &vcpu->seed);
        if (slice % 64 == 0) {
            REQUIRE_OK(vfpu_cpu_switch(&vcpu->cpu, NULL));
            give_back(vcpu->current);
            vcpu->current = NULL;
            meet(vcpu, slice / 64 + 1);
        }
    }
    REQUIRE_OK(vfpu_cpu_flush(&vcpu->cpu));
    give_back(vcpu->current);
    return NULL;
}

START_TEST(state_survives_many_threads)
{
    static const char *const policies[] = {"lazy", "adaptive:threshold=1:period=4", "auto"};
    static const struct vfpu_backend backend = {
        .save = save, .restore = restore, .gate = gate, .kick = kick, .relax = relax};
    struct vfpu_policy policy = rig_policy(policies[_i]);
    struct vfpu_stats stats;
    uint64_t seed = CPUS, flushes = 0;

    for (size_t i = 0; i < CONTEXTS; i++)
        vfpu_context_init(&tasks[i].context, &tasks[i].area, 0);
    for (size_t i = 0; i < CPUS; i++) {
        vcpus[i].seed = i;
        REQUIRE_OK(vfpu_cpu_init(&vcpus[i].cpu, &policy, &backend, &vcpus[i]));
    }
    for (size_t i = 0; i < CPUS; i++)
        REQUIRE_OK(pthread_create(&vcpus[i].thread, NULL, work, &vcpus[i]));
    for (int i = 0; i < SLICES / 16; i++)
        meddle(NULL, &seed);
    for (size_t i = 0; i < CPUS; i++) {
        REQUIRE_OK(pthread_join(vcpus[i].thread, NULL));
        vfpu_cpu_stats(&vcpus[i].cpu, &stats);
        flushes += stats.remote_flushes;
    }
    for (size_t i = 0; i < CONTEXTS; i++)
        ck_assert_uint_eq(tasks[i].area, tasks[i].expected);
    ck_assert_uint_gt(flushes, 0);
}
END_TEST

/* XCHG is locked whenever it has a memory operand. */
static int count_barriers(const char *object)
{
    struct outcome listing = test_shell("objdump -d --no-show-raw-insn $BUILD/obj/%s", object);

    assert_status(listing, 0);
    assert_contains(listing.out, "<vfpu_cpu_switch>:");
    test_write_file(test_scratch("listing"), listing.out, listing.out_size);
    return (int)strtol(
        test_shell("grep -cE ':\\s+(lock|[lms]fence|xchg.*\\()' %s", test_scratch("listing")).out,
        NULL, 10);
}

START_TEST(the_core_has_no_locked_instruction_and_no_fence)
{
    ck_assert_int_eq(count_barriers("kernel/fpu/core/*.o"), 0);
    ck_assert_int_eq(count_barriers("variant/core_ordered.o"), 0);
    ck_assert_int_gt(count_barriers("variant/core_fenced.o"), 0);
}
END_TEST

/* Atomic loads and stores look like any other in x86 code, so this looks at what was compiled. */
START_TEST(the_single_processor_build_has_no_atomics)
{
    ck_assert_int_eq(count_barriers("variant/core_single.o"), 0);
    for (int single = 0; single < 2; single++) {
        struct outcome code = test_shell(
            "cc -E -mgeneral-regs-only -Ifpu/include %s fpu/core/*.c | grep -c __atomic_",
            single ? "-DVFPU_UNIPROCESSOR" : "");

        ck_assert_str_eq(code.err, "");
        ck_assert_int_eq(strcmp(code.out, "0\n") == 0, single);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, state_survives_many_threads, 0, 3);
    tcase_add_test(tests, the_core_has_no_locked_instruction_and_no_fence);
    tcase_add_test(tests, the_single_processor_build_has_no_atomics);
}
