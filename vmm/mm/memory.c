#include "vmm/mm/memory.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "vmm/mm/guard.h"

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_FILE    (UINT64_C(1) << 61)

void memory_init(struct memory *memory, struct vm *vm, uint64_t *copied)
{
    /* mincore() would not do: it takes a page that is swapped out for one that was never used. */
    *memory = (struct memory){
        .vm = vm, .copied = copied, .pagemap_fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)};
    TAILQ_INIT(&memory->sources);
    guard_install();
}

void memory_destroy(struct memory *memory)
{
    if (memory->pagemap_fd >= 0)
        close(memory->pagemap_fd);
}

void memory_page_states(const struct memory *memory, const void *pages, size_t count,
                        enum page_state *states)
{
    uint64_t entries[PTE_COUNT];
    size_t size = count * sizeof(*entries);
    bool known = pread(memory->pagemap_fd, entries, size,
                       (off_t)((uintptr_t)pages / PAGE * sizeof(*entries))) == (ssize_t)size;

    for (size_t i = 0; i < count; i++) {
        if (known && !(entries[i] & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)))
            states[i] = PAGE_UNTOUCHED;
        else
            states[i] = known && (entries[i] & PAGEMAP_FILE) ? PAGE_OF_FILE : PAGE_OWN;
    }
}

bool page_is_zero(const void *page)
{
    static const char zeros[PAGE];

    return memcmp(page, zeros, PAGE) == 0;
}
