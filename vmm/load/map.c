#include "vmm/load/map.h"

#include <errno.h>
#include <sys/mman.h>

#include "vmm/config.h"
#include "vmm/mm/access.h"
#include "vmm/mm/warm.h"

#define PIE_BIAS   (4 * MIB)
#define LONE_HEAP  (4 * GIB)   /* for a program that lies among the mappings */
#define SMALL_HEAP (256 * KIB) /* a program that needs no more gets no huge page */
#define WARM_SIZE  (32 * KIB)  /* nearly every program touches this much of its BSS and its stack */

#define READ_WRITE (PROT_READ | PROT_WRITE)

int map_heap(struct space *space, guest_addr start, guest_addr end, int rights)
{
    guest_addr middle = min_u64(max_u64(start, space->landmarks.huge_start), end);
    int error = 0;

    if (middle < end)
        error = space_map(space, &(struct region){middle, end, rights, .flags = REGION_HUGE});
    if (error || start == middle)
        return error;
    error = space_map(space, &(struct region){start, middle, rights, .flags = 0});
    if (error && middle < end)
        space_unmap(space, middle, end);
    return error;
}

static int map_file_part(struct space *space, const struct elf *elf, const struct segment *segment,
                         uint64_t bias)
{
    static const char zeros[PAGE];
    guest_addr file_end = segment->file_end + bias;
    struct region region = {segment->start + bias, round_up(file_end, PAGE), segment->rights,
                            .source = elf->source, .offset = segment->offset};
    int error = warm_map_segment(space, &region);

    if (error || file_end == region.end)
        return error;
    error = space_protect(space, region.end - PAGE, region.end, segment->rights | PROT_WRITE);
    if (!error && guest_write(space, file_end, zeros, region.end - file_end))
        error = -EIO;
    return error ? error : space_protect(space, region.end - PAGE, region.end, segment->rights);
}

static int map_segments(struct space *space, const struct elf *elf, uint64_t bias)
{
    int error = 0;

    for (size_t i = 0; !error && i < elf->segment_count; i++) {
        const struct segment *segment = &elf->segments[i];
        guest_addr zeros = round_up(segment->file_end, PAGE) + bias, end = segment->end + bias;

        if (segment->start < segment->file_end)
            error = map_file_part(space, elf, segment, bias);
        if (error || zeros == end)
            continue;
        if (end > BRK_END)
            error = space_map(space, &(struct region){zeros, end, segment->rights, .flags = 0});
        else
            error = map_heap(space, zeros, end, segment->rights);
        if (!error && (segment->rights & PROT_WRITE))
            warm_zero(space, zeros, min_u64(end, zeros + WARM_SIZE));
    }
    return error;
}

/* As on Linux, a file that needs no interpreter may be one, and must leave the low addresses free.
 */
static uint64_t choose_bias(struct space *space, const struct elf *elf, bool is_low)
{
    uint64_t start = round_down(elf->segments[0].start, elf->alignment);

    if (!elf->position_independent)
        return 0;
    if (is_low)
        return max_u64(PIE_BIAS, elf->alignment);
    return space_place(space, ZONE_SMALL_PAGES, elf->segments[elf->segment_count - 1].end - start,
                       elf->alignment) -
           start;
}

int map_program(struct space *space, const struct program *program, struct placement *placement)
{
    const struct elf *elf = &program->main, *interpreter = &program->interpreter;
    const struct segment *last = &elf->segments[elf->segment_count - 1];
    struct landmarks *marks = &space->landmarks;
    uint64_t bias = choose_bias(space, elf, program_is_dynamic(program));
    bool is_low = last->end + bias < BRK_END;

    marks->huge_start = round_up((is_low ? last->file_end + bias : LONE_HEAP) + SMALL_HEAP, BLOCK);
    marks->brk = marks->brk_start =
        max_u64(is_low ? last->end + bias : 0, marks->huge_start - SMALL_HEAP);
    *placement = (struct placement){elf->entry + bias, elf->entry + bias, elf->headers + bias, 0};

    int error = map_segments(space, elf, bias);

    if (error || !program_is_dynamic(program))
        return error;
    placement->interpreter = choose_bias(space, interpreter, false);
    placement->start = interpreter->entry + placement->interpreter;
    return map_segments(space, interpreter, placement->interpreter);
}

int map_stack(struct space *space, const struct program *program, uint64_t size, uint64_t eager)
{
    int rights = READ_WRITE | (program->main.executable_stack ? PROT_EXEC : 0);

    eager = round_up(min_u64(size, eager), PAGE);
    space->landmarks.stack_bottom = STACK_TOP - eager;

    int error =
        space_map(space, &(struct region){STACK_TOP - eager, STACK_TOP, rights, .flags = 0});

    if (error)
        return error;
    warm_zero(space, STACK_TOP - min_u64(eager, WARM_SIZE), STACK_TOP);
    return map_more_stack(space, size);
}

int map_more_stack(struct space *space, uint64_t size)
{
    guest_addr *bottom = &space->landmarks.stack_bottom;
    const struct region *stack = regions_at(&space->regions, *bottom);
    struct region more = {STACK_TOP - round_up(min_u64(size, STACK_MAX), PAGE), *bottom,
                          stack ? stack->rights : READ_WRITE, .flags = REGION_ON_DEMAND};

    FOR_REGIONS (region, &space->regions, more.start, more.end)
        more.start = region->end;
    if (more.start >= more.end)
        return 0;

    int error = space_map(space, &more);

    if (!error)
        *bottom = more.start;
    return error;
}
