/* Spaces against arrays of pages, and what they cost and give back. */
#include <string.h>

#include "vmm/mm/copy.h"
#include "vmm/tests/spaces.h"

/* The model's pages are this far apart, so that a few of them span several blocks. */
#define STRIDE (96 * PAGE)
#define BASE   (GIB - 20 * STRIDE)
#define SLOTS  48
#define FAMILY 3
#define STEPS  1500

struct model {
    struct space *space;
    struct slot {
        bool mapped;
        int rights;
        uint64_t own, *shared; /* the value at its start */
    } slots[SLOTS];
};

static uint64_t shared_values[STEPS * SLOTS];
static size_t shared_count;

static guest_addr address_of(uint64_t slot)
{
    return BASE + slot * STRIDE;
}

static uint64_t *value_of(struct slot *slot)
{
    return slot->shared ? slot->shared : &slot->own;
}

static void map(struct model *model, uint64_t first, uint64_t last, uint64_t choice)
{
    static const unsigned flags[] = {0, REGION_ON_DEMAND, REGION_HUGE, REGION_SHARED,
                                     REGION_NO_RESERVE | REGION_ON_DEMAND};
    struct region region = {address_of(first), address_of(last), choice % 4 ? RW : PROT_NONE,
                            .flags = flags[choice / 4 % COUNT_OF(flags)]};

    if (region.flags & REGION_SHARED)
        region.source = source_create(&memory, &budget, region.end - region.start);
    ck_assert_int_eq(space_map(model->space, &region), 0);
    source_release(region.source, 1);
    while (first < last)
        model->slots[first++] = (struct slot){
            true, region.rights, 0, region.source ? &shared_values[shared_count++] : NULL};
}

static void move(struct model *model, uint64_t first, uint64_t last, uint64_t to)
{
    uint64_t count = last - first;
    struct region mapping;

    if (to + count > SLOTS || (to < last && first < to + count) ||
        !space_mapping(model->space, address_of(first), address_of(last), &mapping))
        return;
    ck_assert_int_eq(space_move(model->space, &mapping, address_of(to), count * STRIDE), 0);
    memcpy(&model->slots[to], &model->slots[first], count * sizeof(struct slot));
    memset(&model->slots[first], 0, count * sizeof(struct slot));
}

static void change(struct model *family, uint64_t *seed)
{
    struct model *model = &family[test_random(seed) % FAMILY],
                 *other = &family[test_random(seed) % FAMILY];
    uint64_t first = test_random(seed) % SLOTS, choice = test_random(seed);
    uint64_t last = min_u64(first + 1 + test_random(seed) % 12, SLOTS),
             kind = test_random(seed) % 12;
    guest_addr start = address_of(first), end = address_of(last);
    bool covered = regions_cover(&model->space->regions, start, end);
    int rights = (int)(choice % 3) * 2 - (choice % 3 != 0);

    if (kind < 2) {
        map(model, first, last, choice);
    } else if (kind == 2) {
        ck_assert_int_eq(space_unmap(model->space, start, end), 0);
        memset(&model->slots[first], 0, (last - first) * sizeof(struct slot));
    } else if (kind == 3 && covered) {
        ck_assert_int_eq(space_protect(model->space, start, end, rights), 0);
        while (first < last)
            model->slots[first++].rights = rights;
    } else if (kind == 4 && covered) {
        ck_assert_int_eq(space_discard(model->space, start, end), 0);
        while (first < last)
            model->slots[first++].own = 0;
    } else if (kind == 5 && other != model) {
        space_release(other->space);
        *other = *model;
        ck_assert_ptr_nonnull(other->space = space_fork(model->space));
    } else if (kind < 8) {
        move(model, first, first + 1 + (last - first) / 4, choice % SLOTS);
    } else if (guest_write(model->space, start, &choice, sizeof(choice)) == 0) {
        ck_assert(model->slots[first].rights & PROT_WRITE);
        *value_of(&model->slots[first]) = choice;
    }
}

static bool agrees(struct model *model, uint64_t index)
{
    struct slot *slot = &model->slots[index];
    uint64_t value = 0;
    int error = guest_read(model->space, &value, address_of(index), sizeof(value));

    return (regions_at(&model->space->regions, address_of(index)) != NULL) == slot->mapped &&
           (slot->rights ? !error && value == *value_of(slot) : error == -EFAULT);
}

