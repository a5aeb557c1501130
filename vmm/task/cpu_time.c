/*
 * Reading a host thread's CPU clock is a system call, too dear for every exit. So a stay in the
 * guest is timed on the wall clock, and the CPU clock corrects it for time that the monitor spent
 * stopped or descheduled, once that could matter.
 */
#include "vmm/task/cpu_time.h"

#include <pthread.h>

#include "vmm/task/process.h"

#define CHECK_AFTER MILLISECOND

/* Returns the time since the last check for which the vCPU's thread had no processor. */
static uint64_t check(struct cpu_meter *meter, uint64_t now)
{
    if (now < meter->checked_ns + CHECK_AFTER)
        return 0;

    uint64_t cpu = clock_ns(meter->clock), wall = now - meter->checked_ns;
    uint64_t lost = wall - min_u64(wall, cpu - meter->checked_cpu_ns);

    meter->checked_ns = now;
    meter->checked_cpu_ns = cpu;
    return lost;
}

static void charge(struct run_queue *queue, uint64_t now)
{
    struct cpu_meter *meter = &queue->meter;
    struct thread *thread = queue->current;
    uint64_t spent = now - min_u64(now, meter->since_ns);

    spent -= min_u64(spent, check(meter, now));
    meter->since_ns = now;
    thread->cpu_ns += spent;
    thread->process->cpu_ns += spent;
    thread->process->last_tid = thread->tid;
}

void cpu_time_attach(struct run_queue *queue)
{
    queue->meter = (struct cpu_meter){.clock = CLOCK_MONOTONIC};
    pthread_getcpuclockid(pthread_self(), &queue->meter.clock);
}

void cpu_time_enter(struct run_queue *queue, uint64_t now)
{
    check(&queue->meter, now);
    queue->meter.since_ns = now;
}

void cpu_time_leave(struct run_queue *queue, uint64_t now)
{
    charge(queue, now);
    queue->meter.since_ns = 0;
}

uint64_t cpu_time_of_process(const struct process *process)
{
    FOR_QUEUES (queue, process->commons->sched)
        if (queue->meter.since_ns && queue->current->process == process)
            charge(queue, now_ns());
    return process->cpu_ns;
}

uint64_t cpu_time_of_thread(const struct thread *thread)
{
    cpu_time_of_process(thread->process);
    return thread->cpu_ns;
}
