/* SPDX-License-Identifier: MIT */
/* Defines the table VARIANT. The build then makes every other symbol of this object local. */
#include "fpu/variant/variant.h"

/* NOLINTBEGIN(bugprone-suspicious-include): the include path may lead to a copy with a seeded bug
 */
#include "borrow.c"
#include "context.c"
#include "handoff.c"
#include "setup.c"
#include "switch.c"
/* NOLINTEND(bugprone-suspicious-include) */

const struct core_variant VARIANT = {
    .init = vfpu_cpu_init,
    .switch_to = vfpu_cpu_switch,
    .enter = vfpu_cpu_enter,
    .exit = vfpu_cpu_exit,
    .trap = vfpu_cpu_trap,
    .poll = vfpu_cpu_poll,
    .flush = vfpu_cpu_flush,
    .create = vfpu_context_init,
    .read = vfpu_context_read,
    .write = vfpu_context_write,
    .end = vfpu_context_end,
};
