#include "vmm/task/guest.h"

#include <stdlib.h>

#include "vmm/task/sites.h"

void guest_reset(struct guest *guest)
{
    const struct commons *commons = guest->commons;

    guest->life =
        (struct guest_life){.next_id = FIRST_PID, .budget.limit = commons->config->memory};
    TAILQ_INIT(&guest->life.processes);
    *guest->result = (struct guest_result){.argv = commons->config->guests[guest->index],
                                           .exit_code = EXIT_CODE_NONE,
                                           .pinned = commons->gate->unguarded};
}

void guest_stop(struct guest *guest)
{
    struct process *process;
    struct thread *thread;

    TAILQ_FOREACH (process, &guest->life.processes, link) {
        while ((thread = TAILQ_FIRST(&process->threads))) {
            TAILQ_REMOVE(&process->threads, thread, sibling);
            sched_forget(thread);
            thread_destroy(thread);
        }
    }
}

void guest_clean_up(struct guest *guest)
{
    struct process *process;

    guest_stop(guest);
    while ((process = TAILQ_FIRST(&guest->life.processes))) {
        process_empty(process);
        process_destroy(process);
    }
    output_finish(guest);
    scratch_tell_losses(guest);
    view_destroy(guest);
}

void guest_forget(struct guest *guest)
{
    struct guest_result *result = guest->result;

    for (size_t i = 0; i < result->process_count; i++)
        free(result->processes[i].argv);
    free(result->processes);
    free(result->fault);
    free(result->refused_path);
    free(result->refused_dir);
    sites_free(result);
    *result = (struct guest_result){0};
}
