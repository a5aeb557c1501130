#include "vcpu/times.h"

#include <math.h>
#include <string.h>

#include "vcpu/clock.h"

#define PER_OCTAVE (1U << BUCKET_BITS)

const char *const timed_names[TIMED_KINDS] = {EXIT_REASON_NAMES, "save", "restore"};

void times_reset(struct times *times)
{
    memset(times->kinds, 0, sizeof(times->kinds));
    times->exit_kind = TIMED_KINDS;
    times->first_ns = now_ns();
    times->first_ticks = times_ticks();
}

/* A thread can move to a processor whose counter is behind. */
static uint64_t ticks_since(uint64_t start)
{
    uint64_t now = times_ticks();

    return now > start ? now - start : 0;
}

/* As in a floating-point number: the bits below the leading few are dropped, and counted. */
static size_t bucket_of(uint64_t ticks)
{
    uint64_t dropped = 63 - (uint64_t)__builtin_clzll(ticks | PER_OCTAVE) - BUCKET_BITS;

    return min_u64(dropped * PER_OCTAVE + (ticks >> dropped), BUCKETS - 1);
}

static uint64_t middle_of(size_t bucket)
{
    size_t dropped = bucket < PER_OCTAVE ? 0 : bucket / PER_OCTAVE - 1;

    return ((2 * (bucket - dropped * PER_OCTAVE) + 1) << dropped) / 2;
}

static void add(struct histogram *histogram, uint64_t ticks)
{
    histogram->total += ticks;
    histogram->max = max_u64(histogram->max, ticks);
    histogram->buckets[bucket_of(ticks)]++;
}

void times_end_exit(struct times *times)
{
    if (times->exit_kind == TIMED_KINDS)
        return;
    add(&times->kinds[times->exit_kind], ticks_since(times->exit_start));
    times->exit_kind = TIMED_KINDS;
}

void times_add_move(struct times *times, unsigned kind, uint64_t start)
{
    uint64_t ticks = ticks_since(start);

    add(&times->kinds[kind], ticks);
    times->exit_start += ticks;
}

void times_merge(struct times *sum, const struct times *part)
{
    for (size_t kind = 0; kind < TIMED_KINDS; kind++) {
        struct histogram *to = &sum->kinds[kind];
        const struct histogram *from = &part->kinds[kind];

        to->total += from->total;
        to->max = max_u64(to->max, from->max);
        for (size_t i = 0; i < BUCKETS; i++)
            to->buckets[i] += from->buckets[i];
    }
}

/* The least time that `rank` of the samples do not exceed. */
static uint64_t quantile(const struct histogram *histogram, uint64_t rank)
{
    size_t bucket = 0;

    for (uint64_t seen = histogram->buckets[0]; seen < rank; seen += histogram->buckets[bucket])
        bucket++;
    return min_u64(middle_of(bucket), histogram->max);
}

void times_summarize(const struct times *times, struct time_summary summaries[TIMED_KINDS])
{
    const double ticks = (double)max_u64(ticks_since(times->first_ticks), 1);
    const double tick_ns = (double)(now_ns() - times->first_ns) / ticks;

#define NS(ticks) ((uint64_t)llround((double)(ticks)*tick_ns))
    for (size_t kind = 0; kind < TIMED_KINDS; kind++) {
        const struct histogram *histogram = &times->kinds[kind];
        uint64_t count = 0;

        for (size_t i = 0; i < BUCKETS; i++)
            count += histogram->buckets[i];
        summaries[kind] = (struct time_summary){
            .count = count,
            .total_ns = NS(histogram->total),
            .median_ns = NS(quantile(histogram, count - count / 2)),
            .p99_ns = NS(quantile(histogram, count - count / 100)),
            .max_ns = NS(histogram->max),
        };
    }
#undef NS
}
