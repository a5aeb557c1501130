/* SPDX-License-Identifier: MIT */
/*
 * The few accesses that cross vCPUs, in each kind of build.
 *
 *   (default)          C11 acquire and release, which are plain moves on x86
 *   VFPU_UNIPROCESSOR  no atomics, and no handoff: for an embedder with one vCPU
 *   VFPU_FULL_FENCES   a full fence with each, as the baseline of `fpuvm bench barriers`
 */
#ifndef FPU_CORE_SYNC_H
#define FPU_CORE_SYNC_H

#ifdef VFPU_UNIPROCESSOR
#define MANY_CPUS                          false
#define SHARED_LOAD(object, order)         (*(object))
#define SHARED_STORE(object, value, order) ((void)(*(object) = (value)))
#else
#define MANY_CPUS true
#endif

/* These are the compiler's own forms of C11's operations, since Linux has no <stdatomic.h>. */
#ifdef VFPU_FULL_FENCES
#define SHARED_LOAD(object, order) \
    (__atomic_thread_fence(__ATOMIC_SEQ_CST), __atomic_load_n(object, __ATOMIC_SEQ_CST))
#define SHARED_STORE(object, value, order) __atomic_store_n(object, value, __ATOMIC_SEQ_CST)
#elif !defined(SHARED_LOAD) /* the interleaving search brings its own too */
#define SHARED_LOAD(object, order)         __atomic_load_n(object, __ATOMIC_##order)
#define SHARED_STORE(object, value, order) __atomic_store_n(object, value, __ATOMIC_##order)
#endif

/* An interrupt runs on the same processor, so only the compiler could reorder things for it. */
#define COMPILER_BARRIER() __asm__ volatile("" ::: "memory")

#endif
