/* SPDX-License-Identifier: MIT */
/*
 * Random sequences of every call, against a model that only remembers what each party last wrote.
 * No context and no borrower may ever see a value that is not its own, and nothing from another
 * trust domain, or from the host, may be in the registers while a context runs.
 */
#include "fpu/tests/rig.h"

#define CPUS_MAX    3
#define CONTEXTS    5
#define DEPTH_MAX   4
#define DOMAINS     3
#define HOST_DOMAIN DOMAINS
#define DOMAIN_AT   24 /* a value's top bits say whose it is */
#define PAIRINGS    12

struct loan {
    struct vfpu_borrow borrow;
    _Alignas(64) uint8_t area[VFPU_BORROW_AREA_SIZE];
    unsigned slots;
    bool full, has_area;
    uint32_t values[GATED_SLOTS];
};

/* A context, or a vCPU's idle loop. */
struct task {
    struct vfpu_context context;
    _Alignas(64) uint8_t area[RIG_AREA_SIZE];
    struct loan loans[DEPTH_MAX];
    unsigned depth;
    uint32_t values[SLOTS], domain, xcr0;
    bool running, ts;
};

static struct rig rigs[CPUS_MAX];
static struct task contexts[CONTEXTS], idle[CPUS_MAX], *current[CPUS_MAX];
static unsigned domains;
static uint64_t seed;

/* The one being driven. */
static unsigned cpu;
#define RIG  (&rigs[cpu])
#define VFPU (&rigs[cpu].cpu)

