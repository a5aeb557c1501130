/* What a run counted. */
#ifndef VMM_RESULT_H
#define VMM_RESULT_H

#include <vfpu/copy.h>

#include "vcpu/context.h"
#include "vcpu/kvm/counters.h"
#include "vcpu/times.h"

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
    uint64_t assumed_traps; /* the part of exits[EXIT_FPU_TRAP] from pages that are closed whole */
    uint64_t scan_exits;    /* not in `exits` */
    struct vfpu_stats fpu;
};

static inline uint64_t total_exits(const struct counts *counts)
{
    uint64_t total = 0;

    for (int reason = 0; reason < EXIT_REASONS; reason++)
        total += counts->exits[reason];
    return total;
}

/* Numbers below SYSCALL_NUMBERS have a row each. Larger ones share the rest, first come. */
#define SYSCALL_NUMBERS 512
#define SYSCALL_ROWS    (SYSCALL_NUMBERS + 16)

struct syscall_count {
    uint64_t answered, unknown;
};

/* A command that a known call does not support, such as "fcntl(F_SETLEASE)". */
#define COMMAND_ROWS 16 /* the last is "other commands" */

struct command_count {
    char name[48];
    uint64_t count; /* these calls are among the `answered` */
};

#define EXIT_CODE_NONE (-1)
#define SIGNAL_STATUS  128 /* plus the number of a fatal signal */

/* After this many, a guest's processes share one more row, whose `pid` is 0. */
#define PROCESS_ROWS_MAX 2000

struct process_result {
    int pid;
    char **argv;        /* of its last program; cut after 16 KiB */
    int exit_code;      /* as a guest's */
    uint64_t processes; /* that the row stands for */
    struct counts counts;
};

#define TRAP_SITES_MAX 4096

/* An instruction that trapped. */
struct trap_site {
    const char *file; /* NULL for code that no file holds */
    int fd;           /* that file, open for pread(); or -1 */
    uint64_t offset;  /* in the file */
    uint64_t address; /* where it first trapped */
    uint64_t traps;
    struct source *source; /* the machine's hold on the file */
};

struct guest_result {
    char *const *argv;
    int exit_code;          /* its first process's; EXIT_CODE_NONE if the guest never ended */
    const char *pinned;     /* the reason, or NULL */
    char *fault;            /* what ended its first process, if a signal did, or NULL */
    bool ran_out_of_memory; /* something was refused for --memory */
    uint64_t threads;       /* that it ever had */
    struct counts counts;
    struct syscall_count syscalls[SYSCALL_ROWS];
    uint32_t large_numbers[SYSCALL_ROWS - SYSCALL_NUMBERS];
    struct command_count commands[COMMAND_ROWS]; /* the used rows come first */
    /* A path that exists and was refused, and the argument of --dir that would allow it; or NULL.
     */
    char *refused_path, *refused_dir;
    struct process_result *processes; /* in order of creation */
    size_t process_count;
    struct trap_site *sites; /* in no useful order */
    size_t site_count;
    uint64_t unlisted_traps; /* at sites for which the table had no room */
};

struct run_result {
    enum cut cut;
    uint64_t start_ns; /* the first entry, on now_ns()'s clock */
    uint64_t wall_ns;  /* from then to the last guest's end */
    uint64_t switches;
    uint64_t migrations; /* slices on another vCPU than the context's last */
    struct counts counts;
    uint64_t copied[VFPU_COPY_KERNELS_MAX]; /* bytes, by kernel */
    struct time_summary exit_times[TIMED_KINDS];
    struct kvm_counters kvm;
    struct guest_result *guests;
    size_t guest_count;
};

#endif
