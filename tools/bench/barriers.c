/* fpuvm bench barriers: the core's own time in each kind of build, over a free back end. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "fpu/variant/variant.h"
#include "tools/bench/bench.h"

#define ROUNDS       BENCH_ROUNDS_MAX
#define TURN_NS      1e5
#define BUILDS       3
#define THREAD_TURNS 500
#define SPIN_MAX     4096 /* then the other thread cannot be on a processor */

struct mock_vcpu {
    struct vfpu_cpu cpu;
    atomic_bool kicked;
    const struct core_variant *core;
    uint64_t registers;
};

struct subject {
    struct mock_vcpu vcpus[2];
    struct vfpu_context contexts[2];
    _Alignas(64) uint64_t areas[2];
    _Alignas(64) atomic_uint_fast64_t turn; /* the run queue: even for the first thread */
    uint64_t last_turn;
    atomic_int error;
    const struct core_variant *core;
    const struct barrier_trial *trial;
};

struct barrier_trial {
    const char *group, *policy;
    double (*run)(struct subject *subject, uint64_t count);
    void (*kick)(void *arg);
};

static int save(void *arg, void *area)
{
    *(uint64_t *)area = ((struct mock_vcpu *)arg)->registers;
    return 0;
}

static int restore(void *arg, const void *area)
{
    ((struct mock_vcpu *)arg)->registers = *(const uint64_t *)area;
    return 0;
}

static int gate(void *arg, bool closed)
{
    (void)arg, (void)closed;
    return 0;
}

static void kick_in_place(void *arg)
{
    struct mock_vcpu *vcpu = arg;

    vcpu->core->poll(&vcpu->cpu);
}

static void kick_thread(void *arg)
{
    atomic_store_explicit(&((struct mock_vcpu *)arg)->kicked, true, memory_order_release);
}

static void relax(void *arg)
{
    static _Thread_local unsigned spins;

    (void)arg;
    if (++spins % SPIN_MAX == 0)
        sched_yield();
}

static double switches(struct subject *subject, uint64_t count)
{
    const struct core_variant *core = subject->core;
    struct vfpu_cpu *cpu = &subject->vcpus[0].cpu;
    bool traps = strcmp(subject->trial->policy, "lazy") == 0;
    int error = 0;
    double start = bench_now_ns();

    for (; count && !error; count--)
        if (!(error = core->switch_to(cpu, &subject->contexts[count & 1])) && traps)
            error = core->trap(cpu);
    subject->error = error;
    return bench_now_ns() - start;
}

/* The context arrives, wants the state that is live on the other vCPU, and leaves. */
static int visit(struct subject *subject, struct mock_vcpu *vcpu)
{
    int error = subject->core->switch_to(&vcpu->cpu, &subject->contexts[0]);

    return error ? error : subject->core->switch_to(&vcpu->cpu, NULL);
}

static double handoffs_in_place(struct subject *subject, uint64_t count)
{
    int error = 0;
    double start = bench_now_ns();

    for (; count && !error; count--)
        error = visit(subject, &subject->vcpus[count & 1]);
    subject->error = error;
    return bench_now_ns() - start;
}

static void take_turns(struct subject *subject, unsigned side, uint64_t until)
{
    struct mock_vcpu *vcpu = &subject->vcpus[side];
    uint64_t turn;

    while ((turn = atomic_load_explicit(&subject->turn, memory_order_acquire)) < until) {
        int error = 0;

        if (turn % 2 == side) {
            error = visit(subject, vcpu);
            atomic_store_explicit(&subject->turn, turn + 1, memory_order_release);
        } else if (atomic_load_explicit(&vcpu->kicked, memory_order_acquire)) {
            atomic_store_explicit(&vcpu->kicked, false, memory_order_relaxed);
            error = subject->core->poll(&vcpu->cpu);
        } else {
            relax(vcpu);
        }
        if (error)
            subject->error = error;
    }
}

static void *second_thread(void *arg)
{
    struct subject *subject = arg;

    take_turns(subject, 1, subject->last_turn);
    return NULL;
}

