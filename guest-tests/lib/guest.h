/* What the guests share. None of it needs libc, and only guest_fpu_work() uses the FPU. */
#ifndef GUEST_TESTS_LIB_GUEST_H
#define GUEST_TESTS_LIB_GUEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "fpu/core/count_of.h"

enum {
    GUEST_FAILED = 1,
    GUEST_USAGE = 2,
    GUEST_SKIPPED = 77
};

/* In order of width. */
enum unit {
    UNIT_X87,
    UNIT_SSE,
    UNIT_AVX2,
    UNIT_AVX512
};
#define UNIT_NAMES "x87|sse|avx2|avx512"

/* `*value` holds the default. With `choices` ("a|b"), it becomes the index of the word given. */
struct parameter {
    const char *name;
    uint64_t *value;
    const char *choices;
};

/* Takes arguments by position or as name=value. On a bad one, prints the usage and exits. */
void guest_parse(char **argv, const struct parameter *parameters, size_t count);

#define GUEST_PARSE(argv, ...)                                 \
    do {                                                       \
        const struct parameter parameters[] = {__VA_ARGS__};   \
        guest_parse((argv), parameters, COUNT_OF(parameters)); \
    } while (0)
#define NUMBER(variable)             \
    {                                \
#variable, &(variable), NULL \
    }
#define CHOICE(variable, choices)       \
    {                                   \
#variable, &(variable), choices \
    }

/* The widest unit that both CPUID and XCR0 allow. */
enum unit guest_widest_unit(void);

/* Prints "LABEL 0123456789abcdef". */
void guest_print(const char *label, uint64_t value);

/* Prints "PROGRAM: MESSAGE" on standard error, and ends all threads. */
_Noreturn void guest_exit(int status, const char *message);

/* Returns the kernel's own result: a negative error number on failure. */
static inline long guest_syscall(long number, long a, long b, long c, long d)
{
    register long r10 __asm__("r10") = d;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
}

static inline void guest_yield(void)
{
    guest_syscall(SYS_sched_yield, 0, 0, 0, 0);
}

/* SplitMix64. */
static inline uint64_t guest_random(uint64_t *seed)
{
    uint64_t z = *seed += 0x9e3779b97f4a7c15;

    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
}

/* FNV-1a over bytes, so that one wrong bit anywhere shows in the output. */
uint64_t guest_hash(uint64_t hash, const void *data, size_t size);

/*
 * For guests built with -mgeneral-regs-only: adds `steps` square roots to a sum that stays in XMM0
 * from one call to the next, so that a lost register shows. Returns the bits of the sum.
 */
static inline uint64_t guest_fpu_work(uint64_t steps)
{
    uint64_t sum;

    for (; steps; steps--)
        __asm__ volatile("cvtsi2sdq %0, %%xmm1; sqrtsd %%xmm1, %%xmm1; addsd %%xmm1, %%xmm0"
                         :
                         : "r"(steps));
    __asm__ volatile("movq %%xmm0, %0" : "=r"(sum));
    return sum;
}

/* About as long as guest_fpu_work(), in integers. */
static inline uint64_t guest_integer_work(uint64_t steps, uint64_t sum)
{
    for (; steps; steps--)
        sum = guest_random(&sum);
    return sum;
}

#endif
