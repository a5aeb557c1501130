/* Benchmarks: rivals take turns in one run, and are compared round by round. */
#ifndef TOOLS_BENCH_BENCH_H
#define TOOLS_BENCH_BENCH_H

#include <stdbool.h>
#include <stdint.h>

#include "tools/output/table.h"
#include "vcpu/sample.h"

struct bench {
    bool quick;   /* few short rounds: shows that it works, and measures little */
    bool verbose; /* every cell of a sweep, not only its summary */
    const char *name;
    struct table table;
};

struct benchmark {
    const char *name;
    const char *summary;
    bool (*run)(struct bench *bench); /* reports a failure, and returns false */
};

struct rival {
    const char *name;
    /* Does the work `count` times. Returns the nanoseconds that count, or a negative number. */
    double (*run)(void *arg, uint64_t count);
    void *arg;
    uint64_t count; /* 0 has it scaled until a turn is long enough to time */
    /* Results. */
    struct summary ns;    /* for doing the work once */
    struct summary ratio; /* to the first rival's time in the same round */
};

#define BENCH_ROUNDS_MAX 101

/* Gives each rival `rounds` turns of about `turn_ns`, in rotating order. False if one failed. */
bool bench_race(const struct bench *bench, struct rival *rivals, size_t count, unsigned rounds,
                double turn_ns);

/* Adds a row for each rival: its time, and its ratio to the first. */
void bench_add_rivals(struct bench *bench, const char *group, const struct rival *rivals,
                      size_t count);

/* Adds one row. `ratio` and `note` may be NULL. */
void bench_add(struct bench *bench, const char *group, const char *name, double value,
               const char *unit, const struct summary *ratio, const char *note);

/* Says on standard error that this host cannot run part of a benchmark. */
void bench_skip(const struct bench *bench, const char *what, const char *why);

double bench_now_ns(void);

#endif
