/* SPDX-License-Identifier: MIT */
/*
 * Private copies of the policy core, each compiled with options of its own, so that one program can
 * compare them. They are for benchmarks and tests, and are no part of the library.
 */
#ifndef FPU_VARIANT_VARIANT_H
#define FPU_VARIANT_VARIANT_H

#include <vfpu/vfpu.h>

struct core_variant {
    __typeof__(vfpu_cpu_init) *init;
    __typeof__(vfpu_cpu_switch) *switch_to;
    __typeof__(vfpu_cpu_enter) *enter;
    __typeof__(vfpu_cpu_exit) *exit;
    __typeof__(vfpu_cpu_trap) *trap;
    __typeof__(vfpu_cpu_poll) *poll;
    __typeof__(vfpu_cpu_flush) *flush;
    __typeof__(vfpu_context_init) *create;
    __typeof__(vfpu_context_read) *read;
    __typeof__(vfpu_context_write) *write;
    __typeof__(vfpu_context_end) *end;
};

/* The three kinds of build in fpu/core/sync.h. */
extern const struct core_variant core_ordered, core_fenced, core_single;

#endif
