#include "vcpu/probe/probe.h"

#include <sys/mman.h>

#include "vcpu/gate/patch.h"
#include "vcpu/library.h"

/* One block holds the code, its patched copy, and room for the largest XSAVE image. */
#define CODE_ADDRESS (4 * MIB)
#define COPY_ADDRESS (CODE_ADDRESS + PAGE)
#define DATA_ADDRESS (COPY_ADDRESS + PAGE)
#define DATA_END     (DATA_ADDRESS + 4 * PAGE)

static uint8_t *host_address(const struct paging *paging, uint64_t address)
{
    return paging_span(paging, address, &(uint64_t){PAGE});
}

static uint64_t copy_of(const struct paging *paging)
{
    return (uint64_t)(host_address(paging, COPY_ADDRESS) - paging->vm->memory);
}

static bool map_samples(struct probe *probe, struct paging *paging, struct failure *failure)
{
    if (paging_create(paging, probe->vm, true) && paging_attach(paging, CODE_ADDRESS, DATA_END)) {
        const uint64_t copy = copy_of(paging);

        memcpy(host_address(paging, CODE_ADDRESS), samples_start,
               probe_address(samples_end) - CODE_ADDRESS);
        if (paging_protect(paging, CODE_ADDRESS, COPY_ADDRESS, PROT_READ | PROT_EXEC,
                           (struct code_list){&copy, 1}) &&
            paging_protect(paging, DATA_ADDRESS, DATA_END, PROT_READ | PROT_WRITE,
                           (struct code_list){0}))
            return true;
    }
    return fail(failure, "cannot give the probe its memory: %s",
                *probe->vm->shortage ? probe->vm->shortage : strerror(errno));
}

static void patch_samples(const struct paging *paging, enum patches patches)
{
    const uint8_t *first = patches == PATCHES_ALL ? samples_start : samples_leaky;
    struct code_page page = {0};

    memcpy(page.bytes, host_address(paging, CODE_ADDRESS), PAGE);
    for (uint64_t at = probe_address(first); at < probe_address(samples_fpu_end); at += SAMPLE_SIZE)
        page.sites[at % PAGE / 64] |= UINT64_C(1) << at % 64;
    patch_page(paging->vm, copy_of(paging), &page);
}

bool probe_renew_vcpu(struct probe *probe, struct failure *failure)
{
    vcpu_destroy(&probe->vcpu);
    return vcpu_create(&probe->vcpu, probe->vm, probe->vm->ring0_cpus - 1, failure);
}

bool probe_create(struct probe *probe, struct vm *vm, struct failure *failure)
{
    *probe = (struct probe){.vm = vm};
    if (!map_samples(probe, &probe->pagings[0], failure))
        return false;
    probe->data = host_address(&probe->pagings[0], DATA_ADDRESS);
    return probe_renew_vcpu(probe, failure);
}

/* Its memory goes with the VM. */
void probe_destroy(struct probe *probe)
{
    vcpu_destroy(&probe->vcpu);
    for (unsigned i = 0; i < PROBE_CONTEXTS; i++)
        vcpu_destroy_context(&probe->contexts[i]);
}

bool probe_separate(struct probe *probe, struct failure *failure)
{
    return probe->pagings[1].root || map_samples(probe, &probe->pagings[1], failure);
}

bool probe_start(struct probe *probe, const char *name, const struct gate *gate, bool watching,
                 struct failure *failure)
{
    struct vfpu_policy policy;

    if (!library_ok(vfpu_policy_parse(&policy, name, NULL), "manage", failure) ||
        !vcpu_set_policy(&probe->vcpu, &policy, gate, watching, failure))
        return false;
    for (unsigned i = 0; i < PROBE_CONTEXTS; i++) {
        const struct paging *paging = &probe->pagings[probe->pagings[i].root ? i : 0];

        vcpu_destroy_context(&probe->contexts[i]);
        if (!vcpu_create_context(&probe->vcpu, &probe->contexts[i], 0))
            return fail_memory(failure);
        if (gate->patches != PATCHES_NONE)
            patch_samples(paging, gate->patches);
        context_set_paging(&probe->contexts[i], paging);
        context_start(&probe->contexts[i], probe_address(sample_loop), 0);
    }
    return true;
}

uint64_t probe_address(const uint8_t *sample)
{
    return CODE_ADDRESS + ((uintptr_t)sample - (uintptr_t)samples_start);
}

bool probe_load(struct probe *probe, unsigned index, const uint8_t *sample, uint64_t argument,
                struct failure *failure)
{
    struct context *context = &probe->contexts[index];

    context_start(context, probe_address(sample), 0);
    context->regs.rbx = DATA_ADDRESS;
    context->regs.rdi = argument;
    return vcpu_switch(&probe->vcpu, context, failure);
}

bool probe_resume(struct probe *probe, struct event *event, struct failure *failure)
{
    unsigned traps = 0;

    do {
        if (!vcpu_run(&probe->vcpu, event, failure))
            return false;
        traps += event->traps;
    } while (event->reason == EXIT_PREEMPT);
    event->traps = traps;
    return true;
}

bool probe_run(struct probe *probe, unsigned context, const uint8_t *sample, uint64_t argument,
               struct event *event, struct failure *failure)
{
    return probe_load(probe, context, sample, argument, failure) &&
           probe_resume(probe, event, failure);
}

bool probe_ran(const struct event *event, struct failure *failure)
{
    return event->reason == EXIT_SYSCALL ||
           fail(failure, "the probe cannot run on this host's KVM: exception %u", event->vector);
}
