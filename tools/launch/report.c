#include "tools/launch/report.h"

#include <cpuid.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "tools/launch/sites.h"
#include "tools/output/table.h"

#define LEAF_BRAND 0x80000002

static const char *const cut_names[] = {
    [CUT_TIMEOUT] = "timeout",  [CUT_SIGNAL] = "signal", [CUT_DEADLOCK] = "deadlock",
    [CUT_PIPE] = "broken pipe", [CUT_ERROR] = "error",
};

/* These two take `value`. If anything is missing they drop the whole, so that no report has a hole.
 */
static void put(json_t **object, const char *key, json_t *value)
{
    if (json_object_set_new(*object, key, value)) {
        json_decref(*object);
        *object = NULL;
    }
}

static void append(json_t **array, json_t *value)
{
    if (json_array_append_new(*array, value)) {
        json_decref(*array);
        *array = NULL;
    }
}

static void put_count(json_t **object, const char *key, uint64_t count)
{
    put(object, key, json_integer((json_int_t)count));
}

static void put_text(json_t **object, const char *key, const char *text)
{
    put(object, key, text ? text_to_json(text) : json_null());
}

static json_t *strings_of(char *const *strings)
{
    json_t *array = json_array();

    for (; *strings; strings++)
        append(&array, text_to_json(*strings));
    return array;
}

json_t *report_host(const struct host *host)
{
    unsigned brand[13] = {0};
    const char *name = (const char *)brand;
    struct utsname system = {0};
    json_t *object = json_object();

    for (unsigned i = 0; i < 3; i++)
        __get_cpuid(LEAF_BRAND + i, &brand[4 * i], &brand[4 * i + 1], &brand[4 * i + 2],
                    &brand[4 * i + 3]);
    for (size_t length = strlen(name); length && name[length - 1] == ' ';)
        ((char *)brand)[--length] = '\0';
    uname(&system);
    put_text(&object, "processor", name + strspn(name, " "));
    put_text(&object, "kernel", system.release);
    put_text(&object, "fpuvm", FPUVM_VERSION);
    put_text(&object, "features", feature_names[host->features]);
    put_count(&object, "xcr0", host->xcr0);
    put_count(&object, "state", host->state);
    put_text(&object, "route", route_names[host->route]);
    put(&object, "emulated", json_boolean(getenv("FPUVM_EMULATED")));
    return object;
}

static json_t *settings_of(const struct report_source *source)
{
    const struct machine_config *config = machine_config(source->machine);
    const struct vfpu_policy *policy = &source->policy->policy;
    json_t *object = json_object(), *dirs = json_array();

    put_text(&object, "save", vfpu_policy_save_name(policy->save));
    put_text(&object, "restore", vfpu_policy_restore_name(policy->restore));
    if (policy->restore == VFPU_RESTORE_COUNTER) {
        put_count(&object, "threshold", policy->threshold);
        put_count(&object, "period", policy->period);
    } else if (policy->restore == VFPU_RESTORE_COST) {
        put_count(&object, "trap_cost", policy->trap_cost);
        put_count(&object, "save_cost", policy->save_cost);
        put_count(&object, "restore_cost", policy->restore_cost);
    }
    put_count(&object, "slice_ns", config->slice_ns);
    put_count(&object, "memory", config->memory);
    put(&object, "stack", config->stack ? json_integer((json_int_t)config->stack) : json_null());
    put(&object, "vdso", json_boolean(!config->no_vdso));
    put_count(&object, "timeout_ns", source->options->timeout_ns);
    put_text(&object, "features", feature_names[machine_host(source->machine)->features]);
    put(&object, "isolate", json_boolean(config->isolate));
    put(&object, "affinity", json_boolean(config->affinity));
    put(&object, "env", strings_of(config->env));
    for (size_t i = 0; i < config->dir_count; i++)
        append(&dirs, json_pack("{s:o, s:b}", "path", text_to_json(config->dirs[i].path),
                                "writable", config->dirs[i].writable));
    put(&object, "dirs", dirs);
    return object;
}

static void put_counts(json_t **object, const struct counts *counts)
{
    json_t *exits = json_object(), *fpu = json_object();

    put_count(&exits, "total", total_exits(counts));
    for (int reason = 0; reason < EXIT_REASONS; reason++)
        put_count(&exits, exit_reason_names[reason], counts->exits[reason]);
    put_count(&fpu, "saves", counts->fpu.saves);
    put_count(&fpu, "restores", counts->fpu.restores);
    put_count(&fpu, "preloads", counts->fpu.preloads);
    put_count(&fpu, "owner_hits", counts->fpu.owner_hits);
    put_count(&fpu, "remote_flushes", counts->fpu.remote_flushes);
    put_count(&fpu, "reads", counts->fpu.reads);
    put_count(&fpu, "writes", counts->fpu.writes);
    put_count(&fpu, "assumed_traps", counts->assumed_traps);
    put_count(object, "slices", counts->fpu.slices);
    put(object, "exits", exits);
    put(object, "fpu", fpu);
}

static void put_exit_code(json_t **object, int code)
{
    put(object, "exit_code", code == EXIT_CODE_NONE ? json_null() : json_integer(code));
}

