/* SPDX-License-Identifier: MIT */
/* This processor's registers as a rig. A value is spread over every lane of its slot. */
#include "fpu/tests/rig.h"

#define LANES_MAX    16
#define ROUNDING     3U
#define FCW_ROUNDING 10
#define SSE_ROUNDING 13
#define FSW_TOP      11
#define PKRU_KEY_0   2 /* its two bits guard the test's own memory */
#define XAM_CLASS    0x4500
#define XAM_EMPTY    0x4100

static uint64_t features;
static unsigned lanes;
static struct vfpu_layout layout;
static _Alignas(64) uint8_t image[RIG_AREA_SIZE];

/* Clang's AddressSanitizer turns the library's assignments into calls that use the registers. */
static void shelter(bool begin)
{
#if defined(__clang__) && defined(SANITIZED)
    static _Alignas(64) uint8_t registers[RIG_AREA_SIZE];

    if (lanes == 4 && begin)
        __asm__ volatile("fxsave64 %0" : "=m"(registers));
    else if (lanes == 4)
        __asm__ volatile("fxrstor64 %0" : : "m"(registers));
    else if (begin)
        __asm__ volatile("xsave64 %0" : "+m"(registers) : "a"(0xe7), "d"(0));
    else
        __asm__ volatile("xrstor64 %0" : : "m"(registers), "a"(0xe7), "d"(0));
#else
    (void)begin;
#endif
}

/* Odd values fill only the low 128 bits, so that the upper halves are sometimes all unused. */
static uint32_t lane_of(uint32_t value, unsigned lane)
{
    return value & 1 && lane >= 4 ? 0 : value * (2 * lane + 1);
}

static void spread(uint32_t value, uint32_t *vector)
{
    for (unsigned lane = 0; lane < LANES_MAX; lane++)
        vector[lane] = lane_of(value, lane);
}

static uint32_t gather(const uint32_t *vector)
{
    for (unsigned lane = 0; lane < lanes; lane++)
        if (vector[lane] != lane_of(vector[0], lane))
            return RIG_GARBAGE;
    return vector[0];
}

