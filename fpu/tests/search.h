/* SPDX-License-Identifier: MIT */
/* Included ahead of the core, so that test_system_interleavings.c decides when each shared access
 * runs. */
#ifndef FPU_TESTS_SEARCH_H
#define FPU_TESTS_SEARCH_H

#include <stddef.h>
#include <stdint.h>

uintptr_t search_load(const void *object, size_t size, int order);
void search_store(void *object, size_t size, uintptr_t value, int order);

#define SHARED_LOAD(object, order) \
    ((__typeof__(*(object)))search_load(object, sizeof(__typeof__(*(object))), __ATOMIC_##order))
#define SHARED_STORE(object, value, order) \
    search_store(object, sizeof(__typeof__(*(object))), (uintptr_t)(value), __ATOMIC_##order)

#endif
