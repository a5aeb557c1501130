/* fpuvm bench native: what the library adds to the bare instructions, in ring 3. */
#include <stdlib.h>
#include <vfpu/borrow.h>
#include <vfpu/native.h>

#include "fpu/core/x86.h"
#include "tools/bench/bench.h"

#define ROUNDS        BENCH_ROUNDS_MAX
#define TURN_NS       1e5
#define METHODS       VFPU_NATIVE_XSAVES /* those before it work in ring 3 */
#define RIVALS_MAX    16
#define MANY_CONTEXTS 65536 /* their save areas are larger than most caches */

/* One rival: contexts that take turns. */
struct subject {
    struct vfpu_native native;
    struct vfpu_cpu cpu;
    int (*loop)(struct subject *subject, uint64_t count);
    struct vfpu_context *contexts;
    uint8_t *areas;
    size_t count, area_size, turn;
    uint64_t features;
    bool gate_closed;
    char name[64];
};

struct field {
    struct subject *subjects[RIVALS_MAX];
    struct rival rivals[RIVALS_MAX];
    size_t count;
    bool failed;
};

static const char *const method_names[METHODS] = {"fxsave", "xsave", "xsaveopt", "xsavec"};

/* The guest's work. It keeps XSAVEOPT and XSAVEC from skipping the vector registers. */
static inline void dirty(uint64_t features)
{
    if (features & VFPU_FEATURE_AVX)
        __asm__ volatile("vcmptrueps %ymm1, %ymm1, %ymm1");
    else
        __asm__ volatile("pcmpeqd %xmm1, %xmm1");
}

#define DEFINE_BARE(save, restore)                                                   \
    static int bare_##save(struct subject *subject, uint64_t count)                  \
    {                                                                                \
        uint8_t *out = subject->areas, *in = out + subject->area_size, *swap;        \
        uint64_t features = subject->features;                                       \
                                                                                     \
        for (; count; count--, swap = out, out = in, in = swap) {                    \
            dirty(features);                                                         \
            __asm__ volatile(#save "64 (%0); " #restore "64 (%1)"                    \
                             :                                                       \
                             : "r"(out), "r"(in), "a"(features), "d"(features >> 32) \
                             : "memory");                                            \
        }                                                                            \
        return 0;                                                                    \
    }

DEFINE_BARE(fxsave, fxrstor)
DEFINE_BARE(xsave, xrstor)
DEFINE_BARE(xsaveopt, xrstor)
DEFINE_BARE(xsavec, xrstor)

static int switch_loop(struct subject *subject, uint64_t count)
{
    int error = 0;

    for (uint64_t features = subject->features; count && !error; count--) {
        dirty(features);
        error = vfpu_cpu_switch(&subject->cpu, &subject->contexts[count & 1]);
    }
    return error;
}

/* Only context 0 has ever used the FPU, so every switch to it is an owner hit. */
static int hit_loop(struct subject *subject, uint64_t count)
{
    struct vfpu_context *contexts = subject->contexts;
    int error = vfpu_cpu_switch(&subject->cpu, &contexts[0]);

    if (!error && subject->gate_closed)
        error = vfpu_cpu_trap(&subject->cpu);
    for (; count && !error; count--)
        error = vfpu_cpu_switch(&subject->cpu, &contexts[count & 1]);
    return error;
}

/* A full-period congruential sequence: an order that the processor's own prefetchers miss. */
static int scattered_loop(struct subject *subject, uint64_t count)
{
    int error = 0;

    for (; count && !error; count--) {
        subject->turn = (subject->turn * 25173 + 13849) & (subject->count - 1);
        dirty(subject->features);
        error = vfpu_cpu_switch(&subject->cpu, &subject->contexts[subject->turn]);
    }
    return error;
}

enum borrow_kind {
    BORROW_ALONE,
    BORROW_IN_BATCH,
    BORROW_NESTED,
    BORROW_LIGHT,
};

