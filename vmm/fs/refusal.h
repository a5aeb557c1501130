/* Remembering the refusal that most likely explains a guest's failure. */
#ifndef VMM_REFUSAL_H
#define VMM_REFUSAL_H

#include <stdbool.h>

struct process;

/*
 * The process was refused `path`, which starts at `base`. This counts if the host has it or, for a
 * change, its folder.
 */
void refusal_note(struct process *process, const char *base, const char *path, bool to_change);

#endif
