/* SPDX-License-Identifier: MIT */
/* The instructions that move whole register files, and the CR0.TS gate. */
#include "../core/freestanding.h"

#include <vfpu/borrow.h>

#include "native.h"

#define MSR_XFD 0x1c4

/* The 64-bit forms, because the others cut the x87 pointers to 32 bits. */
#define MOVE_STATE(instruction, area, mask)                                            \
    __asm__ volatile(instruction "64 (%0)"                                             \
                     :                                                                 \
                     : "r"(area), "a"((uint32_t)(mask)), "d"((uint32_t)((mask) >> 32)) \
                     : "memory")

/* Full size, because XRSTOR may touch even the components that it does not load. */
static const _Alignas(64) uint32_t initial_state[VFPU_BORROW_AREA_SIZE / sizeof(uint32_t)] = {
    [AT_FCW / sizeof(uint32_t)] = VFPU_FCW_INITIAL,
    [AT_MXCSR / sizeof(uint32_t)] = VFPU_MXCSR_INITIAL,
};

/*
 * Without XSaveErPtr, AMD processors load FIP, FDP and FOP only if an exception is pending. A load
 * of our own overwrites them. It must neither raise the last owner's exception nor overflow.
 */
static inline void scrub(const struct native *native)
{
    if (UNLIKELY(native->scrub))
        __asm__ volatile("fnclex; emms; fildl %0" : : "m"(initial_state[0]));
}

#define DEFINE_SAVE(instruction)                                       \
    static int instruction(void *arg, void *area)                      \
    {                                                                  \
        MOVE_STATE(#instruction, area, ((struct native *)arg)->gated); \
        return 0;                                                      \
    }

#define DEFINE_RESTORE(instruction)                                    \
    static int instruction(void *arg, const void *area)                \
    {                                                                  \
        scrub(arg);                                                    \
        MOVE_STATE(#instruction, area, ((struct native *)arg)->gated); \
        return 0;                                                      \
    }

DEFINE_SAVE(fxsave)
DEFINE_SAVE(xsave)
DEFINE_SAVE(xsaveopt)
DEFINE_SAVE(xsavec)
DEFINE_SAVE(xsaves)
DEFINE_RESTORE(fxrstor)
DEFINE_RESTORE(xrstor)
DEFINE_RESTORE(xrstors)

/* XSAVEOPT and XSAVES trust an address that was last restored from, and no save clears a header. */
static void spill(void *arg, void *area)
{
    const struct native *native = arg;

    for (size_t at = AT_XSTATE_BV; at < AT_EXTENDED; at += sizeof(loose64))
        store64((char *)area + at, 0);
    if (native->method == VFPU_NATIVE_FXSAVE)
        fxsave(arg, area);
    else if (is_compacted(native))
        xsavec(arg, area);
    else
        xsave(arg, area);
}

static void reload(void *arg, const void *area)
{
    if (((struct native *)arg)->method == VFPU_NATIVE_FXSAVE)
        fxrstor(arg, area);
    else
        xrstor(arg, area);
}

static void wipe(void *arg)
{
    reload(arg, initial_state);
}

static void reset_controls(void *arg)
{
    const struct native *native = arg;
    const uint32_t *mxcsr = &initial_state[AT_MXCSR / sizeof(uint32_t)];
    uint64_t in_use = native->has_xinuse ? xgetbv(XCR_IN_USE) : VFPU_FEATURE_X87;

    if (in_use & VFPU_FEATURE_X87)
        __asm__ volatile("fninit");
    /* An SSE instruction while upper halves are in use takes hundreds of cycles on Intel. */
    if (in_use & VFPU_FEATURE_AVX)
        __asm__ volatile("vldmxcsr %0" : : "m"(*mxcsr));
    else
        __asm__ volatile("ldmxcsr %0" : : "m"(*mxcsr));
}

static uint64_t read_xfd(void)
{
    uint32_t low, high;

    __asm__ volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(MSR_XFD));
    return (uint64_t)high << 32 | low;
}

static void write_xfd(uint64_t value)
{
    __asm__ volatile("wrmsr"
                     :
                     : "a"((uint32_t)value), "d"((uint32_t)(value >> 32)), "c"(MSR_XFD)
                     : "memory");
}

/* Most contexts never touch the tiles, and then this costs one XGETBV. */
static int move_by_xsave(struct core_cpu *cpu, void *out, const void *in)
{
    const struct native *native = cpu->arg;
    char *to = out ? (char *)out + native->gated_size : NULL;
    const char *from = in ? (const char *)in + native->gated_size : NULL;
    /* A context's XCR0 would hide what it left out from XGETBV. */
    bool live = !native->has_xinuse || cpu->xcr0 || xgetbv(XCR_IN_USE) & native->ungated;
    bool load = from && (live || *(const loose64 *)(from + AT_XSTATE_BV));
    int error = live || load ? host_claim(cpu) : 0;

    if (error)
        return error;

    /* While XFD disables a component, XSAVE takes it for initial and XRSTOR raises #NM. */
    uint64_t xfd = (live || load) && native->xfd.read ? native->xfd.read() : 0;

    if (xfd & native->ungated)
        native->xfd.write(xfd & ~native->ungated);
    if (to && live)
        MOVE_STATE("xsave", to, native->ungated);
    else if (to)
        *(loose64 *)(to + AT_XSTATE_BV) = 0;
    if (load)
        MOVE_STATE("xrstor", from, native->ungated);
    if (xfd & native->ungated)
        native->xfd.write(xfd);
    return 0;
}

static int ts_gate(void *arg, bool closed)
{
    uint64_t cr0;

    (void)arg;
    if (closed) {
        __asm__ volatile("mov %%cr0, %0" : "=r"(cr0));
        __asm__ volatile("mov %0, %%cr0" : : "r"(cr0 | CR0_TS | CR0_MP) : "memory");
    } else {
        __asm__ volatile("clts" : : : "memory");
    }
    return 0;
}

static void xsetbv(void *arg, uint32_t xcr0)
{
    uint64_t value = xcr0 ? xcr0 : ((struct native *)arg)->xcr0;

    __asm__ volatile("xsetbv"
                     :
                     : "a"((uint32_t)value), "d"((uint32_t)(value >> 32)), "c"(XCR_ENABLED)
                     : "memory");
}

void vfpu__native_bind(struct native *native, bool ring0, struct vfpu_backend *backend)
{
    struct vfpu__host *host = &native->host;

    *backend = (struct vfpu_backend){.restore = xrstor, .host = host};
    switch (native->method) {
    case VFPU_NATIVE_FXSAVE:
        backend->save = fxsave;
        backend->restore = fxrstor;
        break;
    case VFPU_NATIVE_XSAVE:
        backend->save = xsave;
        break;
    case VFPU_NATIVE_XSAVEOPT:
        backend->save = xsaveopt;
        break;
    case VFPU_NATIVE_XSAVEC:
        backend->save = xsavec;
        break;
    case VFPU_NATIVE_XSAVES:
        backend->save = xsaves;
        backend->restore = xrstors;
        break;
    }
    host->check = vfpu__native_check;
    host->ungated = native->ungated ? move_by_xsave : NULL;
    host->spill = spill;
    host->reload = reload;
    host->reset_controls = reset_controls;
    host->wipe = wipe;
    host->stash = vfpu__native_stash;
    host->unstash = vfpu__native_unstash;
    if (ring0) {
        if (native->has_xfd)
            native->xfd = (struct xfd_ops){read_xfd, write_xfd};
        host->set_xcr0 = native->xcr0 ? xsetbv : NULL;
        backend->gate = ts_gate;
        ts_gate(native, false);
    }
}
