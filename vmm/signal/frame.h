/* Linux's signal frame, with its XSAVE image: the other place where FPU state stacks. */
#ifndef VMM_FRAME_H
#define VMM_FRAME_H

#include <vfpu/image.h>

#include "vmm/signal/signals.h"

/* The smallest alternate stack that sigaltstack() accepts and a delivery fits in. */
uint64_t signal_stack_min(const struct vfpu_layout *layout);

/* Enters a handler, with fresh FPU state. False if there is no room for the frame. */
bool signal_push_frame(struct thread *thread, const siginfo_t *info, const struct action *action);

/* rt_sigreturn. False if the frame is bad. */
bool signal_pop_frame(struct thread *thread);

/* As sigaltstack() reports it, and sets it. */
struct alternate_stack signal_get_stack(const struct thread *thread);
int signal_set_stack(struct thread *thread, const struct alternate_stack *stack);

#endif
