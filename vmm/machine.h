/*
 * The machine: guests with separate address spaces, taking turns on a few vCPUs.
 *
 *     machine_create, machine_run, [machine_reset, machine_run]..., machine_destroy
 */
#ifndef VMM_MACHINE_H
#define VMM_MACHINE_H

#include <vfpu/copy.h>

#include "vcpu/kvm/counters.h"
#include "vcpu/vcpu.h"

#define GUESTS_MAX    4096
#define THREADS_MAX   65536 /* alive at once, in all guests */
#define VCPUS_MAX     64
#define DIRS_MAX      64
#define MEMORY_MAX    (512 * GIB)
#define ARGUMENTS_MAX (2 * MIB) /* a guest's arguments and variables, with their pointers */
#define SLICE_MIN     (200 * MICROSECOND)

struct shared_dir {
    const char *path;
    bool writable;
};

/* What it points to must outlive the machine. */
struct machine_config {
    char *const *const *guests; /* an argv for each guest, copies included */
    size_t guest_count;
    char *const *env; /* NAME=VALUE; ends with NULL */
    const struct shared_dir *dirs;
    size_t dir_count;
    enum gate_kind gate;
    bool needs_gate; /* some run will trap or trace; otherwise no code is scanned */
    enum features features;
    unsigned vcpus;
    uint64_t slice_ns; /* 0 for no timer */
    uint64_t memory;   /* for each guest's writable mappings */
    bool isolate;
    bool affinity;
};

struct trace_row {
    unsigned vcpu;
    uint64_t context; /* from 0, in order of creation */
    uint32_t domain;
    uint64_t exits; /* traps aside */
    bool used_fpu;
    bool pinned;
};

/* The callbacks are called one at a time, from any vCPU's thread. */
struct run_config {
    /* Under VFPU_RESTORE_COST, give the costs: see machine_price(). */
    struct vfpu_policy policy;
    int input_fd; /* the first guest's standard input, read from where it stands; -1 for none */
    /* Takes what guests write to stream 1 or 2. NULL sends it to the monitor's own streams. */
    void (*output)(void *arg, size_t guest, int stream, const void *bytes, size_t size);
    /* Unless NULL, every slice is probed and passed here. False, with errno set, fails the run. */
    bool (*trace)(void *arg, const struct trace_row *row);
    /* Unless NULL, hears at once of a guest that a signal ended. */
    void (*fault)(void *arg, const char *message);
    void *arg;
    bool has_timeout; /* so guests that only wait for a signal are not deadlocked */
};

/* Why a run was cut short. */
enum cut {
    CUT_NONE,
    CUT_TIMEOUT,
    CUT_SIGNAL,
    CUT_DEADLOCK,
    CUT_PIPE, /* nobody reads standard output */
    CUT_ERROR,
};

struct counts {
    uint64_t exits[EXIT_REASONS];
    struct vfpu_stats fpu;
};

/* Numbers below SYSCALL_NUMBERS have a row each. Larger ones share the rest, first come. */
#define SYSCALL_NUMBERS 512
#define SYSCALL_ROWS    (SYSCALL_NUMBERS + 16)

struct syscall_count {
    uint64_t answered, unknown;
};

#define EXIT_CODE_NONE (-1)

struct guest_result {
    char *const *argv;
    int exit_code;      /* 128 + the number of a fatal signal; EXIT_CODE_NONE if it never ended */
    const char *pinned; /* the reason, or NULL */
    char *fault;        /* what ended it, if a signal did, or NULL */
    uint64_t threads;   /* that it ever had */
    struct counts counts;
    struct syscall_count syscalls[SYSCALL_ROWS];
    uint32_t large_numbers[SYSCALL_ROWS - SYSCALL_NUMBERS];
};

struct run_result {
    enum cut cut;
    uint64_t start_ns; /* the first entry, on now_ns()'s clock */
    uint64_t wall_ns;  /* from then to the last guest's end */
    uint64_t switches;
    uint64_t migrations; /* slices on another vCPU than the context's last */
    struct counts counts;
    uint64_t copied[VFPU_COPY_KERNELS_MAX]; /* bytes, by kernel */
    struct kvm_counters kvm;
    struct guest_result *guests;
    size_t guest_count;
};

struct machine;

/* Loads the guests, ready to run. NULL on failure. */
struct machine *machine_create(const struct machine_config *config, struct failure *failure);
void machine_destroy(struct machine *machine);

/* If the policy weighs costs, measures those that it leaves open. Needs a VM of its own, once. */
bool machine_price(struct machine *machine, struct vfpu_policy *policy, struct failure *failure);

/*
 * Runs until every guest has ended, or the run is cut short. Fails for CUT_DEADLOCK and CUT_ERROR.
 * In every case machine_result() then has what was counted. SIGPIPE must be ignored.
 */
bool machine_run(struct machine *machine, const struct run_config *run, struct failure *failure);

/* Cuts the run short. For any thread, and signal handlers. The first reason stands. */
void machine_stop(struct machine *machine, enum cut reason);

/* Puts every guest back to its loaded image, with fresh FPU state and no counts. */
bool machine_reset(struct machine *machine, struct failure *failure);

/* Valid until the next reset. */
const struct run_result *machine_result(const struct machine *machine);

const struct machine_config *machine_config(const struct machine *machine);
const struct host *machine_host(const struct machine *machine);
const struct gate *machine_gate(const struct machine *machine);
/* How many programs the patch gate has decoded. */
size_t machine_scans(const struct machine *machine);

#define SYSCALL_NAME_MAX 32

/* The name for a row of `guest->syscalls`: static, or in `buffer`. */
const char *syscall_name(const struct guest_result *guest, size_t row,
                         char buffer[SYSCALL_NAME_MAX]);

static inline uint64_t total_exits(const struct counts *counts)
{
    uint64_t total = 0;

    for (int reason = 0; reason < EXIT_REASONS; reason++)
        total += counts->exits[reason];
    return total;
}

#endif
