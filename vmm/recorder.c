#include "vmm/recorder.h"

#include <string.h>

#include "vmm/task/guest.h"
#include "vmm/task/lock.h"

void recorder_close(struct recorder *recorder)
{
    const struct run_config *run = recorder->commons->run;
    struct trace_row *row = &recorder->row;

    if (!recorder->is_open)
        return;
    recorder->is_open = false;
    row->used_fpu = (run->trace && vcpu_used_fpu(recorder->vcpu)) || row->pinned;
    if (run->trace && !run->trace(run->arg, row))
        machine_error(recorder->commons, "cannot write the trace: %m");
    if (run->timeline_slice && !run->timeline_slice(run->arg, row))
        machine_error(recorder->commons, "cannot write the timeline: %m");
}

void recorder_open(struct recorder *recorder, const struct thread *thread)
{
    const struct run_config *run = recorder->commons->run;

    recorder_close(recorder);
    if (!run->trace && !run->timeline_slice)
        return;
    recorder->is_open = true;
    recorder->row = (struct trace_row){.vcpu = recorder->vcpu->index,
                                       .context = thread->id,
                                       .domain = guest_domain(thread->guest),
                                       .pinned = thread->context.pinned,
                                       .guest = thread->guest->index,
                                       .start_ns = now_ns()};
}

static void mark(const struct recorder *recorder, enum mark kind, uint64_t count, uint64_t ns)
{
    const struct run_config *run = recorder->commons->run;

    while (count--)
        if (!run->timeline_mark(run->arg, &recorder->row, kind, ns))
            machine_error(recorder->commons, "cannot write the timeline: %m");
}

void recorder_note(struct recorder *recorder, const struct thread *thread, uint64_t exits,
                   const struct event *event, uint64_t now)
{
    struct trace_row *row = &recorder->row;
    struct vfpu_stats stats;

    if (!recorder->is_open)
        return;
    row->exits += exits;
    row->end_ns = now;
    row->pid = thread->process->pid;
    row->tid = thread->tid;
    memcpy(row->name, thread->name, sizeof(row->name));
    if (!recorder->commons->run->timeline_mark)
        return;

    uint64_t when = event && event->traps ? event->trap_ns : now;

    vfpu_cpu_stats(&recorder->vcpu->fpu, &stats);
    mark(recorder, MARK_TRAP, event ? event->traps : 0, when);
    mark(recorder, MARK_REMOTE_FLUSH, stats.remote_flushes - recorder->stats.remote_flushes, when);
    mark(recorder, MARK_PRELOAD, stats.preloads - recorder->stats.preloads, now);
    recorder->stats = stats;
}