#define MOVE_VECTOR(n, vector, load)                                                  \
    do {                                                                              \
        if (lanes == 16 && (load))                                                    \
            __asm__ volatile("vmovups (%0), %%zmm" #n : : "r"(vector) : "memory");    \
        else if (lanes == 16)                                                         \
            __asm__ volatile("vmovups %%zmm" #n ", (%0)" : : "r"(vector) : "memory"); \
        else if (lanes == 8 && (load))                                                \
            __asm__ volatile("vmovups (%0), %%ymm" #n : : "r"(vector) : "memory");    \
        else if (lanes == 8)                                                          \
            __asm__ volatile("vmovups %%ymm" #n ", (%0)" : : "r"(vector) : "memory"); \
        else if (load)                                                                \
            __asm__ volatile("movups (%0), %%xmm" #n : : "r"(vector) : "memory");     \
        else                                                                          \
            __asm__ volatile("movups %%xmm" #n ", (%0)" : : "r"(vector) : "memory");  \
        if (lanes > 4 && (load) && (vector)[0] & 1) /* a VEX move clears the rest */  \
            __asm__ volatile("vmovups (%0), %%xmm" #n : : "r"(vector) : "memory");    \
    } while (0)

static void move_vector(enum slot slot, uint32_t *vector, bool load)
{
    if (slot == SLOT_VECTOR_0)
        MOVE_VECTOR(0, vector, load);
    else if (slot == SLOT_VECTOR_1)
        MOVE_VECTOR(1, vector, load);
    else if (slot == SLOT_VECTOR_8)
        MOVE_VECTOR(8, vector, load);
    else
        MOVE_VECTOR(15, vector, load);
}

static uint16_t fcw_of(uint32_t value)
{
    return VFPU_FCW_INITIAL | (value & ROUNDING) << FCW_ROUNDING;
}

static uint32_t mxcsr_of(uint32_t value)
{
    return VFPU_MXCSR_INITIAL | (value >> 2 & ROUNDING) << SSE_ROUNDING;
}

/* The value is on top of the x87 stack, which is empty for 0. */
static uint32_t get_controls(void)
{
    uint32_t value = 0, mxcsr, mask, vector[LANES_MAX];
    uint16_t fcw, fsw;

    __asm__ volatile("fnstcw %0; stmxcsr %1; fxam; fnstsw %2" : "=m"(fcw), "=m"(mxcsr), "=m"(fsw));
    if ((fsw & XAM_CLASS) != XAM_EMPTY)
        __asm__ volatile("fistl %0" : "=m"(value));
    if (fcw != fcw_of(value) || mxcsr != mxcsr_of(value))
        return RIG_GARBAGE;
    if (lanes == 16 && value) {
        __asm__ volatile("kmovw %%k7, %0; vmovups %%zmm31, %1" : "=r"(mask), "=m"(vector));
        if (mask != (uint16_t)value || gather(vector) != value)
            return RIG_GARBAGE;
    }
    return value;
}

static void set_controls(uint32_t value)
{
    uint32_t mxcsr = mxcsr_of(value), vector[LANES_MAX];
    uint16_t fcw = fcw_of(value);

    __asm__ volatile("fninit; fldcw %0; ldmxcsr %1" : : "m"(fcw), "m"(mxcsr));
    if (value)
        __asm__ volatile("fildl %0" : : "m"(value));
    spread(value, vector);
    if (lanes == 16)
        __asm__ volatile("kmovw %0, %%k7; vmovups %1, %%zmm31" : : "r"(value), "m"(vector));
}

static uint32_t pkru_of(uint32_t value)
{
    return value << PKRU_KEY_0 ^ VFPU_NATIVE_PKRU_INITIAL;
}

static uint32_t value_in(uint32_t pkru)
{
    return (pkru ^ VFPU_NATIVE_PKRU_INITIAL) >> PKRU_KEY_0;
}

static uint32_t get(struct rig *rig, enum slot slot)
{
    uint32_t vector[LANES_MAX] = {0}, pkru;

    (void)rig;
    if (slot == SLOT_CONTROLS)
        return get_controls();
    if (slot == SLOT_UNGATED) {
        __asm__ volatile("rdpkru" : "=a"(pkru) : "c"(0) : "edx");
        return value_in(pkru);
    }
    move_vector(slot, vector, false);
    return gather(vector);
}

static void set(struct rig *rig, enum slot slot, uint32_t value)
{
    uint32_t vector[LANES_MAX];

    (void)rig;
    spread(value, vector);
    if (slot == SLOT_CONTROLS)
        set_controls(value);
    else if (slot == SLOT_UNGATED)
        __asm__ volatile("wrpkru" : : "a"(pkru_of(value)), "c"(0), "d"(0) : "memory");
    else
        move_vector(slot, vector, true);
}

static void create(struct rig *rig, struct vfpu_context *context, void *area, uint32_t domain)
{
    shelter(true);
    REQUIRE_OK(vfpu_native_area_init(&rig->native, area, RIG_AREA_SIZE));
    vfpu_context_init(context, area, domain);
    shelter(false);
}

static enum vfpu_register widest(void)
{
    return lanes == 16 ? VFPU_REG_ZMM : lanes == 8 ? VFPU_REG_YMM : VFPU_REG_XMM;
}

#define IMAGE_GET(reg, index, value, width) \
    REQUIRE_OK(vfpu_image_get(&layout, image, sizeof(image), reg, index, value, width))
#define IMAGE_SET(reg, index, value, width) \
    REQUIRE_OK(vfpu_image_set(&layout, image, sizeof(image), reg, index, value, width))

struct __attribute__((packed)) extended {
    uint64_t significand;
    uint16_t exponent;
};

#define EXPONENT_OF_2_TO_63 (16383 + 63)

static uint32_t image_controls(void)
{
    struct extended top;
    uint32_t mxcsr, value = 0;
    uint16_t fcw;
    uint8_t tags;

    IMAGE_GET(VFPU_REG_FCW, 0, &fcw, sizeof(fcw));
    IMAGE_GET(VFPU_REG_MXCSR, 0, &mxcsr, sizeof(mxcsr));
    IMAGE_GET(VFPU_REG_FTW, 0, &tags, sizeof(tags));
    IMAGE_GET(VFPU_REG_ST, 0, &top, sizeof(top));
    if (tags)
        value = top.significand >> ((EXPONENT_OF_2_TO_63 - top.exponent) & 63);
    return fcw == fcw_of(value) && mxcsr == mxcsr_of(value) ? value : RIG_GARBAGE;
}

static void set_image_controls(uint32_t value)
{
    int shift = value ? __builtin_clzll(value) : 0;
    struct extended top = {(uint64_t)value << shift, EXPONENT_OF_2_TO_63 - shift};
    uint32_t mxcsr = mxcsr_of(value), vector[LANES_MAX];
    uint16_t fcw = fcw_of(value), fsw = value ? 7 << FSW_TOP : 0;
    uint8_t tags = value ? 0x80 : 0;
    uint64_t mask = (uint16_t)value;

    IMAGE_SET(VFPU_REG_FCW, 0, &fcw, sizeof(fcw));
    IMAGE_SET(VFPU_REG_FSW, 0, &fsw, sizeof(fsw));
    IMAGE_SET(VFPU_REG_MXCSR, 0, &mxcsr, sizeof(mxcsr));
    IMAGE_SET(VFPU_REG_FTW, 0, &tags, sizeof(tags));
    IMAGE_SET(VFPU_REG_ST, 0, &top, sizeof(top));
    if (lanes == 16) {
        spread(value, vector);
        IMAGE_SET(VFPU_REG_K, 7, &mask, sizeof(mask));
        IMAGE_SET(VFPU_REG_ZMM, 31, vector, sizeof(vector));
    }
}

static uint32_t area_get(struct rig *rig, const void *area, enum slot slot)
{
    uint32_t vector[LANES_MAX] = {0}, value;

    shelter(true);
    REQUIRE_OK(vfpu_native_export(&rig->native, area, &layout, image, sizeof(image), NULL));
    if (slot == SLOT_CONTROLS) {
        value = image_controls();
    } else if (slot == SLOT_UNGATED) {
        IMAGE_GET(VFPU_REG_PKRU, 0, &value, sizeof(value));
        value = value_in(value);
    } else {
        IMAGE_GET(widest(), slot_registers[slot], vector, lanes * sizeof(vector[0]));
        value = gather(vector);
    }
    shelter(false);
    return value;
}

static void area_set(struct rig *rig, void *area, enum slot slot, uint32_t value)
{
    uint32_t vector[LANES_MAX], pkru = pkru_of(value);

    shelter(true);
    spread(value, vector);
    REQUIRE_OK(vfpu_native_export(&rig->native, area, &layout, image, sizeof(image), NULL));
    if (slot == SLOT_CONTROLS)
        set_image_controls(value);
    else if (slot == SLOT_UNGATED)
        IMAGE_SET(VFPU_REG_PKRU, 0, &pkru, sizeof(pkru));
    else
        IMAGE_SET(widest(), slot_registers[slot], vector, lanes * sizeof(vector[0]));
    REQUIRE_OK(vfpu_native_import(&rig->native, area, &layout, image, sizeof(image), NULL));
    shelter(false);
}

int rig_real_gate(void *arg, bool closed)
{
    ((struct rig *)arg)->closed = closed;
    return 0;
}

void rig_real(struct rig *rig, const struct vfpu_policy *policy, enum vfpu_native_method method,
              uint32_t flags)
{
    static const struct rig_ops ops = {get, set, create, area_get, area_set};
    struct vfpu_native_config config;
    struct vfpu_backend backend;

#ifdef THREAD_SANITIZED
    test_skip("ThreadSanitizer's own code uses the vector registers");
#endif
    vfpu_native_probe(&config);
    config.method = method;
    config.flags |= flags;
    if (method == VFPU_NATIVE_FXSAVE)
        config.features &= VFPU_FEATURES_LEGACY | VFPU_FEATURE_PKRU;
    features = config.features;
    lanes = features & VFPU_FEATURES_AVX512 ? 16 : features & VFPU_FEATURE_AVX ? 8 : 4;
    *rig = (struct rig){.ops = &ops, .borrows = true, .ungated = features & VFPU_FEATURE_PKRU};

    int error = vfpu_native_init(&rig->native, &config, &backend);

    if (error == VFPU_EUNSUPPORTED)
        test_skip("this processor lacks save method %d", method);
    REQUIRE_OK(error);
    REQUIRE_OK(vfpu_layout_host(&layout));
    backend.gate = rig_real_gate;
    REQUIRE_OK(vfpu_cpu_init(&rig->cpu, policy, &backend, rig));
    for (enum slot slot = 0; slot < GATED_SLOTS; slot++)
        set(rig, slot, RIG_VALUE_LIMIT - 2); /* the host's own, which no context may see */
}
