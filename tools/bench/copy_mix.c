/*
 * Short copies whose sizes the branch predictor cannot learn, as a program's are. Each mix is a
 * long list of copies at random places in two cached buffers.
 */
#include <stdlib.h>
#include <string.h>

#include "tools/bench/copy.h"

#define CALLS  (1 << 17)    /* far more than a branch predictor remembers */
#define PLACES (8 * KIB)    /* in each buffer, so that both stay in the first cache */
#define TURN   (CALLS / 16) /* short, so that few turns are preempted */

/* A share of a mix, in thousandths, spread evenly over some sizes. */
struct band {
    unsigned share, least, most;
};

#define SHARES 1000

/* Rounded from the sizes that Google's fleet passes to memcpy, as published in Fleetbench. */
static const struct band fleet[] = {
    {87, 0, 0},    {54, 1, 1},     {48, 2, 2},      {29, 3, 3},       {63, 4, 4},   {73, 5, 7},
    {123, 8, 8},   {121, 9, 15},   {38, 16, 16},    {131, 17, 31},    {17, 32, 32}, {97, 33, 63},
    {56, 64, 128}, {27, 129, 256}, {25, 257, 1024}, {11, 1025, 4096},
};

static const struct mix {
    const char *name;
    const struct band *bands;
    bool predictable;
} mixes[] = {
    {"fleet", fleet, false},
    {"0 to 16 B", &(const struct band){SHARES, 0, 16}, false},
    {"0 to 64 B", &(const struct band){SHARES, 0, 64}, false},
    {"0 to 256 B", &(const struct band){SHARES, 0, 256}, false},
    {"0 to 1 KiB", &(const struct band){SHARES, 0, 1024}, false},
    /* Code that has fewer branches to miss does more work when none would be missed. */
    {"1 B", &(const struct band){SHARES, 1, 1}, true},
    {"4 B", &(const struct band){SHARES, 4, 4}, true},
    {"8 B", &(const struct band){SHARES, 8, 8}, true},
    {"12 B", &(const struct band){SHARES, 12, 12}, true},
    {"16 B", &(const struct band){SHARES, 16, 16}, true},
    {"48 B", &(const struct band){SHARES, 48, 48}, true},
};

struct copy_call {
    uint16_t to, from, size;
};

struct mix_run {
    const struct copy_arena *arena;
    const struct copy_call *calls;
    bool read;   /* the first byte of each result */
    size_t next; /* the call with which the next turn starts */
};

static void draw_calls(struct copy_call *calls, const struct mix *mix)
{
    unsigned short random[3] = {1, 2, 3};

    for (struct copy_call *call = calls; call < calls + CALLS; call++) {
        const struct band *band = mix->bands;

        for (long left = nrand48(random) % SHARES; left >= band->share; band++)
            left -= band->share;
        call->size = (uint16_t)(band->least + nrand48(random) % (band->most - band->least + 1));
        call->to = (uint16_t)((size_t)nrand48(random) % PLACES);
        call->from = (uint16_t)((size_t)nrand48(random) % PLACES);
    }
}

__attribute__((always_inline)) static inline double time_calls(struct mix_run *run, uint64_t count,
                                                               vfpu_copy_fn *copy)
{
    unsigned char *dst = run->arena->dst, *src = run->arena->src;
    const struct copy_call *calls = run->calls + run->next;
    const bool read = run->read;

    run->next = (run->next + count) % CALLS;
    __asm__("" : "+r"(copy)); /* so that both rivals are called alike, and neither is inlined */

    double start = bench_now_ns();

    for (uint64_t i = 0; i < count; i++) {
        copy(dst + calls[i].to, src + calls[i].from, calls[i].size);
        if (read)
            (void)((volatile unsigned char *)dst)[calls[i].to];
    }
    return bench_now_ns() - start;
}

/* Each rival has a call site of its own, for the reason that copy_race.c gives. */
__attribute__((aligned(64))) static double run_libc(void *run, uint64_t count)
{
    return time_calls(run, count, memcpy);
}

__attribute__((aligned(64))) static double run_automatic(void *run, uint64_t count)
{
    return time_calls(run, count, vfpu_memcpy);
}

static bool race_mix(struct bench *bench, const struct mix *mix, struct mix_run run)
{
    struct mix_run runs[] = {run, run};
    struct rival rivals[] = {
        {.name = "libc", .run = run_libc, .arg = &runs[0], .count = TURN},
        {.name = "automatic", .run = run_automatic, .arg = &runs[1], .count = TURN}};
    char name[40], note[80];

    if (!bench_race(bench, rivals, COUNT_OF(rivals), BENCH_ROUNDS_MAX, 0))
        return false;

    double speed = 1 / rivals[1].ratio.median;
    const char *verdict = speed >= 1 ? "met: " : "MISSED: ";

    snprintf(name, sizeof(name), "%s, %s", mix->name, run.read ? "read" : "unread");
    snprintf(note, sizeof(note), "%s%.1f ns against libc's %.1f", mix->predictable ? "" : verdict,
             rivals[1].ns.median, rivals[0].ns.median);
    bench_add(bench, mix->predictable ? "one short size" : "short mix", name, speed, "x speed",
              &rivals[1].ratio, note);
    return true;
}

bool copy_bench_mixes(struct bench *bench, const struct copy_arena *arena)
{
    struct copy_call *calls = calloc(CALLS, sizeof(*calls));
    bool ok = calls != NULL;

    if (!ok)
        cli_error("out of memory");
    for (const struct mix *mix = mixes; ok && mix < mixes + COUNT_OF(mixes); mix++) {
        draw_calls(calls, mix);
        for (int read = 0; ok && read < 2; read++)
            ok = race_mix(bench, mix, (struct mix_run){arena, calls, read, 0});
    }
    free(calls);
    return ok;
}
