/* Running a machine, stopping it, and making it ready to run again. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "vmm/fs/streams.h"
#include "vmm/loop.h"
#include "vmm/parts.h"

#define PRICE_ROUNDS 7

bool machine_reset(struct machine *machine, struct failure *failure)
{
    size_t count = machine->config.guest_count;

    for (size_t i = 0; i < count; i++) {
        guest_clean_up(&machine->guests[i]);
        guest_forget(&machine->guests[i]);
        guest_reset(&machine->guests[i]);
    }
    memset(&machine->run, 0, sizeof(machine->run));
    machine->run.result.guests = machine->guest_results;
    machine->run.result.guest_count = count;
    machine->lock.cut = CUT_NONE;
    sched_init(&machine->run.sched, &machine->commons, machine->vcpus);
    for (size_t i = 0; i < count; i++)
        if (!guest_start(&machine->guests[i], failure))
            return false;
    return true;
}

static uint32_t whole_cost(double ns)
{
    return (uint32_t)fmin(fmax(ns, 1), VFPU_COST_MAX);
}

bool machine_price(struct machine *machine, struct vfpu_policy *policy, struct failure *failure)
{
    uint32_t *given[] = {&policy->trap_cost, &policy->save_cost, &policy->restore_cost};
    struct costs costs;

    if (policy->restore != VFPU_RESTORE_COST || (*given[0] && *given[1] && *given[2]))
        return true;
    if (!machine->costs[0]) {
        if (!probe_costs(&machine->probe, &machine->gate, PRICE_ROUNDS, &costs, failure))
            return false;
        machine->costs[0] = whole_cost(costs.trap);
        machine->costs[1] = whole_cost(costs.save);
        machine->costs[2] = whole_cost(costs.restore);
    }
    for (size_t i = 0; i < COUNT_OF(given); i++)
        *given[i] = *given[i] ? *given[i] : machine->costs[i];
    return true;
}

bool machine_price_kernel(struct machine *machine, struct costs *costs, struct failure *failure)
{
    return probe_kernel_costs(&machine->probe, PRICE_ROUNDS, costs, failure);
}

void machine_stop(struct machine *machine, enum cut reason)
{
    machine_cut(&machine->commons, reason);
}

static void read_kvm_counters(struct machine *machine, int sign)
{
    struct kvm_counters *counters = &machine->run.result.kvm;
    bool ok = kvm_counters_add(counters, machine->vm_stats_fd, sign);

    for (unsigned i = 0; ok && i < machine->config.vcpus; i++)
        ok = kvm_counters_add(counters, machine->vcpus[i].stats_fd, sign);
    if (!ok) {
        counters->count = 0;
        machine_error(&machine->commons, "cannot read KVM's counters: %m");
    }
}

static void sum_times(struct machine *machine)
{
    struct times *sum = &machine->vcpus[0].times;

    for (unsigned i = 1; i < machine->config.vcpus; i++)
        times_merge(sum, &machine->vcpus[i].times);
    times_summarize(sum, machine->run.result.exit_times);
}

static void *start_loop(void *queue)
{
    loop_run(queue);
    return NULL;
}

/* The caller's thread drives the first vCPU. */
static void run_vcpus(const struct commons *commons)
{
    struct run_queue *queues = commons->sched->queues;
    pthread_t threads[VCPUS_MAX];
    pthread_attr_t attributes;
    unsigned started = 1;

    /* musl's default is 128 KiB, and calls keep paths and buffers on the stack. */
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    /* Held so that no guest runs until all threads exist. */
    machine_lock(commons);
    for (; started < commons->config->vcpus; started++) {
        if ((errno =
                 pthread_create(&threads[started], &attributes, start_loop, &queues[started]))) {
            machine_error(commons, "cannot start a vCPU's thread: %m");
            break;
        }
    }
    machine_unlock(commons);
    pthread_attr_destroy(&attributes);
    loop_run(&queues[0]);
    while (--started)
        pthread_join(threads[started], NULL);
}

bool machine_run(struct machine *machine, const struct run_config *run, struct failure *failure)
{
    struct run_result *result = &machine->run.result;

    machine->run.config = *run;
    host_streams_init(&machine->run.streams);
    for (size_t i = 0; i < machine->config.guest_count; i++)
        streams_connect(&machine->guests[i]);
    for (unsigned i = 0; i < machine->config.vcpus; i++)
        if (!vcpu_set_policy(&machine->vcpus[i], &run->policy, &machine->gate, run->trace, failure))
            machine_fail(&machine->commons, CUT_ERROR, failure);
    for (size_t i = 0; run->fault && i < result->guest_count; i++)
        if (result->guests[i].fault)
            run->fault(run->arg, result->guests[i].fault);
    read_kvm_counters(machine, -1);
    run_vcpus(&machine->commons);

    bool finished = !machine->run.sched.live_guests;

    if (!result->start_ns)
        result->start_ns = now_ns();
    if (!finished)
        result->wall_ns = now_ns() - result->start_ns;
    read_kvm_counters(machine, +1);
    sum_times(machine);
    for (size_t i = 0; i < machine->config.guest_count; i++)
        guest_stop(&machine->guests[i]);
    for (size_t i = 0; i < machine->config.guest_count; i++)
        guest_clean_up(&machine->guests[i]);
    /* A time-out that came after the last guest's end cut nothing short. */
    result->cut = machine->lock.cut;
    if (finished && result->cut == CUT_TIMEOUT && !machine->run.streams.lost)
        result->cut = CUT_NONE;
    if (result->cut != CUT_ERROR && result->cut != CUT_DEADLOCK)
        return true;
    *failure = machine->lock.failure;
    return false;
}

const struct run_result *machine_result(const struct machine *machine)
{
    return &machine->run.result;
}

const struct machine_config *machine_config(const struct machine *machine)
{
    return &machine->config;
}

const struct host *machine_host(const struct machine *machine)
{
    return &machine->host;
}

const struct gate *machine_gate(const struct machine *machine)
{
    return &machine->gate;
}

size_t machine_scans(const struct machine *machine)
{
    return machine->memory.examined_sources;
}

unsigned machine_slots(const struct machine *machine)
{
    return machine->vm.slots;
}

bool machine_shows_files(const struct machine *machine)
{
    for (size_t i = 0; i < machine->program_count; i++)
        if (machine->programs[i].program.script_count ||
            program_is_dynamic(&machine->programs[i].program))
            return true;
    return machine->config.dir_count > 0;
}
