/* A guest's first moment. */
#ifndef VMM_START_H
#define VMM_START_H

#include "vmm/load/program.h"
#include "vmm/task/guest.h"

/* A program from the command line, opened once however many guests run it. */
struct first_program {
    struct program program;
    /* If its interpreter is missing or bad, its guests fail, and the others still run. */
    bool is_stranded;
    struct failure failure;
};

/*
 * As mpirun does: a name with no slash is looked for in PATH, and then in the current folder.
 * Returns `path` if it was found in PATH, and otherwise `name`.
 */
const char *program_look_up(const char *name, char path[PATH_MAX]);

/* `first` starts as zeros. Release it with program_close() in any case. */
bool first_program_open(struct first_program *first, const char *name, struct memory *memory,
                        struct failure *failure);

/* Gives a guest that was reset its first process, and queues that one's thread. */
bool guest_start(struct guest *guest, struct failure *failure);

#endif
