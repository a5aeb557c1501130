#include "tools/launch/metrics.h"

const struct metric metric_wall = {"wall_ns", NULL, "wall_ns"};
const struct metric metric_switches = {"switches", NULL, "switches"};
const struct metric metric_slices = {"slices", NULL, "slices"};
const struct metric metric_fpu_slices = {"fpu_slices", NULL, "fpu_slices"};

const struct metric metric_counts[COUNTS] = {
    [COUNT_EXITS] = {"exits", "exits", "total"},
    [COUNT_TRAPS] = {"fpu_trap", "exits", "fpu_trap"},
    [COUNT_SYSCALLS] = {"syscall", "exits", "syscall"},
    [COUNT_PREEMPTIONS] = {"preempt", "exits", "preempt"},
    [COUNT_FAULTS] = {"fault", "exits", "fault"},
    [COUNT_SAVES] = {"saves", "fpu", "saves"},
    [COUNT_RESTORES] = {"restores", "fpu", "restores"},
    [COUNT_PRELOADS] = {"preloads", "fpu", "preloads"},
    [COUNT_OWNER_HITS] = {"owner_hits", "fpu", "owner_hits"},
    [COUNT_REMOTE_FLUSHES] = {"remote_flushes", "fpu", "remote_flushes"},
    [COUNT_ASSUMED] = {"assumed_traps", "fpu", "assumed_traps"},
};

const struct metric metric_run_counts[RUN_COUNTS] = {
    [RUN_COUNT_SWITCHES] = {"switches", NULL, "switches"},
    [RUN_COUNT_SLICES] = {"slices", NULL, "slices"},
    [RUN_COUNT_MIGRATIONS] = {"migrations", NULL, "migrations"},
    [RUN_COUNT_READS] = {"reads", "fpu", "reads"},
    [RUN_COUNT_WRITES] = {"writes", "fpu", "writes"},
    [RUN_COUNT_SCAN_EXITS] = {"scan_exits", NULL, "scan_exits"},
};

const struct metric *metric_turns(size_t guest)
{
    return guest == ALL_GUESTS ? &metric_switches : &metric_slices;
}

const json_t *metric_find(const struct metric *metric, const json_t *report, size_t guest)
{
    const json_t *object =
        guest == ALL_GUESTS ? report : json_array_get(json_object_get(report, "guests"), guest);

    return json_object_get(metric->group ? json_object_get(object, metric->group) : object,
                           metric->key);
}

double metric_value(const struct metric *metric, const json_t *report, size_t guest)
{
    return json_number_value(metric_find(metric, report, guest));
}
