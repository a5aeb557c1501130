/* What a machine and a run are asked to be. */
#ifndef VMM_CONFIG_H
#define VMM_CONFIG_H

#include <vfpu/policy.h>

#include "vcpu/clock.h"
#include "vcpu/gate/gate.h"
#include "vcpu/kvm/host.h"
#include "vcpu/x86.h"

#define GUESTS_MAX    4096
#define PROCESSES_MAX 1024  /* at once in one guest, with those that wait to be reaped */
#define THREADS_MAX   65536 /* alive at once, in all guests */
#define VCPUS_MAX     64
#define DIRS_MAX      64
#define MEMORY_MAX    (512 * GIB)
#define STACK_MAX     MEMORY_MAX
#define ARGUMENTS_MAX (2 * MIB) /* a program's arguments and variables, with their pointers */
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
    bool needs_gate; /* some run will trap or trace */
    enum features features;
    unsigned vcpus;
    uint64_t slice_ns; /* 0 for no timer */
    uint64_t memory;   /* for the writable mappings of all of a guest's processes */
    uint64_t stack;    /* of a program's first thread; 0 for the default */
    bool no_vdso;
    bool isolate;
    bool affinity;
};

/* One slice: a context's stay on a vCPU. */
struct trace_row {
    unsigned vcpu;
    uint64_t context; /* from 0, in order of creation */
    uint32_t domain;
    uint64_t exits; /* traps aside */
    bool used_fpu;  /* known only while slices are watched */
    bool pinned;
    size_t guest; /* from 0 */
    int pid, tid;
    char name[16];             /* the thread's, when the slice ended */
    uint64_t start_ns, end_ns; /* on now_ns()'s clock */
};

/* What can happen to a context's FPU state during its slice. */
enum mark {
    MARK_TRAP,
    MARK_PRELOAD,
    MARK_REMOTE_FLUSH,
};

/* The callbacks are called one at a time, from any vCPU's thread. */
struct run_config {
    /* Under VFPU_RESTORE_COST, give the costs: see machine_price(). */
    struct vfpu_policy policy;
    int input_fd; /* the first guest's standard input, read from where it stands; -1 for none */
    /* Takes what guests write to stream 1 or 2. NULL sends it to the monitor's own streams. */
    void (*output)(void *arg, size_t guest, int stream, const void *bytes, size_t size);
    /* Unless NULL, every slice is watched and passed here. False, with errno set, fails the run. */
    bool (*trace)(void *arg, const struct trace_row *row);
    /* The same with no watching, so that the counts stay as they are. Marks precede their slice. */
    bool (*timeline_slice)(void *arg, const struct trace_row *row);
    bool (*timeline_mark)(void *arg, const struct trace_row *row, enum mark mark, uint64_t ns);
    /* Unless NULL, hears at once of a process that a fault ended, or a guest that a signal did. */
    void (*fault)(void *arg, const char *message);
    void *arg;
    bool has_timeout; /* so guests that only wait for a signal are not deadlocked */
};

#endif