static void assert_nothing_is_lent(void)
{
    ck_assert(!budget.writable && !budget.backed && !budget.blocks && !memory.broken);
    ck_assert(TAILQ_EMPTY(&memory.sources) && LIST_EMPTY(&memory.spaces));
    ck_assert_uint_eq(vm.free_count, vm.block_count);
}

START_TEST(a_family_agrees_with_its_model)
{
    static struct model family[FAMILY];
    uint64_t seed = _i;

    family[0].space = first_space(GIB);
    for (size_t i = 1; i < FAMILY; i++)
        family[i].space = space_fork(family[0].space);
    for (int step = 0; step < STEPS; step++) {
        change(family, &seed);
        /* Not all of them: reading a page backs it. */
        for (int look = 0; look < 6; look++)
            if (!agrees(&family[test_random(&seed) % FAMILY], test_random(&seed) % SLOTS))
                ck_abort_msg("step %d: a page is wrong", step);
    }
    for (size_t i = 0; i < FAMILY; i++)
        space_release(family[i].space);
    assert_nothing_is_lent();
}
END_TEST

START_TEST(only_touched_pages_are_copied)
{
    struct space *space = first_space(4 * GIB), *child = NULL;
    struct region region = {GIB, GIB + 800 * MIB, RW, .flags = _i & 1 ? REGION_HUGE : 0};
    guest_addr at = GIB;
    char byte = 0;

    ck_assert_int_eq(space_map(space, &region), 0);
    for (uint64_t i = 0; i < 5; i++)
        ck_assert_int_eq(guest_write(space, GIB + i * 77 * MIB + 9, "x", 1), 0);
    if (_i & 2) {
        ck_assert(space_mapping(space, region.start, region.end, &region));
        ck_assert_int_eq(space_move(space, &region, at = 8 * GIB, 900 * MIB), 0);
    } else {
        ck_assert_ptr_nonnull(child = space_fork(space));
    }
    ck_assert_uint_eq(bytes_copied(), 5 + 5 * PAGE);
    ck_assert(guest_read(child ? child : space, &byte, at + 4 * 77 * MIB + 9, 1) == 0 &&
              byte == 'x');
    space_release(child);
    space_release(space);
    assert_nothing_is_lent();
}
END_TEST

START_TEST(a_refusal_changes_nothing)
{
    struct space *space = first_space(4 * MIB);
    char byte = 0;

    ck_assert_int_eq(space_map(space, &(struct region){GIB, GIB + 64 * MIB, PROT_NONE, .flags = 0}),
                     0);
    ck_assert_int_eq(space_protect(space, GIB, GIB + 512 * KIB, RW), 0);
    ck_assert_int_eq(guest_write(space, GIB, "x", 1), 0);

    const struct budget before = budget;

    ck_assert_int_eq(space_protect(space, GIB, GIB + 5 * MIB, RW), -ENOMEM);
    ck_assert_int_eq(space_map(space, &(struct region){GIB, GIB + 5 * MIB, RW, .flags = 0}),
                     -ENOMEM);
    budget.limit = 600 * KIB;
    ck_assert_ptr_null(space_fork(space));
    ck_assert(budget.writable == before.writable && budget.blocks == before.blocks);
    ck_assert(guest_read(space, &byte, GIB, 1) == 0 && byte == 'x');
    space_release(space);
    assert_nothing_is_lent();
}
END_TEST

START_TEST(ended_spaces_leave_their_slots_to_new_ones)
{
    struct space *space = first_space(GIB);
    uint32_t slots = 0;

    ck_assert_int_eq(space_map(space, &(struct region){GIB, GIB + 64 * KIB, RW, .flags = 0}), 0);
    for (int i = 0; i < 3000; i++) {
        struct space *child = space_fork(space);

        if (!child)
            ck_abort_msg("fork %d failed", i);
        space_release(child);
        slots = i == 1000 ? vm.slots : slots;
    }
    ck_assert_uint_eq(vm.slots, slots);
    space_release(space);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_family_agrees_with_its_model, 0, 3);
    tcase_add_loop_test(tests, only_touched_pages_are_copied, 0, 4);
    tcase_add_test(tests, a_refusal_changes_nothing);
    tcase_add_test(tests, ended_spaces_leave_their_slots_to_new_ones);
}
