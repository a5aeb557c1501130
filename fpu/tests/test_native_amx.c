/* SPDX-License-Identifier: MIT */
/* The native back end on real AMX tiles. The tile instructions themselves are the judge. */
#include <sys/syscall.h>
#include <unistd.h>

#include "fpu/native/native.h"
#include "fpu/tests/rig.h"

#define REQUEST_XCOMP_PERM 0x1023
#define CONTEXTS           3
#define TILES              8
#define TILE_ROWS          16
#define ROW_BYTES          64UL
#define TILE_WORDS         (TILE_ROWS * ROW_BYTES / sizeof(uint64_t))
#define CONFIG_WIDTHS      16 /* offsets in TILECFG */
#define CONFIG_ROWS        48
#define STEPS              2000

#define EACH_TILE(instruction, tiles)                                 \
    __asm__ volatile(".irp n,0,1,2,3,4,5,6,7\n" instruction "\n.endr" \
                     :                                                \
                     : "r"(tiles), "r"(ROW_BYTES)                     \
                     : "memory")

/* All zeros is the initial state. */
struct amx {
    uint8_t config[ROW_BYTES];
    uint64_t tiles[TILES][TILE_WORDS];
};

static const char *const policies[] = {"always", "eager", "lazy", "adaptive"};
static const enum vfpu_native_method methods[] = {VFPU_NATIVE_XSAVE, VFPU_NATIVE_XSAVEOPT,
                                                  VFPU_NATIVE_XSAVEC};

static struct rig rig;
static struct vfpu_layout layout;
static struct vfpu_context contexts[CONTEXTS];
static _Alignas(64) uint8_t areas[CONTEXTS][RIG_AREA_SIZE], initial[RIG_AREA_SIZE];
static _Alignas(64) uint8_t image[RIG_AREA_SIZE];
static struct amx expected[CONTEXTS], seen;
static uint64_t seed = 1;

static void start(unsigned turn, bool permitted)
{
    struct vfpu_policy policy = rig_policy(policies[turn / COUNT_OF(methods)]);

    REQUIRE_OK(vfpu_layout_host(&layout));
    if (!(vfpu_layout_features(&layout) & VFPU_FEATURE_TILEDATA) ||
        (permitted && syscall(SYS_arch_prctl, REQUEST_XCOMP_PERM, TILEDATA)))
        test_skip("this processor has no AMX");
    rig_real(&rig, &policy, methods[turn % COUNT_OF(methods)], 0);
    REQUIRE_OK(vfpu_native_area_init(&rig.native, initial, sizeof(initial)));
    for (unsigned i = 0; i < CONTEXTS; i++)
        rig.ops->create(&rig, &contexts[i], areas[i], 0);
}

static void invent(struct amx *state, bool with_data)
{
    *state = (struct amx){.config = {1}};
    for (unsigned tile = 0; tile < TILES; tile++) {
        unsigned rows = 1 + test_random(&seed) % TILE_ROWS;

        state->config[CONFIG_WIDTHS + 2 * tile] = ROW_BYTES;
        state->config[CONFIG_ROWS + tile] = rows;
        for (size_t i = 0; with_data && i < rows * ROW_BYTES / sizeof(uint64_t); i++)
            state->tiles[tile][i] = test_random(&seed);
    }
}

static void require_seen(const struct amx *state)
{
    for (size_t i = 0; i < sizeof(seen); i++)
        REQUIRE(((uint8_t *)&seen)[i] == ((const uint8_t *)state)[i], "byte %zu differs", i);
}

static void load(const struct amx *state, bool with_data)
{
    __asm__ volatile("ldtilecfg (%0)" : : "r"(state->config) : "memory");
    if (with_data)
        EACH_TILE("tileloadd 1024*\\n(%0,%1,1), %%tmm\\n", state->tiles);
}

static void require_live(const struct amx *state, bool with_data)
{
    seen = (struct amx){0};
    __asm__ volatile("sttilecfg (%0)" : : "r"(seen.config) : "memory");
    if (seen.config[0] && with_data)
        EACH_TILE("tilestored %%tmm\\n, 1024*\\n(%0,%1,1)", seen.tiles);
    require_seen(state);
}

