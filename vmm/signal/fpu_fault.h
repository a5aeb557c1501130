/* What an unmasked FPU exception says of itself. The thread's save area must be up to date. */
#ifndef VMM_FPU_FAULT_H
#define VMM_FPU_FAULT_H

#include <stdio.h>

#include "vmm/task/thread.h"

/* SIGFPE's si_code. */
int fpu_fault_code(const struct thread *thread);

void fpu_fault_describe(FILE *out, const struct thread *thread);

#endif
