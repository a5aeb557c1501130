/* Bundled guests as rivals in a race: on a machine, or as native processes. */
#ifndef TOOLS_BENCH_TRIAL_H
#define TOOLS_BENCH_TRIAL_H

#include "tools/bench/bench.h"
#include "tools/compare/suite.h"
#include "tools/launch/options.h"

struct trial {
    struct workload_words words;
    struct run_options options; /* may be changed until the first run */
    struct run_config run;
    struct machine *machine; /* from the first run */
    unsigned processors;     /* that native runs may use; 0 for all */
};

/* The guests are written as in the suite. Reports a failure, and gives NULL. */
struct trial *trial_create(const char *policy, const char *guests, ...)
    __attribute__((format(printf, 2, 3)));
void trial_destroy(struct trial *trial);

/* Each of these is a rival's `run`. It does the trial once, whatever `count` is said to stand for.
 */
double trial_run(void *trial, uint64_t count); /* the report's wall_ns */
double trial_run_whole(void *trial,
                       uint64_t count); /* from creating the machine to destroying it */
double trial_run_native(void *trial,
                        uint64_t count); /* from starting the processes to reaping them */

/* Starts a process whose output goes nowhere. `input_fd` may be -1. Returns 0 or an errno. */
int trial_spawn(char *const *argv, char *const *env, int input_fd);

/* Whether /dev/kvm can be used. If not, says that the benchmark is skipped. */
bool bench_has_kvm(const struct bench *bench);

#endif
