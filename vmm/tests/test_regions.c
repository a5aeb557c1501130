/* The region list against an array with one entry for each page. */
#include <stdlib.h>
#include <sys/mman.h>

#include "fpu/tests/harness.h"
#include "vcpu/x86.h"
#include "vmm/mm/regions.h"

#define PAGES 64
#define STEPS 4000

struct page {
    bool mapped;
    int rights;
    unsigned flags;
    struct source *source;
    uint64_t shift; /* from its address to its offset in the file */
};

static bool alike(struct page a, struct page b)
{
    return a.mapped == b.mapped && (!a.mapped || (a.rights == b.rights && a.flags == b.flags &&
                                                  a.source == b.source && a.shift == b.shift));
}

static struct page page_of(const struct region *region)
{
    return (struct page){true, region->rights, region->flags, region->source,
                         region->source ? region->offset - region->start : 0};
}

/* Each run of like pages must be exactly one region. */
static bool matches(const struct regions *regions, const struct page *pages)
{
    const struct region *region = regions->items;

    for (uint64_t first = 0, last = 0; first < PAGES; first = last) {
        while (last < PAGES && alike(pages[first], pages[last]))
            last++;
        if (!pages[first].mapped)
            continue;
        if (region == regions_end(regions) || region->start != first * PAGE ||
            region->end != last * PAGE || !alike(page_of(region), pages[first]))
            return false;
        region++;
    }
    return region == regions_end(regions) && regions->count <= regions->capacity;
}

static uint64_t mapped_in(const struct page *pages, uint64_t first, uint64_t last)
{
    uint64_t count = 0;

    while (first < last)
        count += pages[first++].mapped;
    return count;
}

static void change(struct regions *regions, struct page *pages, uint64_t *seed)
{
    uint64_t first = test_random(seed) % PAGES, kind = test_random(seed) % 3;
    uint64_t last = min_u64(first + 1 + test_random(seed) % 9, PAGES);
    struct region region = {first * PAGE, last * PAGE, (int)(test_random(seed) % 2),
                            .flags = test_random(seed) % 2 ? REGION_BACKED : 0,
                            .source = (struct source *)(test_random(seed) % 2)};

    region.offset = region.source ? region.start + test_random(seed) % 2 * PAGE : 0;
    ck_assert(regions_reserve(regions));
    if (kind == 2) {
        regions_isolate(regions, region.start, region.end);
        FOR_REGIONS (inside, regions, region.start, region.end)
            inside->rights = region.rights;
        regions_merge(regions, region.start, region.end);
    } else {
        regions_replace(regions, region.start, region.end, kind ? &region : NULL);
    }
    for (struct page *page = pages + first; page < pages + last; page++) {
        page->rights = region.rights;
        if (kind != 2)
            *page = kind ? page_of(&region) : (struct page){0};
    }
}

static bool answers_agree(const struct regions *regions, const struct page *pages, uint64_t *seed)
{
    uint64_t first = 1 + test_random(seed) % (PAGES - 1);
    uint64_t last = first + 1 + test_random(seed) % (PAGES - first);
    uint64_t size = 1 + test_random(seed) % 5, alignment = 1U << test_random(seed) % 3;
    uint64_t mapped = mapped_in(pages, first, last), gap = round_up(first, alignment);

    while (gap + size <= last && mapped_in(pages, gap, gap + size))
        gap += alignment;
    return regions_cover(regions, first * PAGE, last * PAGE) == (mapped == last - first) &&
           regions_overlap(regions, first * PAGE, last * PAGE) == (mapped > 0) &&
           regions_find_gap(regions, first * PAGE, last * PAGE, size * PAGE, alignment * PAGE) ==
               (gap + size <= last ? gap * PAGE : 0);
}

START_TEST(the_list_agrees_with_an_array_of_pages)
{
    struct regions regions = {0};
    struct page pages[PAGES] = {0};
    uint64_t seed = _i;

    for (int step = 0; step < STEPS; step++) {
        change(&regions, pages, &seed);
        ck_assert_msg(matches(&regions, pages), "step %d: the list is wrong", step);
        ck_assert_msg(answers_agree(&regions, pages, &seed), "step %d: an answer is wrong", step);
    }
    free(regions.items);
}
END_TEST

START_TEST(the_list_stops_growing_at_its_limit)
{
    struct regions regions = {0};

    for (guest_addr at = 0; regions.count <= REGIONS_MAX && regions_reserve(&regions);
         at += 2 * PAGE)
        regions_replace(&regions, at, at + PAGE, &(struct region){.start = at, .end = at + PAGE});
    ck_assert_uint_le(regions.count, REGIONS_MAX);
    ck_assert_uint_ge(regions.count, REGIONS_MAX - 3);
    free(regions.items);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, the_list_agrees_with_an_array_of_pages, 0, 4);
    tcase_add_test(tests, the_list_stops_growing_at_its_limit);
}
