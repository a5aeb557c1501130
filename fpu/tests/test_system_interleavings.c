/* SPDX-License-Identifier: MIT */
/*
 * Every interleaving of the real handoff code, for 2 vCPUs and 3 contexts.
 *
 * Each vCPU is a coroutine that stops before every access to shared memory. Between calls it may
 * make any call next, so the search covers runs of every length: it visits each reachable state of
 * the whole world, stacks included, once. Register values are reduced to "context N's latest".
 *
 * Interleaving alone would pass code with no ordering at all. So each save area has a token, which
 * a vCPU needs to touch it, and which only a release and an acquire, or the run queue, can pass on.
 */
#include <stdlib.h>
#include <string.h>

#include "fpu/tests/search.h"

#include "fpu/core/state.h"
#include "fpu/tests/rig.h"
#include "fpu/variant/variant.h"

#define CPUS        2
#define CONTEXTS    3
#define STACK_WORDS 96
#define STALE       0xff
#define NONE        CONTEXTS
#define SEEN_BITS   23

extern const struct core_variant core_searched, core_deaf, core_hasty, core_careless;

enum call {
    CALL_SWITCH,
    CALL_READ_AND_WRITE,
    CALL_END,
    CALLS_WITH_CONTEXT,
    CALL_IDLE = CALLS_WITH_CONTEXT,
    CALL_USE,
    CALL_FLUSH,
    CALL_POLL,
    CALL_FAILING_POLL,
    CALLS,
};

struct thread {
    uint64_t stack[STACK_WORDS];
    void *sp;          /* NULL between calls */
    uint8_t registers; /* whose latest values they hold, or STALE */
    uint8_t current;
    bool closed, kicked, failing;
    bool waiting, news; /* a wait goes round again only after something has changed */
};

/* Places besides the vCPUs, which are 0 and 1. */
enum {
    IN_QUEUE = CPUS,
    IN_HOME,
};

struct shared {
    uint8_t area; /* its own number, or STALE */
    uint8_t holder, token;
};

/* Only as much of each public struct as the core uses. */
static struct world {
    struct core_context contexts[CONTEXTS];
    _Alignas(16) struct thread threads[CPUS];
    struct core_cpu cpus[CPUS];
    struct shared shared[CONTEXTS];
} world;

static const struct core_variant *core;
static struct thread *self;
static void *search_sp;
static const char *fault;
static unsigned next_call, next_context;
static bool call_begins, saw_mutual_wait;

void search_swap(void **from, void *to);
__asm__(".pushsection .text\n"
        "search_swap: push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "    mov %rsp, (%rdi); mov %rsi, %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
        ".popsection");
#define SWAPPED_REGISTERS 6

/* What a call does before its first shared access concerns nobody else, so they are one step. */
static void pause_here(void)
{
    if (!call_begins)
        search_swap(&self->sp, search_sp);
    call_begins = false;
}

static void expect(bool condition, const char *otherwise)
{
    if (!condition && !fault)
        fault = otherwise;
}

static void announce(void)
{
    for (unsigned i = 0; i < CPUS; i++)
        world.threads[i].news = true;
}

static struct shared *shared_at(const void *field)
{
    return &world.shared[((const char *)field - (char *)world.contexts) /
                         sizeof(struct core_context)];
}

static unsigned me(void)
{
    return self != &world.threads[0];
}

/* No turn need be offered at a context that we hold and the other vCPU has no pointer to. */
static void pause_at(const void *field)
{
    const struct core_context *context = &world.contexts[shared_at(field) - world.shared];
    const struct core_cpu *other = &world.cpus[!me()];

    if (shared_at(field)->holder != me() || other->owner == context || context->home == other)
        pause_here();
}

uintptr_t search_load(const void *object, size_t size, int order)
{
    pause_at(object);
    if (order == __ATOMIC_ACQUIRE && shared_at(object)->token == IN_HOME)
        shared_at(object)->token = me();
    return size == 1 ? *(const uint8_t *)object : *(const uintptr_t *)object;
}

void search_store(void *object, size_t size, uintptr_t value, int order)
{
    struct shared *shared = shared_at(object);

    pause_at(object);
    if (size == 1)
        *(uint8_t *)object = value;
    else
        *(uintptr_t *)object = value;
    if (order == __ATOMIC_RELEASE && shared->token == me() && shared->holder != me())
        shared->token = IN_HOME;
    announce();
}

static void touch_area(unsigned i)
{
    expect(world.shared[i].token == me(), "a data race");
}

static int save(void *arg, void *area)
{
    struct shared *shared = area;

    (void)arg;
    touch_area(shared - world.shared);
    shared->area = self->failing ? STALE : self->registers;
    return self->failing ? RIG_ERROR : 0;
}

static int restore(void *arg, const void *area)
{
    struct shared *shared = (struct shared *)area;

    (void)arg;
    expect(shared->area == shared - world.shared, "lost state");
    touch_area(shared - world.shared);
    self->registers = shared->area;
    shared->area = STALE; /* the library has to assume that the context changes them */
    return 0;
}

