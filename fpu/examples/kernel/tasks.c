/* SPDX-License-Identifier: MIT */
/*
 * Tasks that keep values in the registers, and check them. The kernel is compiled with
 * -mgeneral-regs-only, so the only FPU instructions are those written out.
 */
#include "kernel.h"

#define SPINS 2000

static void spin(void)
{
    for (volatile unsigned i = 0; i < SPINS; i++)
        continue;
}

static uint32_t mxcsr_for(uint64_t value)
{
    return VFPU_MXCSR_INITIAL | (uint32_t)(value & 3) << 13;
}

static void put(uint64_t value)
{
    uint32_t mxcsr = mxcsr_for(value);

    __asm__ volatile("movq %0, %%xmm0; ldmxcsr %1; fninit; fildq %2"
                     :
                     : "r"(value), "m"(mxcsr), "m"(value));
}

static void expect(uint64_t value)
{
    uint64_t sse, x87;
    uint32_t mxcsr;

    __asm__ volatile("movq %%xmm0, %0; stmxcsr %1; fistpq %2" : "=r"(sse), "=m"(mxcsr), "=m"(x87));
    if (sse != value || x87 != value || mxcsr != mxcsr_for(value))
        stop("a task saw a value that is not its own");
}

/* No other task has the same. */
static uint64_t next_value(struct task *self)
{
    return (uintptr_t)self << 32 | ++self->rounds;
}

static uint32_t get_pkru(void)
{
    uint32_t pkru;

    __asm__ volatile("rdpkru" : "=a"(pkru) : "c"(0) : "edx");
    return pkru;
}

static void set_pkru(uint32_t pkru)
{
    __asm__ volatile("wrpkru" : : "a"(pkru), "c"(0), "d"(0));
}

static bool has_pkru(void)
{
    return config.features & VFPU_FEATURE_PKRU;
}

static void user(struct task *self, uint64_t value)
{
    for (;;) {
        put(value = next_value(self));
        spin();
        expect(value);
    }
}

/* PKRU needs no FPU, so no trap would bring it back. */
static void integer(struct task *self, uint64_t value)
{
    for (;;) {
        value = (uint32_t)next_value(self) << 2;
        if (has_pkru())
            set_pkru((uint32_t)value);
        spin();
        if (has_pkru() && get_pkru() != value)
            stop("a task saw another's PKRU");
    }
}

static void child(struct task *self, uint64_t value)
{
    uint64_t sse;
    uint32_t mxcsr;
    uint16_t fsw;

    expect(value);
    if (has_pkru() && get_pkru() != (uint32_t)value << 2)
        stop("a child did not get its parent's PKRU");
    put(next_value(self) | 1);
    sys_exec(self);
    __asm__ volatile("movq %%xmm0, %0; stmxcsr %1; fnstsw %2" : "=r"(sse), "=m"(mxcsr), "=m"(fsw));
    /* Bochs 3.0, which runs this with XSAVES, leaves MXCSR alone where XRSTORS should reset it. */
    if (sse || fsw || (mxcsr != VFPU_MXCSR_INITIAL && config.method != VFPU_NATIVE_XSAVES) ||
        (has_pkru() && get_pkru() != VFPU_NATIVE_PKRU_INITIAL))
        stop("a new program saw the old one's registers");
    sys_exit(self);
}

static void parent(struct task *self, uint64_t value)
{
    for (;;) {
        put(value = next_value(self));
        if (has_pkru())
            set_pkru((uint32_t)value << 2);
        spin();
        sys_fork(self, child, value);
        expect(value);
    }
}

static void borrower(struct task *self, uint64_t own)
{
    for (;;) {
        uint64_t lent = next_value(self);

        put(own = next_value(self));
        sys_borrow(self);
        put(lent);
        spin();
        expect(lent);
        sys_give_back(self);
        expect(own);
    }
}

/* A hypervisor's guest. It hides its AVX state behind its own XCR0, and sets its own CR0.TS. */
static void operating_system(struct task *self, uint64_t value)
{
    for (bool avx = config.features & VFPU_FEATURE_AVX;;) {
        uint64_t upper = value = next_value(self), injected = self->injections;

        if (avx) {
            __asm__ volatile("vmovq %0, %%xmm1; vinsertf128 $1, %%xmm1, %%ymm1, %%ymm1"
                             :
                             : "r"(value));
            sys_set_xcr0(self, VFPU_FEATURES_LEGACY);
        }
        put(value);
        sys_set_ts(self);
        spin();
        expect(value);
        if (avx) {
            sys_set_xcr0(self, VFPU_FEATURES_LEGACY | VFPU_FEATURE_AVX);
            __asm__ volatile("vextractf128 $1, %%ymm1, %%xmm1; vmovq %%xmm1, %0" : "=r"(upper));
        }
        if (upper != value || self->injections != injected + 1)
            stop("a guest lost its hidden state or its own trap");
    }
}

program *const programs[PROGRAMS] = {user, integer, user, borrower, operating_system, parent};
