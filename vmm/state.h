/*
 * What is inside the machine. One lock guards all of it. A worker holds the lock except while its
 * vCPU runs, sleeps or waits for FPU state from another, which may itself be waiting for the lock.
 */
#ifndef VMM_STATE_H
#define VMM_STATE_H

#include <pthread.h>
#include <string.h>
#include <sys/queue.h>
#include <vfpu/image.h>

#include "vmm/fs/dirs.h"
#include "vmm/fs/file.h"
#include "vmm/fs/output.h"
#include "vmm/machine.h"
#include "vmm/mm/access.h"
#include "vmm/signal/signals.h"
#include "vmm/task/timer.h"

/* Every guest is alone in its world, so each has the same process id. */
#define GUEST_PID 1000

#define FUTEX_BUCKETS 4096

#define ZERO_FROM(object, member) \
    memset(&(object)->member, 0, sizeof(*(object)) - offsetof(__typeof__(*(object)), member))

TAILQ_HEAD(thread_list, thread);

enum wait_kind {
    WAIT_SLEEP,
    WAIT_FUTEX,
    WAIT_IO,
    WAIT_SIGNAL,
};

/* A system call in progress. One that blocks is called again when its thread next runs. */
struct call {
    uint32_t number;
    bool in_progress;
    bool resumed;     /* this is not the first time */
    bool woken;       /* by a futex wake */
    bool wants_input; /* from the monitor's standard input */
    enum wait_kind wait;
    uint32_t bits;     /* a futex's bit set */
    uint64_t key;      /* a futex's address, a pipe (0 for any), or a set of signals */
    uint64_t deadline; /* or NEVER */
    uint64_t done;     /* bytes written so far */
};

enum thread_state {
    THREAD_QUEUED,
    THREAD_RUNNING,
    THREAD_BLOCKED,
};

struct thread {
    struct context context;
    struct guest *guest;
    struct worker *worker; /* that runs it, has it queued, or ran it last */
    struct worker *last_worker;
    TAILQ_ENTRY(thread) link;    /* in a run queue, or in `waiting_in` */
    TAILQ_ENTRY(thread) sibling; /* in its guest */
    struct thread_list *waiting_in;
    uint64_t id; /* in the machine, from 0 */
    int tid;
    enum thread_state state;
    bool yielded, exiting;
    uint64_t queued_at;
    uint64_t cpu_ns;
    guest_addr clear_tid, robust_list;
    char name[16];
    struct call call;
    struct timer timeout;
    struct thread_signals signals;
};

struct guest {
    struct machine *machine;
    size_t index;
    struct guest_result *result;
    struct program *program;
    struct memory memory;
    /* From here on, a reset starts from zeros. */
    struct thread_list threads;
    size_t thread_count; /* with those that have left the list, and are not yet counted up */
    struct thread_list io_waiters;
    int next_tid;
    bool dying; /* every thread ends when it next runs */
    int exit_code;
    mode_t umask;
    uint64_t cpu_ns;
    struct files files;
    char *cwd; /* NULL for the monitor's */
    struct line lines[STREAMS];
    struct guest_signals signals;
    struct alarm *alarms; /* ALARMS_MAX of them, from first use */
};

/* A vCPU, and the host thread that drives it. */
struct worker {
    struct vcpu vcpu;
    struct machine *machine;
    pthread_t host_thread;
    atomic_bool in_guest; /* set under the lock; cleared without it */
    /* From here on, a reset starts from zeros. */
    struct thread_list queue;
    size_t queued;
    struct thread *current;
    uint64_t slice_end;
    uint64_t entered_ns; /* when `current` entered the guest, until that time is charged; or 0 */
    uint64_t last_id;    /* of the thread that it ran last, plus 1 */
    bool idle;
    bool row_open;
    struct trace_row row;
};

struct machine {
    struct machine_config config;
    struct host host;
    struct vm vm;
    int vm_stats_fd;
    struct gate gate;
    struct vfpu_layout layout; /* of a signal frame's image, and of the front of a save area */
    struct program *programs;
    size_t program_count, scans;
    struct dirs dirs;
    struct guest *guests;
    struct worker *workers;
    uint32_t costs[3]; /* of a trap, a save and a restore; 0 until measured */
    _Atomic enum cut cut;
    pthread_mutex_t lock;
    struct run_result result;
    /* From here on, a reset starts from zeros. */
    struct run_config run;
    struct failure failure; /* for CUT_DEADLOCK and CUT_ERROR */
    unsigned idle_workers, busy_workers, rotor;
    size_t live_guests, live_threads, input_waiters;
    uint64_t next_id;
    struct timer_list timeouts, alarms;
    struct host_streams streams;
    struct thread_list futexes[FUTEX_BUCKETS];
};

/* While it waits, it gives up FPU state that others ask for: the lock's holder may depend on them.
 */
void machine_lock(struct machine *machine);

static inline void machine_unlock(struct machine *machine)
{
    pthread_mutex_unlock(&machine->lock);
}

/* Cuts the run short for CUT_DEADLOCK or CUT_ERROR, unless it already is. Under the lock. */
void machine_fail(struct machine *machine, enum cut reason, const struct failure *failure);

#define machine_error(machine, ...)                           \
    do {                                                      \
        struct failure failure_;                              \
        failure_set(&failure_, FAILURE_MONITOR, __VA_ARGS__); \
        machine_fail((machine), CUT_ERROR, &failure_);        \
    } while (0)

#endif
