/* SPDX-License-Identifier: MIT */
/*
 * A register file for the core's tests to drive: a simulated one, or this processor's.
 *
 * Between the calls that use a real rig, a test must stay out of libc, which uses the vector
 * registers. So must Check's assertions, which is why there is REQUIRE.
 */
#ifndef FPU_TESTS_RIG_H
#define FPU_TESTS_RIG_H

#include <vfpu/borrow.h>
#include <vfpu/native.h>

#include "fpu/tests/harness.h"

#define REQUIRE(condition, ...)        \
    do {                               \
        if (!(condition))              \
            ck_abort_msg(__VA_ARGS__); \
    } while (0)

#define REQUIRE_RESULT(call, expected)                                                        \
    do {                                                                                      \
        long long result_ = (long long)(call), expected_ = (long long)(expected);             \
        REQUIRE(result_ == expected_, "%s is %lld (%#llx), not %lld (%#llx)", #call, result_, \
                result_, expected_, expected_);                                               \
    } while (0)

#define REQUIRE_OK(call) REQUIRE_RESULT(call, 0)

#define RIG_AREA_SIZE 16384

/* A value stands for a whole register's pattern. 0 is the initial state. */
enum slot {
    SLOT_VECTOR_0,
    SLOT_VECTOR_1,
    SLOT_VECTOR_8,
    SLOT_VECTOR_15,
    SLOT_CONTROLS, /* MXCSR, the x87 control word and stack, and AVX-512's own registers */
    SLOT_UNGATED,  /* PKRU */
    SLOTS,
    VECTOR_SLOTS = SLOT_CONTROLS,
    GATED_SLOTS = SLOT_UNGATED,
};

static const unsigned slot_registers[VECTOR_SLOTS] = {0, 1, 8, 15};

/* Every slot can hold values below this. */
#define RIG_VALUE_LIMIT (1U << 28)
#define RIG_GARBAGE     0xdeadbeefU

struct rig;

struct rig_ops {
    uint32_t (*get)(struct rig *rig, enum slot slot);
    void (*set)(struct rig *rig, enum slot slot, uint32_t value);
    /* Puts a new context's state in a save area, and passes it to vfpu_context_init(). */
    void (*create)(struct rig *rig, struct vfpu_context *context, void *area, uint32_t domain);
    uint32_t (*area_get)(struct rig *rig, const void *area, enum slot slot);
    void (*area_set)(struct rig *rig, void *area, enum slot slot, uint32_t value);
};

struct rig {
    struct vfpu_native native; /* first, so that a back end's `arg` is the rig */
    struct vfpu_cpu cpu;
    const struct rig_ops *ops;
    bool borrows; /* it has a native back end, or a simulation of one */
    bool ungated; /* SLOT_UNGATED exists */
    bool closed;  /* the gate */
    uint32_t xcr0;

    /* The rest is for simulated rigs. */
    uint32_t registers[SLOTS];
    unsigned saves, restores, gate_changes, wipes, kicks;
    uint64_t seed;
    unsigned failure_odds; /* one operation in this many fails; 0 for none */
    unsigned failures;
    const void *restored_from; /* for the modified optimisation */
    bool modified[SLOTS];
};

/* The XCR0 values that a simulated native back end allows. */
#define RIG_XCR0_ALLOWED 0x602ffU
/* What a simulated operation fails with. */
#define RIG_ERROR (-1000)

enum rig_kind {
    RIG_HOSTED,            /* save, restore and a gate, as under KVM */
    RIG_NATIVE,            /* and what a native back end in ring 0 adds */
    RIG_NATIVE_WITH_TILES, /* and ungated state */
    RIG_KINDS,
};

/* Kicks are served at once. The rigs in use must all be of one kind. */
void rig_simulate(struct rig *rig, const struct vfpu_policy *policy, enum rig_kind kind);

/* The gate is only the flag `closed`. Skips the test if the method is not to be had. */
void rig_real(struct rig *rig, const struct vfpu_policy *policy, enum vfpu_native_method method,
              uint32_t flags);
int rig_real_gate(void *arg, bool closed);

struct vfpu_policy rig_policy(const char *text);

/* Runs one guest FPU instruction as far as the library is concerned: enters, and traps if it must.
 */
void rig_use(struct rig *rig);

#endif