static inline int borrow_loop(struct subject *subject, uint64_t count, enum borrow_kind kind)
{
    static _Alignas(64) uint8_t area[VFPU_BORROW_AREA_SIZE];
    struct vfpu_cpu *cpu = &subject->cpu;
    struct vfpu_borrow outer, borrow;
    int error = vfpu_cpu_switch(cpu, &subject->contexts[0]);

    if (!error && kind == BORROW_NESTED)
        error = vfpu_borrow_begin(cpu, &outer, area);
    for (; count && !error; count--) {
        dirty(subject->features);
        error = kind == BORROW_LIGHT ? vfpu_borrow_light(cpu, &borrow, 3)
                                     : vfpu_borrow_begin(cpu, &borrow, NULL);
        if (!error)
            error = vfpu_borrow_end(cpu, &borrow);
        if (!error && (kind == BORROW_ALONE || kind == BORROW_LIGHT))
            error = vfpu_cpu_enter(cpu);
    }
    return vfpu_borrow_unwind(cpu, NULL) ? VFPU_ESTATE : error;
}

#define DEFINE_BORROW(name, kind)                            \
    static int name(struct subject *subject, uint64_t count) \
    {                                                        \
        return borrow_loop(subject, count, kind);            \
    }

DEFINE_BORROW(lone_borrows, BORROW_ALONE)
DEFINE_BORROW(batched_borrows, BORROW_IN_BATCH)
DEFINE_BORROW(nested_borrows, BORROW_NESTED)
DEFINE_BORROW(light_borrows, BORROW_LIGHT)

static double timed(void *arg, uint64_t count)
{
    struct subject *subject = arg;
    double start = bench_now_ns();
    int error = subject->loop(subject, count);

    /* What follows is compiled for SSE, which upper halves in use would slow. */
    if (subject->features & VFPU_FEATURE_AVX)
        __asm__ volatile("vzeroupper");

    double ns = bench_now_ns() - start;

    if (error)
        cli_error("bench native: %s: %s", subject->name, vfpu_strerror(error));
    return error ? -1 : ns;
}

/* Ring 3 has no real gate, so its cost is in no figure. */
static int flag_gate(void *arg, bool closed)
{
    ((struct subject *)arg)->gate_closed = closed;
    return 0;
}

static int set_up(struct subject *subject, const struct vfpu_native_config *config,
                  const char *policy_name)
{
    struct vfpu_backend backend;
    struct vfpu_policy policy;
    int error = vfpu_native_init(&subject->native, config, &backend);

    if (error || (error = vfpu_policy_parse(&policy, policy_name, NULL)))
        return error;
    backend.gate = flag_gate;
    subject->features = config->features;
    subject->area_size = vfpu_native_area_size(&subject->native);
    subject->contexts = aligned_alloc(64, subject->count * sizeof(*subject->contexts));
    subject->areas = aligned_alloc(64, subject->count * subject->area_size);
    if (!subject->contexts || !subject->areas)
        return VFPU_ESYSTEM;
    for (size_t i = 0; !error && i < subject->count; i++) {
        uint8_t *area = subject->areas + i * subject->area_size;

        error = vfpu_native_area_init(&subject->native, area, subject->area_size);
        vfpu_context_init(&subject->contexts[i], area, 0);
    }
    return error ? error : vfpu_cpu_init(&subject->cpu, &policy, &backend, subject);
}

static void release(struct subject *subject)
{
    if (subject) {
        free(subject->contexts);
        free(subject->areas);
    }
    free(subject);
}

/* Leaves the rival out if this processor lacks its method. */
static void enter(struct field *field, const char *name, int (*loop)(struct subject *, uint64_t),
                  struct vfpu_native_config config, size_t contexts)
{
    struct subject *subject = aligned_alloc(_Alignof(struct subject), sizeof(*subject));
    int error = VFPU_ESYSTEM;

    if (subject) {
        *subject = (struct subject){.loop = loop, .count = contexts};
        snprintf(subject->name, sizeof(subject->name), "%s, %s", name, method_names[config.method]);
        error = set_up(subject, &config, loop == hit_loop ? "lazy" : "eager");
    }
    if (error) {
        release(subject);
        field->failed |= error != VFPU_EUNSUPPORTED;
        if (error != VFPU_EUNSUPPORTED)
            cli_error("bench native: %s",
                      error == VFPU_ESYSTEM ? "out of memory" : vfpu_strerror(error));
        return;
    }
    field->subjects[field->count] = subject;
    field->rivals[field->count++] = (struct rival){subject->name, timed, subject, .count = 0};
}

