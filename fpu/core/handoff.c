/* SPDX-License-Identifier: MIT */
/*
 * Getting a context's state from the vCPU where it is live.
 *
 * Only a vCPU's own thread touches its registers and its `owner`, so the local path needs no lock.
 * Another thread leaves a request in the context and kicks. The request needs no ordering of its
 * own: it carries no data, and the kick delivers it.
 */
#include "freestanding.h"

#include "handoff.h"
#include "owner.h"

static void set_request(struct core_context *context, enum request request)
{
    SHARED_STORE(&context->request, (uint8_t)request, RELAXED);
}

static enum request request_of(struct core_context *context)
{
    return SHARED_LOAD(&context->request, RELAXED);
}

static int serve(struct core_cpu *cpu)
{
    enum request request = cpu->owner ? request_of(cpu->owner) : REQUEST_NONE;
    int error = 0;

    if (request == REQUEST_DROP)
        disown(cpu);
    else if (request == REQUEST_SAVE && (error = evict(cpu)))
        set_request(cpu->owner, REQUEST_FAILED);
    return error;
}

int vfpu_cpu_poll(struct vfpu_cpu *vfpu)
{
    struct core_cpu *cpu = cpu_of(vfpu);

    return MANY_CPUS ? LOCKED(cpu, serve(cpu)) : 0;
}

int vfpu__recall(struct core_cpu *cpu, struct core_context *context, struct core_cpu *home,
                 enum request request)
{
    int error = 0;

    if (!can_recall_from(home))
        return VFPU_ESTATE;
    set_request(context, request);
    home->backend.kick(home->arg);
    while (!error && home_of(context)) {
        /* `home` may be waiting for our owner. If that save fails, its waiter gets the error. */
        if (cpu)
            (void)serve(cpu);
        if (request_of(context) == REQUEST_FAILED)
            error = VFPU_EBACKEND;
        else if (home->backend.relax)
            home->backend.relax(home->arg);
    }
    set_request(context, REQUEST_NONE);
    if (!error && request == REQUEST_SAVE) {
        context->stats.remote_flushes++;
        if (cpu)
            cpu->stats.remote_flushes++;
    }
    return error;
}
