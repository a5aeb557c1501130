/* SPDX-License-Identifier: MIT */
/* A simulated register file, which can fail and which checks how it is called. */
#include "fpu/core/host.h"
#include "fpu/tests/rig.h"

static bool fails(struct rig *rig)
{
    bool failure = rig->failure_odds && test_random(&rig->seed) % rig->failure_odds == 0;

    rig->failures += failure;
    return failure;
}

/* Stands for an interrupt in the middle of an operation. */
static void interrupt(struct rig *rig)
{
    struct vfpu_borrow borrow;
    int refusal = rig->borrows ? VFPU_EBUSY : VFPU_EUNSUPPORTED;

    REQUIRE_RESULT(vfpu_borrow_begin(&rig->cpu, &borrow, NULL), refusal);
    REQUIRE_RESULT(vfpu_borrow_light(&rig->cpu, &borrow, 1), refusal);
    REQUIRE_RESULT(vfpu_cpu_switch(&rig->cpu, NULL), VFPU_EBUSY);
    REQUIRE_RESULT(vfpu_cpu_poll(&rig->cpu), VFPU_EBUSY);
}

static void touch(struct rig *rig)
{
    REQUIRE(!rig->borrows || !rig->closed, "the host ran into the closed gate");
    REQUIRE(!rig->xcr0, "the host used the registers under a guest's XCR0");
    interrupt(rig);
}

static uint32_t get(struct rig *rig, enum slot slot)
{
    return rig->registers[slot];
}

static void set(struct rig *rig, enum slot slot, uint32_t value)
{
    rig->registers[slot] = value;
    rig->modified[slot] = true;
}

static void spill(void *arg, void *area)
{
    struct rig *rig = arg;

    touch(rig);
    for (enum slot slot = 0; slot < GATED_SLOTS; slot++)
        ((uint32_t *)area)[slot] = rig->registers[slot];
}

static void reload(void *arg, const void *area)
{
    struct rig *rig = arg;

    touch(rig);
    rig->restored_from = area;
    for (enum slot slot = 0; slot < GATED_SLOTS; slot++) {
        rig->registers[slot] = ((const uint32_t *)area)[slot];
        rig->modified[slot] = false;
    }
}

/* A failure spoils what it was writing. A native save skips all that XSAVEOPT may. */
static int save(void *arg, void *area)
{
    struct rig *rig = arg;
    bool failure = fails(rig);

    touch(rig);
    for (enum slot slot = 0; slot < GATED_SLOTS; slot++)
        if (!rig->borrows || area != rig->restored_from || rig->modified[slot])
            ((uint32_t *)area)[slot] = failure ? RIG_GARBAGE : rig->registers[slot];
    rig->saves += !failure;
    return failure ? RIG_ERROR : 0;
}

static int restore(void *arg, const void *area)
{
    struct rig *rig = arg;

    if (fails(rig)) {
        set(rig, SLOT_VECTOR_0, *(const uint32_t *)area);
        set(rig, SLOT_VECTOR_1, RIG_GARBAGE);
        return RIG_ERROR;
    }
    reload(rig, area);
    rig->restores++;
    return 0;
}

static int gate(void *arg, bool closed)
{
    struct rig *rig = arg;

    interrupt(rig);
    REQUIRE(closed != rig->closed, "the gate was set to what it was");
    if (fails(rig))
        return RIG_ERROR;
    rig->closed = closed;
    rig->gate_changes++;
    return 0;
}

static void kick(void *arg)
{
    struct rig *rig = arg;
    int error = vfpu_cpu_poll(&rig->cpu);

    REQUIRE(!error || error == RIG_ERROR, "a poll failed with %d", error);
    rig->kicks++;
}

static void relax(void *arg)
{
    (void)arg;
    ck_abort_msg("still waiting after the kick was served");
}