static int gate(void *arg, bool closed)
{
    ((struct thread *)arg)->closed = closed;
    return 0;
}

static void kick(void *arg)
{
    pause_here();
    ((struct thread *)arg)->kicked = true;
}

static void relax(void *arg)
{
    (void)arg;
    self->waiting = true;
    pause_here();
    self->waiting = self->news = false;
}

/* Whatever copies there are of a context's state are now out of date. */
static void outdate(unsigned i)
{
    world.shared[i].area = STALE;
    for (unsigned cpu = 0; cpu < CPUS; cpu++)
        if (world.threads[cpu].registers == i)
            world.threads[cpu].registers = STALE;
}

static void rewrite(unsigned i)
{
    touch_area(i);
    outdate(i);
    world.shared[i].area = i;
}

static void take(unsigned i)
{
    world.shared[i].holder = me();
    if (world.shared[i].token == IN_QUEUE)
        world.shared[i].token = me();
}

static void give_back(unsigned i)
{
    if (i == NONE || i == self->current)
        return;
    world.shared[i].holder = IN_QUEUE;
    if (world.shared[i].token == me() && world.cpus[me()].owner != &world.contexts[i])
        world.shared[i].token = IN_QUEUE;
}

/* A remote save that failed is tried again. */
#define MUST(call)                                \
    do {                                          \
        int error;                                \
        while ((error = (call)) == VFPU_EBACKEND) \
            continue;                             \
        expect(!error, "a call failed");          \
    } while (0)

static void use(struct vfpu_cpu *cpu)
{
    MUST(core->enter(cpu));
    if (self->closed)
        MUST(core->trap(cpu));
    expect(!self->closed && self->registers == self->current, "lost state");
    outdate(self->current);
    self->registers = self->current;
    MUST(core->exit(cpu));
}

static void make_call(struct vfpu_cpu *cpu, enum call call, unsigned i)
{
    struct vfpu_context *context = i == NONE ? NULL : (struct vfpu_context *)&world.contexts[i];

    switch (call) {
    case CALL_SWITCH:
    case CALL_IDLE:
    case CALL_FLUSH:
        MUST(call == CALL_FLUSH ? core->flush(cpu) : core->switch_to(cpu, context));
        self->current = i;
        break;
    case CALL_READ_AND_WRITE:
        MUST(core->read(cpu, context));
        expect(world.shared[i].area == i, "lost state");
        rewrite(i);
        MUST(core->write(cpu, context));
        break;
    case CALL_END:
        MUST(core->end(cpu, context));
        rewrite(i);
        core->create(context, &world.shared[i], 0);
        self->current = self->current == i ? NONE : self->current;
        break;
    case CALL_USE:
        use(cpu);
        break;
    default:
        self->kicked = false;
        self->failing = call == CALL_FAILING_POLL;
        expect(!core->poll(cpu) || self->failing, "a call failed");
        self->failing = false;
    }
}

static void thread_main(void)
{
    unsigned i = next_context, before = self->current;
    void *unused;

    if (i != NONE)
        take(i);
    make_call((struct vfpu_cpu *)&world.cpus[me()], next_call, i);
    give_back(i);
    give_back(before);
    self->sp = NULL;
    search_swap(&unused, search_sp);
}

/* Runs one thread up to its next shared access. */
static void step(struct thread *thread)
{
    uint64_t *top = thread->stack + STACK_WORDS;

    self = thread;
    call_begins = !thread->sp;
    if (call_begins) {
        top[-2] = (uintptr_t)thread_main;
        thread->sp = top - 2 - SWAPPED_REGISTERS;
    }
    search_swap(&search_sp, thread->sp);
    expect(!thread->stack[0] && !thread->stack[1], "the test's stack is too small");

    /* States that differ only in what is never read again are one state. */
    memset(thread->stack, 0, (char *)(thread->sp ? thread->sp : top) - (char *)thread->stack);
    for (unsigned i = 0; i < CPUS; i++) {
        world.cpus[i].stats = (struct vfpu_stats){0};
        world.cpus[i].outcome = SLICE_UNUSED;
        world.cpus[i].residue = 0;
        if (!world.cpus[i].owner)
            world.threads[i].registers = STALE;
        world.threads[i].news |= !world.threads[i].sp;
    }
    for (unsigned i = 0; i < CONTEXTS; i++) {
        world.contexts[i].stats = (struct vfpu_stats){0};
        world.contexts[i].stage = CONTEXT_STARTED;
        world.contexts[i].checked_on = NULL; /* so every switch takes the longer way */
        world.contexts[i].writable = true;
    }
}

static bool is_blocked(const struct thread *thread)
{
    return thread->waiting && !thread->news;
}

