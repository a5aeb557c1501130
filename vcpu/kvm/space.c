#include "vcpu/kvm/space.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "vcpu/kvm/ring0.h"

#define TOP_SHIFT   39
#define TABLE_SHIFT 21 /* a last-level table covers 2 MiB */
#define LEVEL_BITS  9
#define PTE_TABLE   (PTE_USED | PTE_WRITABLE | PTE_USER)

/* Other vCPUs walk these tables while we write: an entry appears whole, and after what it names. */
#define publish(entry, value) __atomic_store_n((entry), (value), __ATOMIC_RELEASE)

static uint64_t *table_at(const struct space *space, uint64_t entry)
{
    return vm_pool_at(space->vm, entry & PTE_FRAME);
}

static bool ensure_table(const struct space *space, uint64_t *entry)
{
    if (*entry)
        return true;

    uint64_t table = vm_allocate(space->vm, PAGE, PAGE);

    if (table)
        publish(entry, table | PTE_TABLE);
    return table != 0;
}

/* The entry that names the last-level table for `address`. NULL if a table above it is missing. */
static uint64_t *directory_entry(const struct space *space, uint64_t root, uint64_t address,
                                 bool create)
{
    uint64_t *entry = &table_at(space, root)[address >> TOP_SHIFT];

    for (int shift = TOP_SHIFT - LEVEL_BITS; shift >= TABLE_SHIFT; shift -= LEVEL_BITS) {
        if (create ? !ensure_table(space, entry) : !*entry)
            return NULL;
        entry = &table_at(space, *entry)[address >> shift & (PTE_COUNT - 1)];
    }
    return entry;
}

static uint64_t *last_table(const struct space *space, uint64_t root, uint64_t address)
{
    const uint64_t *entry = directory_entry(space, root, address, false);

    return entry && *entry ? table_at(space, *entry) : NULL;
}

static uint64_t chunk_physical(const struct space *space, uint64_t address)
{
    for (size_t i = space->chunk_count; i-- > 0;)
        if (space->chunks[i].address == round_down(address, CHUNK))
            return space->chunks[i].physical;
    return 0;
}

static bool ensure_chunk(struct space *space, uint64_t address)
{
    if (chunk_physical(space, address))
        return true;

    errno = ENOMEM;
    if (space->chunk_count >= space->chunk_limit)
        return false;

    struct chunk *chunks = reallocarray(space->chunks, space->chunk_count + 1, sizeof(*chunks));

    if (!chunks)
        return false;
    space->chunks = chunks;
    address = round_down(address, CHUNK);

    uint64_t physical = vm_add_chunk(space->vm, space->window + address);

    if (physical)
        chunks[space->chunk_count++] = (struct chunk){address, physical};
    return physical != 0;
}

bool space_back(struct space *space, uint64_t address, uint64_t size)
{
    for (uint64_t at = round_down(address, HUGE_PAGE); at < address + size; at += HUGE_PAGE) {
        uint64_t *open, *closed;

        if (!ensure_chunk(space, at) || !(open = directory_entry(space, space->root, at, true)) ||
            !ensure_table(space, open))
            return false;
        if (!space->patch)
            continue;
        /* The closed view has tables of its own only around code. */
        if (!(closed = directory_entry(space, space->root + CLOSED_VIEW, at, true)))
            return false;
        if (!*closed)
            publish(closed, *open);
    }
    return true;
}

/* Writes the entries of a range inside one table. Returns whether a present one changed. */
static bool write_table(const struct space *space, uint64_t start, uint64_t end, int rights)
{
    uint64_t *open = last_table(space, space->root, start);

    if (!open)
        return false;

    uint64_t *closed = space->patch ? last_table(space, space->root + CLOSED_VIEW, start) : NULL;
    uint64_t chunk = chunk_physical(space, start);
    uint64_t flags = PTE_USED | PTE_USER | (rights & PROT_WRITE ? PTE_WRITABLE : 0) |
                     (rights & PROT_EXEC ? 0 : PTE_NO_EXEC);
    bool changed = false;

    for (uint64_t at = start; at < end; at += PAGE) {
        uint64_t index = at / PAGE % PTE_COUNT;
        uint64_t entry = rights ? (chunk + at % CHUNK) | flags : 0;

        changed |= open[index] && open[index] != entry;
        publish(&open[index], entry);
        if (closed && closed != open && !patch_frame(space->patch, at))
            publish(&closed[index], entry);
    }
    return changed;
}

/*
 * Neither a TLB nor KVM's shadow tables notice that we rewrote a present entry. Both forget a page
 * when its host mapping changes. Adding a right and taking it back does that without a moment in
 * which another vCPU's access would fail.
 */
static bool forget(const struct space *space, uint64_t start, uint64_t end)
{
    void *host = space->window + start;

    /* A noexec mount, or a security module, forbids that right. Then one has to go and come back.
     */
    if (mprotect(host, end - start, PROT_READ | PROT_WRITE | PROT_EXEC) &&
        (errno != EACCES || mprotect(host, end - start, PROT_READ)))
        return false;
    return mprotect(host, end - start, PROT_READ | PROT_WRITE) == 0;
}

/* Visits only the chunks that are backed, so that a vast reservation costs nothing. */
static bool change(struct space *space, uint64_t address, uint64_t size, int rights, bool drop)
{
    for (size_t i = 0; i < space->chunk_count; i++) {
        uint64_t start = max_u64(address, space->chunks[i].address);
        uint64_t end = min_u64(address + size, space->chunks[i].address + CHUNK);
        bool changed = false;

        for (uint64_t at = start, next; at < end; at = next) {
            next = min_u64(round_down(at, HUGE_PAGE) + HUGE_PAGE, end);
            changed |= write_table(space, at, next, rights);
        }
        if (drop ? start < end && madvise(space->window + start, end - start, MADV_DONTNEED)
                 : changed && !forget(space, start, end))
            return false;
    }
    return true;
}

bool space_protect(struct space *space, uint64_t address, uint64_t size, int rights)
{
    return change(space, address, size, rights, false);
}

bool space_clear(struct space *space, uint64_t address, uint64_t size)
{
    return change(space, address, size, PROT_NONE, true);
}

/* These entries never change. A guest whose code does is pinned, and leaves the closed view. */
static bool map_patched_code(const struct space *space)
{
    for (size_t i = 0; i < space->patch->page_count; i++) {
        uint64_t address = space->patch->pages[i];
        uint64_t *entry = directory_entry(space, space->root + CLOSED_VIEW, address, true);

        if (!entry || !ensure_table(space, entry))
            return false;
        table_at(space, *entry)[address / PAGE % PTE_COUNT] =
            patch_frame(space->patch, address) | PTE_USED | PTE_USER;
    }
    return true;
}

bool space_create(struct space *space, struct vm *vm, uint64_t size, const struct patch *patch)
{
    *space = (struct space){.vm = vm,
                            .size = size,
                            .patch = patch,
                            .chunk_limit = SIZE_MAX,
                            .window = reserve_chunks(size)};
    if (!space->window || !(space->root = vm_allocate(vm, 2 * PAGE, 2 * PAGE)))
        return false;
    table_at(space, space->root)[RING0_BASE >> TOP_SHIFT] = vm->ring0_entry;
    if (!patch)
        return true;
    table_at(space, space->root + CLOSED_VIEW)[RING0_BASE >> TOP_SHIFT] = vm->ring0_entry;
    return map_patched_code(space);
}

void space_destroy(struct space *space)
{
    if (space->window)
        munmap(space->window, space->size);
    free(space->chunks);
    *space = (struct space){0};
}
