/* SPDX-License-Identifier: MIT */
/* Watching a copy one instruction at a time. */
#ifndef FPU_TESTS_COPY_STEP_H
#define FPU_TESTS_COPY_STEP_H

#include <stdint.h>
#include <vfpu/copy.h>

/* Calls `watch`, from a signal handler, with the address of each instruction before it runs. */
void copy_stepping(vfpu_copy_fn *copy, void *dst, const void *src, size_t size,
                   void (*watch)(uintptr_t next));

#endif
