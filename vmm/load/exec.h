/* Giving a process a new program. All that can fail comes first, so that a failure loses nothing.
 */
#ifndef VMM_EXEC_H
#define VMM_EXEC_H

#include "vmm/load/stack.h"
#include "vmm/task/guest.h"

struct prepared {
    struct space *space;
    char *path, **argv;
};

/* `shown` is the argv for the report. Returns 0 or -errno. */
int exec_prepare(struct guest *guest, struct launch *launch, char *const *shown,
                 struct prepared *prepared);

/* Takes what was prepared, and sets the thread's integer registers. */
void exec_install(struct thread *thread, const struct launch *launch, struct prepared *prepared);

/* execve() for the running thread. May let go of the lock. `argv` is not empty. 0 or -errno. */
int exec_program(struct thread *thread, const char *path, char *const *argv, char *const *env);

#endif
