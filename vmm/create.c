/* Building a machine, and taking it down. */
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "vcpu/library.h"
#include "vcpu/probe/proof.h"
#include "vcpu/probe/survey.h"
#include "vmm/parts.h"

static const struct first_program *find_program(struct machine *machine, size_t index,
                                                struct failure *failure)
{
    char *const *const *guests = machine->config.guests;

    for (size_t i = index; i-- > 0;)
        if (strcmp(guests[i][0], guests[index][0]) == 0)
            return machine->guests[i].first;

    struct first_program *first = &machine->programs[machine->program_count++];

    return first_program_open(first, guests[index][0], &machine->memory, failure) ? first : NULL;
}

static bool open_programs(struct machine *machine, struct failure *failure)
{
    for (size_t i = 0; i < machine->config.guest_count; i++) {
        const struct first_program *first = find_program(machine, i, failure);

        if (!first)
            return false;
        machine->guests[i] =
            (struct guest){&machine->commons, i, first, .result = &machine->guest_results[i]};
    }
    return true;
}

static bool create_vm(struct machine *machine, struct failure *failure)
{
    const struct machine_config *config = &machine->config;

    if (!host_open(&machine->host, config->features, failure) ||
        !vm_create(&machine->vm, &machine->host, config->vcpus, failure) ||
        !probe_create(&machine->probe, &machine->vm, failure) ||
        !survey_host(&machine->probe, &machine->host, failure) ||
        !library_ok(vfpu_layout_host(&machine->layout), "lay out", failure) ||
        !library_ok(vfpu_layout_select(&machine->layout, VFPU_FORM_STANDARD,
                                       host_frame_state(&machine->host)),
                    "lay out", failure))
        return false;
    /* A gate that was asked for by name is proven even if nothing needs it. */
    if ((config->needs_gate || config->gate != GATE_AUTO) &&
        !gate_choose(&machine->probe, config->gate, &machine->gate, failure))
        return false;
    machine->memory.patches = config->needs_gate ? machine->gate.patches : PATCHES_NONE;
    for (unsigned i = 0; i < config->vcpus; i++)
        if (!vcpu_create(&machine->vcpus[i], &machine->vm, i, failure))
            return false;
    if (machine->vcpus[0].stats_fd >= 0 &&
        (machine->vm_stats_fd = ioctl(machine->vm.fd, KVM_GET_STATS_FD, 0)) < 0)
        return fail(failure, "KVM_GET_STATS_FD failed: %m");
    return true;
}

static bool allocate(struct machine *machine, struct failure *failure)
{
    size_t count = machine->config.guest_count;
    size_t vcpus_size = machine->config.vcpus * sizeof(*machine->vcpus);

    machine->vcpus = aligned_alloc(_Alignof(struct vcpu), vcpus_size);
    if (machine->vcpus)
        memset(machine->vcpus, 0, vcpus_size);
    machine->programs = calloc(count, sizeof(*machine->programs));
    machine->guests = calloc(count, sizeof(*machine->guests));
    machine->guest_results = calloc(count, sizeof(*machine->guest_results));
    machine->lock.vcpus = machine->vcpus;
    machine->commons = (struct commons){.config = &machine->config,
                                        .run = &machine->run.config,
                                        .result = &machine->run.result,
                                        .host = &machine->host,
                                        .gate = &machine->gate,
                                        .layout = &machine->layout,
                                        .guests = machine->guests,
                                        .lock = &machine->lock,
                                        .sched = &machine->run.sched,
                                        .futexes = &machine->run.futexes,
                                        .memory = &machine->memory,
                                        .vdso = &machine->vdso,
                                        .dirs = &machine->dirs,
                                        .streams = &machine->run.streams};
    return (machine->vcpus && machine->programs && machine->guests && machine->guest_results) ||
           fail_memory(failure);
}

struct machine *machine_create(const struct machine_config *config, struct failure *failure)
{
    struct machine *machine = aligned_alloc(_Alignof(struct machine), sizeof(*machine));

    if (!machine) {
        failure_set(failure, FAILURE_MONITOR, "out of memory");
        return NULL;
    }
    memset(machine, 0, sizeof(*machine));
    machine->config = *config;
    machine->host.fd = machine->vm_stats_fd = -1;
    machine->gate.kind = GATE_NONE;
    pthread_mutex_init(&machine->lock.mutex, NULL);
    memory_init(&machine->memory, &machine->vm, machine->run.result.copied);
    if (allocate(machine, failure) &&
        dirs_open(&machine->dirs, config->dirs, config->dir_count, failure) &&
        open_programs(machine, failure) && create_vm(machine, failure) &&
        (config->no_vdso ||
         vdso_create(&machine->vdso, &machine->memory, machine->vcpus, config->vcpus, failure)) &&
        machine_reset(machine, failure))
        return machine;
    machine_destroy(machine);
    return NULL;
}

void machine_destroy(struct machine *machine)
{
    if (!machine)
        return;
    for (unsigned i = 0; machine->vcpus && i < machine->config.vcpus; i++)
        vcpu_destroy(&machine->vcpus[i]);
    probe_destroy(&machine->probe);
    if (machine->vm_stats_fd >= 0)
        close(machine->vm_stats_fd);
    vm_destroy(&machine->vm);
    for (size_t i = 0;
         machine->guests && i < machine->config.guest_count && machine->guests[i].commons; i++) {
        guest_clean_up(&machine->guests[i]);
        guest_forget(&machine->guests[i]);
    }
    for (size_t i = 0; i < machine->program_count; i++)
        program_close(&machine->programs[i].program);
    vdso_destroy(&machine->vdso);
    sources_trim(&machine->memory, 0);
    memory_destroy(&machine->memory);
    dirs_close(&machine->dirs);
    host_close(&machine->host);
    pthread_mutex_destroy(&machine->lock.mutex);
    free(machine->vcpus);
    free(machine->programs);
    free(machine->guests);
    free(machine->guest_results);
    free(machine);
}