static int ungated(struct core_cpu *cpu, void *out, const void *in)
{
    struct rig *rig = cpu->arg;
    /* As with tiles, only state that is in use takes an instruction that the gate stops. */
    bool in_use = rig->registers[SLOT_UNGATED] || (in && ((const uint32_t *)in)[SLOT_UNGATED]);
    int error = in_use ? host_claim(cpu) : 0;

    if (!error && out)
        ((uint32_t *)out)[SLOT_UNGATED] = rig->registers[SLOT_UNGATED];
    if (!error && in)
        rig->registers[SLOT_UNGATED] = ((const uint32_t *)in)[SLOT_UNGATED];
    return error;
}

static int check(const void *arg, const void *area, size_t size)
{
    (void)arg, (void)area, (void)size;
    return 0;
}

static void reset_controls(void *arg)
{
    touch(arg);
    set(arg, SLOT_CONTROLS, 0);
}

static void wipe(void *arg)
{
    static const uint32_t initial[SLOTS];

    reload(arg, initial);
    ((struct rig *)arg)->wipes++;
}

static void stash(void *arg, unsigned registers, struct stash *to)
{
    unsigned used = 0;

    touch(arg);
    for (enum slot slot = 0; slot < VECTOR_SLOTS; slot++)
        if (registers >> slot_registers[slot] & 1)
            *(uint32_t *)to->vectors[used++] = get(arg, slot);
}

static void unstash(void *arg, unsigned registers, const struct stash *from, bool undo)
{
    unsigned used = 0;

    (void)undo;
    touch(arg);
    for (enum slot slot = 0; slot < VECTOR_SLOTS; slot++)
        if (registers >> slot_registers[slot] & 1)
            set(arg, slot, *(const uint32_t *)from->vectors[used++]);
}

static void xsetbv(void *arg, uint32_t xcr0)
{
    ((struct rig *)arg)->xcr0 = xcr0;
}

static uint32_t area_get(struct rig *rig, const void *area, enum slot slot)
{
    (void)rig;
    return ((const uint32_t *)area)[slot];
}

static void area_set(struct rig *rig, void *area, enum slot slot, uint32_t value)
{
    (void)rig;
    ((uint32_t *)area)[slot] = value;
}

static void create(struct rig *rig, struct vfpu_context *context, void *area, uint32_t domain)
{
    for (enum slot slot = 0; slot < SLOTS; slot++)
        area_set(rig, area, slot, 0);
    vfpu_context_init(context, area, domain);
}

void rig_simulate(struct rig *rig, const struct vfpu_policy *policy, enum rig_kind kind)
{
    static const struct rig_ops ops = {get, set, create, area_get, area_set};
    static struct vfpu__host host = {
        .check = check,
        .spill = spill,
        .reload = reload,
        .reset_controls = reset_controls,
        .wipe = wipe,
        .stash = stash,
        .unstash = unstash,
        .set_xcr0 = xsetbv,
        .xcr0_allowed = RIG_XCR0_ALLOWED,
    };
    const struct vfpu_backend backend = {
        .save = save,
        .restore = restore,
        .gate = gate,
        .kick = kick,
        .relax = relax,
        .host = kind == RIG_HOSTED ? NULL : &host,
    };

    host.ungated = kind == RIG_NATIVE_WITH_TILES ? ungated : NULL;
    *rig = (struct rig){.ops = &ops, .borrows = kind != RIG_HOSTED, .ungated = host.ungated};
    REQUIRE_OK(vfpu_cpu_init(&rig->cpu, policy, &backend, rig));
}

struct vfpu_policy rig_policy(const char *text)
{
    struct vfpu_policy policy;

    REQUIRE_OK(vfpu_policy_parse(&policy, text, NULL));
    return policy;
}

void rig_use(struct rig *rig)
{
    REQUIRE_OK(vfpu_cpu_enter(&rig->cpu));
    if (rig->closed)
        REQUIRE_OK(vfpu_cpu_trap(&rig->cpu));
    REQUIRE(!rig->closed, "the gate is still closed after its trap");
}
