/* A guest's thread: a context, and what Linux keeps beside it. Under the machine's lock. */
#ifndef VMM_THREAD_H
#define VMM_THREAD_H

#include "vmm/fs/file.h"
#include "vmm/mm/space.h"
#include "vmm/signal/signals.h"
#include "vmm/task/commons.h"
#include "vmm/task/sched.h"

#define THREAD_NAME_SIZE 16

struct thread {
    struct context context;
    const struct commons *commons;
    struct guest *guest;
    struct process *process;
    struct space *space; /* its own hold: after an exec, the siblings end in the old one */
    TAILQ_ENTRY(thread) sibling;
    uint64_t id; /* in the machine, from 0 */
    int tid;
    bool exiting; /* it ends when it next runs */
    uint64_t cpu_ns;
    guest_addr clear_tid, robust_list;
    char name[THREAD_NAME_SIZE];
    struct call call;
    struct watches watches;
    struct thread_sched sched;
    struct thread_signals signals;
};

/* In no process yet, and with the initial registers. NULL if memory ran out. */
struct thread *thread_create(struct guest *guest);

/* Gives it an id in a process, and a hold on a space unless that is NULL. It is in no queue yet. */
void thread_join(struct thread *thread, struct process *process, struct space *space);

void thread_set_space(struct thread *thread, struct space *space);

/* Counts up what it did, and frees it. It is in no list, and no vCPU holds its FPU state. */
void thread_destroy(struct thread *thread);

/*
 * For the running thread, as the vcpu_ functions of the same names. All but thread_write_fpu() let
 * go of the lock for a while. A failed clone loses nothing; any other failure cuts the run short.
 */
bool thread_read_fpu(struct thread *thread);
bool thread_write_fpu(struct thread *thread);
bool thread_clone(struct thread *thread, struct thread *child);
bool thread_reset_fpu(struct thread *thread);

#endif
