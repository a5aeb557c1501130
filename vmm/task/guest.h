/* One entry on the command line, and all the processes that it starts. */
#ifndef VMM_GUEST_H
#define VMM_GUEST_H

#include "vmm/fs/output.h"
#include "vmm/fs/view.h"
#include "vmm/task/process.h"

/* What one run makes of a guest. A reset starts it from zeros. */
struct guest_life {
    TAILQ_HEAD(, process) processes;
    size_t process_count;  /* in that list */
    size_t live_processes; /* those that have not ended */
    int next_id;           /* for a process or a thread */
    int exit_code;
    struct budget budget;
    struct file_view view;
    struct line lines[STREAMS];
};

struct guest {
    const struct commons *commons;
    size_t index;
    const struct first_program *first;
    struct guest_result *result;
    struct guest_life life;
};

static inline uint32_t guest_domain(const struct guest *guest)
{
    return guest->commons->config->isolate ? (uint32_t)guest->index : 0;
}

/* Starts a life with no process in it, and a result with nothing counted. */
void guest_reset(struct guest *guest);

/*
 * After a run: counts up and frees the threads that are left. Stop every guest before cleaning one
 * up, since closing a file may wake another guest's thread.
 */
void guest_stop(struct guest *guest);

/* Frees whatever else a run left. */
void guest_clean_up(struct guest *guest);

/* Frees what the result holds. */
void guest_forget(struct guest *guest);

#endif
