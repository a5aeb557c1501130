/* A vCPU's thread: runs slices, and answers their exits. */
#ifndef VMM_LOOP_H
#define VMM_LOOP_H

#include "vmm/task/sched.h"

/* Drives a vCPU until the run is over. Takes the lock itself. */
void loop_run(struct run_queue *queue);

#endif