static void check_world(void)
{
    const struct thread *a = &world.threads[0], *b = &world.threads[1];

    expect(!world.cpus[0].owner || world.cpus[0].owner != world.cpus[1].owner, "two owners");
    /* A vCPU between calls may run its guest for ever, unless it has been kicked. */
    expect(!(is_blocked(a) && (is_blocked(b) || (!b->sp && !b->kicked))) &&
               !(is_blocked(b) && !a->sp && !a->kicked),
           "deadlock");
    saw_mutual_wait |= a->waiting && b->waiting;
}

/* States are told apart by a 64-bit hash. Among two million, the odds of a clash are 1 in 10^7. */
static uint64_t *seen;
static size_t state_count;

static bool is_new(void)
{
    uint64_t hash = 0, word;

    for (size_t at = 0; at < sizeof(world); at += sizeof(word)) {
        memcpy(&word, (char *)&world + at, sizeof(word));
        if (word) {
            word += at * 0x632be59bd9b4e019;
            hash += test_random(&word);
        }
    }
    for (size_t i = hash >> (64 - SEEN_BITS);; i = (i + 1) % (1U << SEEN_BITS)) {
        if (seen[i] == hash)
            return false;
        if (!seen[i]) {
            seen[i] = hash;
            REQUIRE(++state_count < 7U << (SEEN_BITS - 3), "too many states");
            return true;
        }
    }
}

static struct pending {
    struct world world;
    struct pending *next;
} * first, **last;

static void enqueue(void)
{
    check_world();
    if (!is_new())
        return;
    *last = aligned_alloc(_Alignof(struct pending), sizeof(struct pending));
    REQUIRE(*last, "out of memory");
    (*last)->world = world;
    (*last)->next = NULL;
    last = &(*last)->next;
}

static bool is_possible(const struct world *from, unsigned cpu)
{
    const struct thread *thread = &from->threads[cpu];

    if (thread->sp)
        return !is_blocked(thread) && next_call == CALL_POLL && next_context == NONE;
    if ((next_call < CALLS_WITH_CONTEXT) == (next_context == NONE))
        return false;
    if (next_context != NONE)
        return next_context == thread->current || from->shared[next_context].holder == IN_QUEUE;
    if (next_call == CALL_USE)
        return thread->current != NONE;
    return next_call < CALL_POLL || thread->kicked;
}

static void expand(const struct world *from)
{
    for (unsigned cpu = 0; cpu < CPUS; cpu++) {
        for (next_call = 0; next_call < CALLS; next_call++) {
            for (next_context = 0; next_context <= NONE; next_context++) {
                if (fault || !is_possible(from, cpu))
                    continue;
                world = *from;
                step(&world.threads[cpu]);
                enqueue();
            }
        }
    }
}

/* Returns the first fault found, or NULL. */
static const char *search(const struct core_variant *variant, const char *policy_text)
{
    const struct vfpu_backend backend = {
        .save = save, .restore = restore, .gate = gate, .kick = kick, .relax = relax};
    struct vfpu_policy policy = rig_policy(policy_text);

    core = variant;
    seen = calloc(1U << SEEN_BITS, sizeof(*seen));
    ck_assert_ptr_nonnull(seen);
    for (unsigned i = 0; i < CPUS; i++) {
        world.threads[i] = (struct thread){.registers = STALE, .current = NONE};
        REQUIRE_OK(
            core->init((struct vfpu_cpu *)&world.cpus[i], &policy, &backend, &world.threads[i]));
    }
    for (unsigned i = 0; i < CONTEXTS; i++) {
        world.shared[i] = (struct shared){i, IN_QUEUE, IN_QUEUE};
        core->create((struct vfpu_context *)&world.contexts[i], &world.shared[i], 0);
    }
    last = &first;
    enqueue();
    for (struct pending *done; (done = first); first = done->next, free(done))
        expand(&done->world);
    free(seen);
    return fault;
}

/* With a period of 1 the counter stays 0, which keeps the states few. */
START_TEST(no_interleaving_goes_wrong)
{
    static const char *const policies[] = {"lazy:period=1", "eager:save=demand:period=1"};
    const char *found = search(&core_searched, policies[_i]);

    ck_assert_msg(!found, "%s, within %zu states", found, state_count);
    ck_assert(saw_mutual_wait);
}
END_TEST

START_TEST(seeded_bugs_are_found)
{
    static const struct {
        const struct core_variant *core;
        const char *fault;
    } bugs[] = {
        {&core_deaf, "deadlock"},        /* it serves no requests while it waits */
        {&core_hasty, "a data race"},    /* it lets go before it has saved */
        {&core_careless, "a data race"}, /* its acquire is relaxed */
    };

    ck_assert_pstr_eq(search(bugs[_i].core, "eager:save=demand:period=1"), bugs[_i].fault);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, no_interleaving_goes_wrong, 0, 2);
    tcase_add_loop_test(tests, seeded_bugs_are_found, 0, 3);
}