/* Empties the field. `fastest` gets the index of the fastest rival. */
static bool race(struct bench *bench, struct field *field, const char *group, size_t *fastest)
{
    bool ok = !field->failed && bench_race(bench, field->rivals, field->count, ROUNDS, TURN_NS);

    if (ok)
        bench_add_rivals(bench, group, field->rivals, field->count);
    for (size_t i = 0; i < field->count; i++) {
        if (fastest && field->rivals[i].ns.median < field->rivals[*fastest].ns.median)
            *fastest = i;
        release(field->subjects[i]);
    }
    field->count = 0;
    return ok;
}

static struct vfpu_native_config with(struct vfpu_native_config config, unsigned method,
                                      uint64_t features)
{
    config.method = (enum vfpu_native_method)method;
    config.features &= features;
    return config;
}

static bool run(struct bench *bench)
{
    static int (*const bare[METHODS])(struct subject *, uint64_t) = {bare_fxsave, bare_xsave,
                                                                     bare_xsaveopt, bare_xsavec};
    struct vfpu_native_config host, pairs[METHODS];
    struct field field = {0};
    size_t best = 0;

    /* A process has no tiles until it asks for them. FXSAVE is refused if there is AVX. */
    vfpu_native_probe(&host);
    host.features &= FEATURES_GATED | VFPU_FEATURE_PKRU;
    for (unsigned method = 0; method < METHODS; method++) {
        pairs[field.count] = with(host, method, FEATURES_GATED);
        enter(&field, "bare pair", bare[method], pairs[field.count], 2);
    }
    if (!race(bench, &field, "instructions", &best))
        return false;

    enter(&field, "fastest bare pair", bare[pairs[best].method], pairs[best], 2);
    enter(&field, "eager switch (default)", switch_loop, host, 2);
    for (unsigned method = 0; method < METHODS; method++)
        if (method != host.method)
            enter(&field, "eager switch", switch_loop, with(host, method, host.features), 2);
    enter(&field, "owner hit (mean of out and in)", hit_loop, host, 2);
    if (host.features & VFPU_FEATURE_PKRU) {
        enter(&field, "eager switch, no PKRU", switch_loop, with(host, host.method, FEATURES_GATED),
              2);
        enter(&field, "owner hit, no PKRU", hit_loop, with(host, host.method, FEATURES_GATED), 2);
    }
    enter(&field, "full borrow, then restore", lone_borrows, host, 2);
    enter(&field, "full borrow in a batch", batched_borrows, host, 2);
    enter(&field, "full borrow in another", nested_borrows, host, 2);
    enter(&field, "light borrow of two", light_borrows, host, 2);
    if (!race(bench, &field, "library", NULL))
        return false;

    enter(&field, "bare pair", bare_fxsave, with(host, VFPU_NATIVE_FXSAVE, VFPU_FEATURES_LEGACY),
          2);
    enter(&field, "eager switch", switch_loop, with(host, VFPU_NATIVE_FXSAVE, VFPU_FEATURES_LEGACY),
          2);
    if (!race(bench, &field, "x87 and SSE only", NULL))
        return false;

    struct vfpu_native_config prefetching = host;

    prefetching.flags |= VFPU_NATIVE_PREFETCH;
    for (int many = 0; many < 2; many++) {
        size_t count = !many ? 2 : bench->quick ? MANY_CONTEXTS / 64 : MANY_CONTEXTS;

        enter(&field, "no prefetch", scattered_loop, host, count);
        enter(&field, "prefetch", scattered_loop, prefetching, count);
        if (!race(bench, &field, many ? "cold save areas" : "hot save areas", NULL))
            return false;
    }
    return true;
}

const struct benchmark bench_native = {
    "native", "switches and borrows on this processor's registers, against the bare instructions",
    run};