/* Left to itself, a short-lived thread often shares its creator's processor. */
static bool start_elsewhere(pthread_t *thread, struct subject *subject)
{
    cpu_set_t others;
    int here = sched_getcpu();

    if (pthread_create(thread, NULL, second_thread, subject))
        return false;
    if (here >= 0 && !sched_getaffinity(0, sizeof(others), &others)) {
        CPU_CLR((size_t)here, &others);
        pthread_setaffinity_np(*thread, sizeof(others), &others);
    }
    return true;
}

/* The first two turns, which wait for the thread to start, are not timed. */
static double handoffs_between_threads(struct subject *subject, uint64_t count)
{
    pthread_t thread;

    subject->last_turn = count + 2;
    if (!start_elsewhere(&thread, subject)) {
        subject->error = VFPU_ESYSTEM;
        return 0;
    }
    take_turns(subject, 0, 2);

    double start = bench_now_ns();

    take_turns(subject, 0, subject->last_turn);

    double ns = bench_now_ns() - start;

    pthread_join(thread, NULL);
    return ns;
}

static double timed(void *arg, uint64_t count)
{
    struct subject *subject = arg;
    const struct vfpu_backend backend = {.save = save,
                                         .restore = restore,
                                         .gate = gate,
                                         .kick = subject->trial->kick,
                                         .relax = relax};
    struct vfpu_policy policy;
    int error = vfpu_policy_parse(&policy, subject->trial->policy, NULL);

    *subject = (struct subject){.core = subject->core, .trial = subject->trial};
    for (size_t i = 0; i < 2 && !error; i++) {
        subject->vcpus[i].core = subject->core;
        subject->core->create(&subject->contexts[i], &subject->areas[i], 0);
        error = subject->core->init(&subject->vcpus[i].cpu, &policy, &backend, &subject->vcpus[i]);
    }

    double ns = error ? 0 : subject->trial->run(subject, count);

    if (error || (error = subject->error))
        cli_error("bench barriers: %s: %s", subject->trial->group, vfpu_strerror(error));
    return error ? -1 : ns;
}

static bool has_two_processors(void)
{
    cpu_set_t set;

    return sched_getaffinity(0, sizeof(set), &set) || CPU_COUNT(&set) > 1;
}

static bool run(struct bench *bench)
{
    static const struct barrier_trial trials[] = {
        {"eager switch", "eager", switches, NULL},
        {"lazy switch and trap", "lazy", switches, NULL},
        {"handoff in one thread", "eager:save=demand", handoffs_in_place, kick_in_place},
        {"handoff between threads", "eager:save=demand", handoffs_between_threads, kick_thread},
    };
    static const char *const names[BUILDS] = {"full fences", "acquire and release",
                                              "single processor"};
    static const struct core_variant *const cores[BUILDS] = {&core_fenced, &core_ordered,
                                                             &core_single};
    static struct subject subjects[BUILDS];

    for (const struct barrier_trial *trial = trials; trial < trials + COUNT_OF(trials); trial++) {
        struct rival rivals[BUILDS];
        bool threads = trial->kick == kick_thread;
        size_t count = trial->kick ? BUILDS - 1 : BUILDS; /* one processor has no handoff */

        if (threads && !has_two_processors()) {
            bench_skip(bench, trial->group, "it needs two processors");
            continue;
        }
        for (size_t i = 0; i < count; i++) {
            subjects[i].core = cores[i];
            subjects[i].trial = trial;
            /* A fixed count, since one late start would mislead the scaling. */
            rivals[i] =
                (struct rival){names[i], timed, &subjects[i], .count = threads ? THREAD_TURNS : 0};
        }
        if (!bench_race(bench, rivals, count, ROUNDS, TURN_NS))
            return false;
        bench_add_rivals(bench, trial->group, rivals, count);
    }
    return true;
}

const struct benchmark bench_barriers = {
    "barriers", "the library's switch and handoff with full fences, acquire and release, and none",
    run};