/* Repeats a call for as long as a failure was injected into it. */
#define PERSIST(call, expected)                                           \
    do {                                                                  \
        int error_;                                                       \
        while ((error_ = (call)) == RIG_ERROR || error_ == VFPU_EBACKEND) \
            REQUIRE(RIG->failure_odds, "%s failed with no cause", #call); \
        REQUIRE(error_ == (expected), "%s returned %d", #call, error_);   \
    } while (0)

static unsigned pick(unsigned count)
{
    return test_random(&seed) % count;
}

static uint32_t fresh(uint32_t domain)
{
    return pick(8) ? (domain + 1) << DOMAIN_AT | pick(1U << DOMAIN_AT) : 0;
}

static enum slot slots(void)
{
    return RIG->ungated ? SLOTS : GATED_SLOTS;
}

static bool is_idle(void)
{
    return current[cpu] == &idle[cpu];
}

/* A context that this vCPU may hold, or NULL. */
static struct task *pick_context(void)
{
    struct task *task = &contexts[pick(CONTEXTS)];

    return !task->running || task == current[cpu] ? task : NULL;
}

static void create(struct task *task)
{
    task->domain = pick(domains);
    task->depth = task->xcr0 = 0;
    task->running = task->ts = false;
    for (enum slot slot = 0; slot < SLOTS; slot++)
        task->values[slot] = 0;
    RIG->ops->create(RIG, &task->context, task->area, task->domain);
}

static bool is_interruptible(const struct task *task)
{
    for (unsigned i = task->depth; i-- > 0;)
        if (task->loans[i].full)
            return task->loans[i].has_area;
    return true;
}

static void do_switch(void)
{
    struct task *next = pick(6) ? pick_context() : NULL;
    struct vfpu_context *context = next ? &next->context : NULL;

    next = next ? next : &idle[cpu];
    if (next != current[cpu] && !is_interruptible(current[cpu])) {
        PERSIST(vfpu_cpu_switch(VFPU, context), VFPU_EBUSY);
        return;
    }
    if (!context && !pick(3))
        PERSIST(vfpu_cpu_flush(VFPU), 0);
    else
        PERSIST(vfpu_cpu_switch(VFPU, context), 0);
    current[cpu]->running = false;
    current[cpu] = next;
    next->running = true;
}

static void check_and_change(uint32_t *values, enum slot slot, uint32_t domain)
{
    REQUIRE_RESULT(RIG->ops->get(RIG, slot), values[slot]);
    if (!pick(3))
        RIG->ops->set(RIG, slot, values[slot] = fresh(domain));
}

/* What speculation could read through a closed gate. */
static void check_residue(const struct task *task)
{
    for (enum slot slot = 0; slot < GATED_SLOTS; slot++) {
        uint32_t value = RIG->ops->get(RIG, slot);

        REQUIRE(!value || value >> DOMAIN_AT == task->domain + 1, "%#x is in slot %d of domain %u",
                value, slot, task->domain);
    }
}

/* Gets a guest's FPU instruction past the gate. False if it gave up on an injected failure. */
static bool pass_gate(struct task *task)
{
    if (task->ts) {
        REQUIRE(RIG->closed, "the guest's own TS does not trap");
        REQUIRE_RESULT(vfpu_cpu_trap(VFPU), VFPU_TRAP_INJECT);
        REQUIRE_OK(vfpu_context_set_ts(VFPU, &task->context, task->ts = false));
        PERSIST(vfpu_cpu_enter(VFPU), 0);
    }
    if (!RIG->closed)
        return true;

    int error = vfpu_cpu_trap(VFPU);

    if (error && RIG->failure_odds && pick(2))
        return false;
    if (error)
        PERSIST(vfpu_cpu_trap(VFPU), 0);
    REQUIRE(!RIG->closed && (!error || RIG->failure_odds), "the trap failed with %d", error);
    return true;
}

static void run_borrower(struct loan *loan)
{
    REQUIRE_RESULT(vfpu_cpu_enter(VFPU), VFPU_ESTATE);
    REQUIRE(!RIG->closed && !RIG->xcr0, "a borrower runs under a guest's gate or XCR0");
    for (enum slot slot = 0; slot < GATED_SLOTS; slot++)
        if (loan->slots >> slot & 1)
            check_and_change(loan->values, slot, HOST_DOMAIN);
}

static void do_run(void)
{
    struct task *task = current[cpu];

    if (task->depth) {
        run_borrower(&task->loans[task->depth - 1]);
        return;
    }
    PERSIST(vfpu_cpu_enter(VFPU), is_idle() ? VFPU_ESTATE : 0);
    if (is_idle())
        return;
    check_residue(task);
    if (RIG->ungated)
        check_and_change(task->values, SLOT_UNGATED, task->domain);
    if (pick(3)) {
        if (!pass_gate(task))
            return;
        for (enum slot slot = 0; slot < GATED_SLOTS; slot++)
            check_and_change(task->values, slot, task->domain);
    }
    REQUIRE_RESULT(RIG->xcr0, task->xcr0);
    PERSIST(vfpu_cpu_exit(VFPU), 0);
}

static void do_borrow(void)
{
    struct task *task = current[cpu];

    if (!RIG->borrows || task->depth == DEPTH_MAX)
        return;

    struct loan *loan = &task->loans[task->depth];
    unsigned first = pick(VECTOR_SLOTS), second = pick(VECTOR_SLOTS);
    bool refused = (loan->full = pick(2)) && !is_interruptible(task);

    /* The area is some stack memory, used for other things since it was last restored from. */
    for (size_t i = 0; i < sizeof(loan->area); i += 8)
        loan->area[i] = (uint8_t)(seed >> 8);
    loan->has_area = pick(4);
    loan->slots = loan->full ? (1U << GATED_SLOTS) - 1 : 1U << first | 1U << second;
    if (loan->full)
        PERSIST(vfpu_borrow_begin(VFPU, &loan->borrow, loan->has_area ? loan->area : NULL),
                refused ? VFPU_EBUSY : 0);
    else
        PERSIST(vfpu_borrow_light(VFPU, &loan->borrow,
                                  1U << slot_registers[first] | 1U << slot_registers[second]),
                0);
    if (refused)
        return;
    task->depth++;
    if (loan->full)
        REQUIRE_RESULT(RIG->ops->get(RIG, SLOT_CONTROLS), 0);
    for (enum slot slot = 0; slot < GATED_SLOTS; slot++)
        if (loan->slots >> slot & 1)
            RIG->ops->set(RIG, slot, loan->values[slot] = fresh(HOST_DOMAIN));
}

static void do_give_back(void)
{
    struct task *task = current[cpu];

    if (!task->depth)
        return;
    REQUIRE(vfpu_borrow_mark(VFPU) == &task->loans[task->depth - 1].borrow, "a wrong mark");
    if (pick(4)) {
        REQUIRE_OK(vfpu_borrow_end(VFPU, &task->loans[--task->depth].borrow));
    } else {
        task->depth = pick(task->depth);
        REQUIRE_OK(
            vfpu_borrow_unwind(VFPU, task->depth ? &task->loans[task->depth - 1].borrow : NULL));
    }
}

static void do_read_and_write(void)
{
    struct task *task = pick_context();

    if (!task)
        return;

    enum slot slot = pick(slots());

    PERSIST(vfpu_context_read(VFPU, &task->context), 0);
    REQUIRE_RESULT(RIG->ops->area_get(RIG, task->area, slot), task->values[slot]);
    if (pick(2))
        return;
    RIG->ops->area_set(RIG, task->area, slot, task->values[slot] = fresh(task->domain));
    if (!pick(4))
        do_borrow(); /* from an interrupt */
    PERSIST(vfpu_context_write(VFPU, &task->context), 0);
}

static void do_destroy(void)
{
    struct task *task = pick_context();

    if (!task)
        return;
    if (task->running && task->depth) {
        REQUIRE_RESULT(vfpu_context_end(VFPU, &task->context), VFPU_ESTATE);
        return;
    }
    PERSIST(vfpu_context_end(VFPU, &task->context), 0);
    if (task->running)
        current[cpu] = &idle[cpu];
    create(task);
}

/* Clang's AddressSanitizer turns these calls' assignments into calls that use the registers. */
static bool can_fork_and_exec(void)
{
#if defined(__clang__) && defined(SANITIZED)
    return !vfpu_native_area_size(&RIG->native);
#else
    return true;
#endif
}

static size_t area_size(void)
{
    return vfpu_native_area_size(&RIG->native) ?: SLOTS * sizeof(uint32_t);
}

/* Into the same domain, since the values say whose they are. */
static void do_fork(void)
{
    struct task *parent = pick_context(), *child = pick_context();

    if (!parent || !child || child == parent || child->running || !can_fork_and_exec())
        return;
    PERSIST(vfpu_context_end(VFPU, &child->context), 0);
    RIG->ops->create(RIG, &child->context, child->area, child->domain = parent->domain);
    PERSIST(vfpu_context_clone(VFPU, &child->context, &parent->context, area_size()), 0);
    child->depth = 0;
    child->ts = parent->ts;
    child->xcr0 = parent->xcr0;
    for (enum slot slot = 0; slot < SLOTS; slot++)
        child->values[slot] = parent->values[slot];
}

static void do_exec(void)
{
    static struct task initial;
    struct task *task = pick_context();
    uint32_t domain = pick(domains);

    if (!task || !can_fork_and_exec())
        return;
    create(&initial);
    PERSIST(vfpu_context_reset(VFPU, &task->context, initial.area, area_size(), domain),
            task->depth ? VFPU_ESTATE : 0);
    if (task->depth)
        return;
    task->domain = domain;
    task->xcr0 = task->ts = false;
    for (enum slot slot = 0; slot < SLOTS; slot++)
        task->values[slot] = 0;
}

static void do_configure(void)
{
    static const uint32_t xcr0s[] = {0x1, 0x3, 0x7, 0x2e7};
    struct task *task = pick_context();
    uint32_t xcr0 = xcr0s[pick(COUNT_OF(xcr0s))];

    if (!task)
        return;
    if (!pick(8))
        vfpu_context_pin(VFPU, &task->context);
    else if (pick(2))
        REQUIRE_OK(vfpu_context_set_ts(VFPU, &task->context, task->ts = pick(2)));
    else if (vfpu_context_set_xcr0(VFPU, &task->context, xcr0) == 0)
        task->xcr0 = xcr0;
}

static void explore(unsigned cpus, unsigned steps)
{
    static void (*const actions[])(void) = {
        do_switch,    do_switch,    do_switch,    do_switch,  do_run,       do_run,
        do_run,       do_run,       do_run,       do_run,     do_borrow,    do_borrow,
        do_give_back, do_give_back, do_give_back, do_destroy, do_configure, do_read_and_write,
        do_fork,      do_exec,
    };

    for (cpu = cpus; cpu-- > 0;) {
        current[cpu] = &idle[cpu];
        idle[cpu].depth = 0;
    }
    cpu = 0;
    for (unsigned i = 0; i < CONTEXTS; i++)
        create(&contexts[i]);
    while (steps--) {
        cpu = pick(cpus);
        actions[pick(COUNT_OF(actions))]();
    }
}

/* A low threshold and a short period, so that the counter takes both sides often. */
static struct vfpu_policy pairing(unsigned index)
{
    struct vfpu_policy policy = rig_policy("adaptive:threshold=1:period=5");

    policy.save = index % 3;
    policy.restore = index / 3;
    return policy;
}

static void explore_simulated(unsigned index, enum rig_kind kind, unsigned failure_odds)
{
    struct vfpu_policy policy = pairing(index);
    unsigned failures = 0, kicks = 0;

    for (unsigned round = 0; round < 12; round++) {
        unsigned cpus = 1 + round % CPUS_MAX;

        seed = index * 100 + round;
        domains = round & 1 ? DOMAINS : 1;
        for (unsigned i = 0; i < cpus; i++) {
            rig_simulate(&rigs[i], &policy, kind);
            rigs[i].failure_odds = failure_odds;
            rigs[i].seed = test_random(&seed);
        }
        explore(cpus, 12000);
        for (unsigned i = 0; i < cpus; i++) {
            failures += rigs[i].failures;
            kicks += rigs[i].kicks;
        }
    }
    ck_assert(!failure_odds || failures > 100);
    ck_assert(policy.save != VFPU_SAVE_DEMAND || kicks > 100);
}

START_TEST(everyone_sees_their_own_values)
{
    for (enum rig_kind kind = 0; kind < RIG_KINDS; kind++)
        explore_simulated(_i, kind, 0);
}
END_TEST

START_TEST(failed_operations_lose_nothing)
{
    for (enum rig_kind kind = 0; kind < RIG_KINDS; kind++)
        explore_simulated(_i, kind, 4);
}
END_TEST

START_TEST(everyone_sees_their_own_values_in_real_registers)
{
    for (unsigned round = 0; round < 2 * PAIRINGS; round++) {
        struct vfpu_policy policy = pairing(round / 2);

        seed = _i * 100 + round;
        domains = round & 1 ? DOMAINS : 1;
        rig_real(&rigs[0], &policy, _i, round % 3 ? 0 : VFPU_NATIVE_SCRUB | VFPU_NATIVE_PREFETCH);
        explore(1, 10000);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, everyone_sees_their_own_values, 0, PAIRINGS);
    tcase_add_loop_test(tests, failed_operations_lose_nothing, 0, PAIRINGS);
    tcase_add_loop_test(tests, everyone_sees_their_own_values_in_real_registers, 0,
                        VFPU_NATIVE_XSAVES);
}
