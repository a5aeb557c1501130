/* Facts of the processor that the monitor needs in more than one place. */
#ifndef VCPU_X86_H
#define VCPU_X86_H

#include <stdbool.h>
#include <stdint.h>

#include "fpu/core/count_of.h"
#include "fpu/core/x86.h"

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)
#define TIB (UINT64_C(1) << 40)

#define PAGE      (4 * KIB)
#define HUGE_PAGE (2 * MIB)

#define PTE_PRESENT  (UINT64_C(1) << 0)
#define PTE_WRITABLE (UINT64_C(1) << 1)
#define PTE_USER     (UINT64_C(1) << 2)
#define PTE_ACCESSED (UINT64_C(1) << 5)
#define PTE_DIRTY    (UINT64_C(1) << 6)
#define PTE_NO_EXEC  (UINT64_C(1) << 63)
#define PTE_FRAME    UINT64_C(0x000ffffffffff000)
#define PTE_COUNT    512
#define TOP_SHIFT    39 /* of the address that an entry of the top-level table stands for */
/* Accessed and dirty from the start, so that neither the processor nor KVM writes to our tables. */
#define PTE_USED (PTE_PRESENT | PTE_ACCESSED | PTE_DIRTY)

#define RFLAGS_TRAP      0x100ULL
#define RFLAGS_DIRECTION 0x400ULL
#define RFLAGS_ALWAYS    UINT64_C(0x202)    /* the fixed bit, and interrupts enabled */
#define RFLAGS_USER      UINT64_C(0x240dd5) /* what ring 3 may change */

/* Linux's selectors, which a guest can see. */
#define USER_SS 0x2b
#define USER_CS 0x33

enum vector {
    VECTOR_DE = 0,
    VECTOR_DB = 1,
    VECTOR_BP = 3,
    VECTOR_OF = 4,
    VECTOR_UD = 6,
    VECTOR_NM = 7,
    VECTOR_NP = 11,
    VECTOR_SS = 12,
    VECTOR_GP = 13,
    VECTOR_PF = 14,
    VECTOR_MF = 16,
    VECTOR_AC = 17,
    VECTOR_XM = 19,
    VECTOR_COUNT = 32,
};

/* A page fault's error code. */
#define FAULT_PRESENT (1U << 0)
#define FAULT_WRITE   (1U << 1)
#define FAULT_USER    (1U << 2)
#define FAULT_FETCH   (1U << 4)
#define FAULT_KEY     (1U << 5)

static inline uint64_t round_down(uint64_t value, uint64_t power_of_two)
{
    return value & -power_of_two;
}

static inline uint64_t round_up(uint64_t value, uint64_t power_of_two)
{
    return round_down(value + power_of_two - 1, power_of_two);
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline bool is_canonical(uint64_t address)
{
    return address + (UINT64_C(1) << 47) < UINT64_C(1) << 48;
}

#endif
