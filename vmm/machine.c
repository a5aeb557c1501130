/* Running a machine, stopping it, and making it ready to run again. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "vcpu/probe.h"
#include "vmm/task/guest.h"
#include "vmm/task/sched.h"

#define PRICE_ROUNDS  7
#define LOCK_PATIENCE (10 * MILLISECOND)

bool machine_reset(struct machine *machine, struct failure *failure)
{
    size_t count = machine->config.guest_count;

    for (size_t i = 0; i < count; i++) {
        struct guest_result *result = &machine->result.guests[i];

        guest_clean_up(&machine->guests[i]);
        free(result->fault);
        *result =
            (struct guest_result){.argv = machine->config.guests[i], .exit_code = EXIT_CODE_NONE};
    }
    machine->result = (struct run_result){.guests = machine->result.guests, .guest_count = count};
    machine->cut = CUT_NONE;
    ZERO_FROM(machine, run);
    TAILQ_INIT(&machine->timeouts);
    TAILQ_INIT(&machine->alarms);
    for (unsigned i = 0; i < machine->config.vcpus; i++) {
        ZERO_FROM(&machine->workers[i], queue);
        TAILQ_INIT(&machine->workers[i].queue);
    }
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
        if (!probe_costs(&machine->host, &machine->gate, PRICE_ROUNDS, &costs, failure))
            return false;
        machine->costs[0] = whole_cost(costs.trap);
        machine->costs[1] = whole_cost(costs.save);
        machine->costs[2] = whole_cost(costs.restore);
    }
    for (size_t i = 0; i < COUNT_OF(given); i++)
        *given[i] = *given[i] ? *given[i] : machine->costs[i];
    return true;
}

void machine_lock(struct machine *machine)
{
    if (pthread_mutex_trylock(&machine->lock) == 0)
        return;
    for (;;) {
        struct timespec deadline = to_timespec(clock_ns(CLOCK_REALTIME) + LOCK_PATIENCE);

        if (pthread_mutex_timedlock(&machine->lock, &deadline) == 0)
            return;
        if (vcpu_attached())
            vcpu_poll(vcpu_attached());
    }
}

void machine_stop(struct machine *machine, enum cut reason)
{
    enum cut none = CUT_NONE;

    atomic_compare_exchange_strong(&machine->cut, &none, reason);
    for (unsigned i = 0; i < machine->config.vcpus; i++)
        vcpu_kick(&machine->workers[i].vcpu);
}

void machine_fail(struct machine *machine, enum cut reason, const struct failure *failure)
{
    if (!machine->cut)
        machine->failure = *failure;
    machine_stop(machine, reason);
}

static void read_kvm_counters(struct machine *machine, int sign)
{
    bool ok = kvm_counters_add(&machine->result.kvm, machine->vm_stats_fd, sign);

    for (unsigned i = 0; ok && i < machine->config.vcpus; i++)
        ok = kvm_counters_add(&machine->result.kvm, machine->workers[i].vcpu.stats_fd, sign);
    if (!ok) {
        machine->result.kvm.count = 0;
        machine_error(machine, "cannot read KVM's counters: %m");
    }
}

static void *start_worker(void *worker)
{
    worker_run(worker);
    return NULL;
}

/* The caller's thread drives the first vCPU. */
static void run_workers(struct machine *machine)
{
    unsigned started = 1;

    /* Held so that no guest runs until all threads exist. */
    machine_lock(machine);
    for (; started < machine->config.vcpus; started++) {
        struct worker *worker = &machine->workers[started];

        if ((errno = pthread_create(&worker->host_thread, NULL, start_worker, worker))) {
            machine_error(machine, "cannot start a vCPU's thread: %m");
            break;
        }
    }
    machine_unlock(machine);
    worker_run(&machine->workers[0]);
    while (--started)
        pthread_join(machine->workers[started].host_thread, NULL);
}

bool machine_run(struct machine *machine, const struct run_config *run, struct failure *failure)
{
    struct run_result *result = &machine->result;

    machine->run = *run;
    host_streams_init(&machine->streams);
    for (unsigned i = 0; i < machine->config.vcpus; i++)
        if (!vcpu_set_policy(&machine->workers[i].vcpu, &run->policy, &machine->gate, run->trace,
                             failure))
            machine_fail(machine, CUT_ERROR, failure);
    read_kvm_counters(machine, -1);
    run_workers(machine);
    if (!result->start_ns)
        result->start_ns = now_ns();
    if (machine->live_guests)
        result->wall_ns = now_ns() - result->start_ns;
    read_kvm_counters(machine, +1);
    for (size_t i = 0; i < machine->config.guest_count; i++)
        guest_clean_up(&machine->guests[i]);
    /* A time-out that came after the last guest's end cut nothing short. */
    result->cut = machine->cut;
    if (!machine->live_guests && result->cut == CUT_TIMEOUT && !machine->streams.lost)
        result->cut = CUT_NONE;
    if (result->cut != CUT_ERROR && result->cut != CUT_DEADLOCK)
        return true;
    *failure = machine->failure;
    return false;
}

const struct run_result *machine_result(const struct machine *machine)
{
    return &machine->result;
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
    return machine->scans;
}