static json_t *processes_of(const struct guest_result *guest)
{
    json_t *processes = json_array();

    for (size_t i = 0; i < guest->process_count; i++) {
        const struct process_result *process = &guest->processes[i];
        json_t *object = json_object();

        put_count(&object, "pid", (uint64_t)process->pid);
        if (!process->pid)
            put_count(&object, "processes", process->processes);
        put(&object, "argv", process->argv ? strings_of(process->argv) : json_array());
        put_exit_code(&object, process->exit_code);
        put_counts(&object, &process->counts);
        append(&processes, object);
    }
    return processes;
}

static json_t *commands_of(const struct guest_result *guest)
{
    json_t *commands = json_object();

    for (size_t i = 0; i < COMMAND_ROWS; i++)
        if (guest->commands[i].count)
            put_count(&commands, guest->commands[i].name, guest->commands[i].count);
    return commands;
}

static json_t *refusal_of(const struct guest_result *guest)
{
    if (!guest->refused_path || !guest->refused_dir)
        return json_null();
    return json_pack("{s:o, s:o}", "path", text_to_json(guest->refused_path), "dir",
                     text_to_json(guest->refused_dir));
}

static json_t *guest_of(const struct guest_result *guest, uint64_t memory,
                        const uint64_t *fpu_slices)
{
    json_t *object = json_object(), *answered = json_object(), *unknown = json_object();
    char name[SYSCALL_NAME_MAX];

    put(&object, "argv", strings_of(guest->argv));
    put_exit_code(&object, guest->exit_code);
    put_text(&object, "fault", guest->fault);
    put_text(&object, "pinned", guest->pinned);
    put_count(&object, "threads", guest->threads);
    put_counts(&object, &guest->counts);
    put(&object, "fpu_slices", fpu_slices ? json_integer((json_int_t)*fpu_slices) : json_null());
    for (size_t row = 0; row < SYSCALL_ROWS; row++) {
        if (guest->syscalls[row].answered)
            put_count(&answered, syscall_name(guest, row, name), guest->syscalls[row].answered);
        if (guest->syscalls[row].unknown)
            put_count(&unknown, syscall_name(guest, row, name), guest->syscalls[row].unknown);
    }
    put(&object, "syscalls", answered);
    put(&object, "unknown_syscalls", unknown);
    put(&object, "unsupported_commands", commands_of(guest));
    put(&object, "refused", refusal_of(guest));
    put(&object, "refused_memory",
        guest->ran_out_of_memory ? json_integer((json_int_t)memory) : json_null());
    put(&object, "trap_sites", sites_to_json(guest));
    put(&object, "processes", processes_of(guest));
    return object;
}

static json_t *times_of(const struct time_summary *times)
{
    json_t *object = json_object();

    for (size_t kind = 0; kind < TIMED_KINDS; kind++) {
        json_t *one = json_object();

        put_count(&one, "count", times[kind].count);
        put_count(&one, "total_ns", times[kind].total_ns);
        put_count(&one, "median_ns", times[kind].median_ns);
        put_count(&one, "p99_ns", times[kind].p99_ns);
        put_count(&one, "max_ns", times[kind].max_ns);
        put(&object, timed_names[kind], one);
    }
    return object;
}

json_t *report_build(const struct report_source *source)
{
    const struct machine *machine = source->machine;
    const struct run_result *result = machine_result(machine);
    json_t *report = json_object(), *copied = json_object(), *kvm = json_object(),
           *guests = json_array();

    put_count(&report, "format", REPORT_FORMAT);
    put_text(&report, "policy", source->policy->name);
    put_text(&report, "gate", gate_names[machine_gate(machine)->kind]);
    put_count(&report, "vcpus", machine_config(machine)->vcpus);
    put_text(&report, "cut_short", cut_names[result->cut]);
    put(&report, "counts_include_probing", json_boolean(source->fpu_slices));
    put(&report, "host", report_host(machine_host(machine)));
    put(&report, "settings", settings_of(source));
    put_count(&report, "setup_ns", result->start_ns - source->began_ns);
    put_count(&report, "wall_ns", result->wall_ns);
    put_count(&report, "scans", machine_scans(machine));
    put_count(&report, "scan_exits", result->counts.scan_exits);
    put_count(&report, "switches", result->switches);
    put_count(&report, "migrations", result->migrations);
    put_counts(&report, &result->counts);
    put(&report, "exit_times", times_of(result->exit_times));
    for (unsigned kernel = 0; vfpu_copy_kernel_name(kernel); kernel++)
        if (result->copied[kernel])
            put_count(&copied, vfpu_copy_kernel_name(kernel), result->copied[kernel]);
    for (size_t i = 0; i < result->kvm.count; i++)
        put_count(&kvm, result->kvm.items[i].name, result->kvm.items[i].value);
    for (size_t i = 0; i < result->guest_count; i++)
        append(&guests, guest_of(&result->guests[i], machine_config(machine)->memory,
                                 source->fpu_slices ? &source->fpu_slices[i] : NULL));
    put(&report, "copied", copied);
    put(&report, "kvm", kvm);
    put(&report, "guests", guests);
    return report;
}
