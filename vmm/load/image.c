/* Putting a program's image in a guest's memory, for its first run and for every reset. */
#include <sys/mman.h>

#include "vmm/mm/access.h"

/*
 * Zeroing a page in the monitor costs far less than the fault that the guest would take for it, and
 * lets KVM map it along with its neighbours. Nearly every program touches this much of its
 * variables and its stack.
 */
#define WARM_SIZE (32 * KIB)

static int map_zeros(struct memory *memory, guest_addr start, guest_addr end, int rights)
{
    return memory_map(memory, &(struct region){start, end, rights, BACKING_ANONYMOUS}, -1, 0);
}

static int load_segment(struct memory *memory, const struct segment *segment)
{
    const struct program *program = memory->program;
    const struct region shared = {segment->start, segment->file_end, segment->rights,
                                  BACKING_IMAGE};
    bool writable = segment->rights & PROT_WRITE;
    guest_addr own = writable ? segment->start : segment->file_end;
    int error = own < segment->end ? map_zeros(memory, own, segment->end, segment->rights) : 0;

    if (error || segment->start == segment->file_end)
        return error;
    if (!writable)
        return memory_map(memory, &shared, program->image_fd,
                          segment->start - program->segments[0].start);
    copy_pages(memory, segment->start, program_image_at(program, segment->start),
               segment->file_end - segment->start);
    zero_pages(memory, segment->file_end, min_u64(segment->end - segment->file_end, WARM_SIZE));
    return 0;
}

int memory_load(struct memory *memory, guest_addr *top)
{
    const struct program *program = memory->program;
    guest_addr bottom = memory->space.size / 2 + STACK_GUARD;
    uint64_t warm = min_u64(memory->stack_size, WARM_SIZE);
    int error = memory_unmap(memory, 0, memory->space.size);

    for (size_t i = 0; !error && i < program->segment_count; i++)
        error = load_segment(memory, &program->segments[i]);
    *top = bottom + memory->stack_size;
    memory->brk = memory->brk_start;
    if (!error)
        error = map_zeros(memory, bottom, *top,
                          PROT_READ | PROT_WRITE | (program->executable_stack ? PROT_EXEC : 0));
    if (!error)
        zero_pages(memory, *top - warm, warm);
    return error;
}