static void require_exported(unsigned i)
{
    REQUIRE_OK(vfpu_context_read(&rig.cpu, &contexts[i]));
    REQUIRE_OK(vfpu_native_export(&rig.native, areas[i], &layout, image, sizeof(image), NULL));
    REQUIRE_OK(vfpu_image_get(&layout, image, sizeof(image), VFPU_REG_TILECFG, 0, seen.config,
                              sizeof(seen.config)));
    for (unsigned tile = 0; tile < TILES; tile++)
        REQUIRE_OK(vfpu_image_get(&layout, image, sizeof(image), VFPU_REG_TMM, tile,
                                  seen.tiles[tile], sizeof(seen.tiles[tile])));
    require_seen(&expected[i]);
}

static void import_new_tiles(unsigned i)
{
    struct amx *state = &expected[i];

    require_exported(i);
    invent(state, true);
    REQUIRE_OK(vfpu_image_set(&layout, image, sizeof(image), VFPU_REG_TILECFG, 0, state->config,
                              sizeof(state->config)));
    for (unsigned tile = 0; tile < TILES; tile++)
        REQUIRE_OK(vfpu_image_set(&layout, image, sizeof(image), VFPU_REG_TMM, tile,
                                  state->tiles[tile], sizeof(state->tiles[tile])));
    REQUIRE_OK(vfpu_native_import(&rig.native, areas[i], &layout, image, sizeof(image), NULL));
    REQUIRE_OK(vfpu_context_write(&rig.cpu, &contexts[i]));
}

static void replace_by_clone(unsigned child, unsigned parent)
{
    REQUIRE_OK(vfpu_context_end(&rig.cpu, &contexts[child]));
    vfpu_context_init(&contexts[child], areas[child], 0);
    REQUIRE_OK(vfpu_context_clone(&rig.cpu, &contexts[child], &contexts[parent],
                                  vfpu_native_area_size(&rig.native)));
    expected[child] = expected[parent];
}

static void step(unsigned current, unsigned any)
{
    struct vfpu_borrow borrow;

    switch (test_random(&seed) % 9) {
    case 0:
    case 1:
        invent(&expected[current], true);
        load(&expected[current], true);
        break;
    case 2:
        __asm__ volatile("tilerelease");
        expected[current] = (struct amx){0};
        break;
    case 3:
        import_new_tiles(any);
        break;
    case 4:
        replace_by_clone(any, (any + 1) % CONTEXTS);
        break;
    case 5:
        REQUIRE_OK(vfpu_context_reset(&rig.cpu, &contexts[any], initial,
                                      vfpu_native_area_size(&rig.native), 0));
        expected[any] = (struct amx){0};
        break;
    case 6:
        REQUIRE_OK(vfpu_borrow_begin(&rig.cpu, &borrow, NULL));
        REQUIRE_OK(vfpu_borrow_end(&rig.cpu, &borrow));
        break;
    case 7:
        REQUIRE_OK(vfpu_cpu_flush(&rig.cpu));
        break;
    default:
        rig_use(&rig);
        REQUIRE_OK(vfpu_cpu_exit(&rig.cpu));
    }
}

START_TEST(each_context_keeps_its_own_tiles_through_every_call)
{
    start(_i, true);
    /* Linux leaves XFD set until a thread first uses the tiles. Here the library does that. */
    import_new_tiles(0);
    for (int round = 0; round < STEPS; round++) {
        unsigned current = round ? test_random(&seed) % CONTEXTS : 0;

        REQUIRE_OK(vfpu_cpu_switch(&rig.cpu, &contexts[current]));
        require_live(&expected[current], true);
        step(current, test_random(&seed) % CONTEXTS);
    }
}
END_TEST

/* XFD stays set, and a restore of tile data would be fatal. TILECFG needs no permission. */
START_TEST(the_configuration_moves_in_a_process_that_may_not_use_tiles)
{
    start(_i, false);
    for (unsigned round = 0; round < 4 * CONTEXTS; round++) {
        struct amx *state = &expected[round % CONTEXTS];

        REQUIRE_OK(vfpu_cpu_switch(&rig.cpu, &contexts[round % CONTEXTS]));
        require_live(state, false);
        if (round % CONTEXTS) {
            invent(state, false);
            load(state, false);
        }
        require_exported((round + 1) % CONTEXTS);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_context_keeps_its_own_tiles_through_every_call, 0,
                        COUNT_OF(policies) * COUNT_OF(methods));
    tcase_add_loop_test(tests, the_configuration_moves_in_a_process_that_may_not_use_tiles, 0,
                        COUNT_OF(methods));
}
