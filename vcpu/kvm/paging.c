/*
 * A KVM that shadows page tables does not see the monitor rewrite a present entry. So a table, once
 * linked, stays until the space ends, and a last-level entry changes together with vm_forget().
 */
#include "vcpu/kvm/paging.h"

#include <sys/mman.h>

#include "vcpu/kvm/ring0.h"

#define DIRECTORY_SHIFT 21 /* an entry of a directory names a last-level table */
#define LEVEL_BITS      9
#define PTE_TABLE       (PTE_USED | PTE_WRITABLE | PTE_USER)

/* The processor ignores bits 9 to 11. In the closed view they hold an enum code, plus 1. */
#define CODE_SHIFT     9
#define CODE_MASK      (UINT64_C(3) << CODE_SHIFT)
#define PTE_CODE(code) (((uint64_t)(code) + 1) << CODE_SHIFT)

/* Other vCPUs walk these tables while we write: an entry appears whole, and after what it names. */
#define publish(entry, value) __atomic_store_n((entry), (value), __ATOMIC_RELEASE)
#define observe(entry)        __atomic_load_n((entry), __ATOMIC_ACQUIRE)

#define FOR_SPANS(host, at, size, paging, start, end)                                        \
    for (uint64_t(at) = (start), (size);                                                     \
         (at) < (end) && ((size) = (end) - (at), (host) = paging_span(paging, at, &(size))); \
         (at) += (size))

static uint64_t *table_at(const struct paging *paging, uint64_t entry)
{
    return vm_at(paging->vm, entry & PTE_FRAME);
}

static uint64_t physical_of(const struct paging *paging, const void *host)
{
    return (uint64_t)((const unsigned char *)host - paging->vm->memory);
}

static bool ensure_table(const struct paging *paging, uint64_t *entry, uint64_t size)
{
    if (*entry)
        return true;

    uint64_t table = tables_take(paging->vm, size, PAGE);

    if (table)
        publish(entry, table | PTE_TABLE);
    return table != 0;
}

/*
 * The entry that names the last-level table for `address`, or NULL if a table above it is missing.
 * A directory takes two pages: in the open view, the second lists the block behind each entry.
 */
static uint64_t *directory_entry(const struct paging *paging, uint64_t view, uint64_t address,
                                 bool create)
{
    uint64_t *entry = &table_at(paging, paging->root + view)[address >> TOP_SHIFT];

    for (int shift = TOP_SHIFT - LEVEL_BITS; shift >= DIRECTORY_SHIFT; shift -= LEVEL_BITS) {
        if (create && !ensure_table(paging, entry, shift == DIRECTORY_SHIFT ? 2 * PAGE : PAGE))
            return NULL;

        uint64_t next = observe(entry);

        if (!next)
            return NULL;
        entry = &table_at(paging, next)[address >> shift & (PTE_COUNT - 1)];
    }
    return entry;
}

static uint64_t *block_record(const struct paging *paging, uint64_t address)
{
    uint64_t *entry = directory_entry(paging, 0, address, false);

    return entry ? entry + PTE_COUNT : NULL;
}

static uint64_t block_at(const struct paging *paging, uint64_t address)
{
    const uint64_t *record = block_record(paging, address);

    return record ? *record : 0;
}

static uint64_t *page_entry(const struct paging *paging, uint64_t view, uint64_t address)
{
    const uint64_t *entry = directory_entry(paging, view, address, false);
    uint64_t table = entry ? observe(entry) : 0;

    return table ? &table_at(paging, table)[address / PAGE % PTE_COUNT] : NULL;
}

static bool ensure_last_table(const struct paging *paging, uint64_t view, uint64_t address)
{
    uint64_t *entry = directory_entry(paging, view, address, true);

    return entry && ensure_table(paging, entry, PAGE);
}

bool paging_attach(struct paging *paging, uint64_t start, uint64_t end)
{
    for (uint64_t at = round_down(start, BLOCK); at < end; at += BLOCK) {
        if (block_at(paging, at))
            continue;
        paging->tables += !page_entry(paging, 0, at);
        if (!ensure_last_table(paging, 0, at) ||
            (paging->has_closed_view && !ensure_last_table(paging, CLOSED_VIEW, at)) ||
            !(*block_record(paging, at) = vm_take_block(paging->vm)))
            return false;
        paging->blocks++;
    }
    return true;
}

/* Gives back the blocks of `count` records, the last first, and adjacent ones together. */
static bool give_blocks(struct paging *paging, uint64_t *records, size_t count)
{
    bool ok = true;

    while (count) {
        uint64_t first = records[--count], size = BLOCK;

        if (!first)
            continue;
        for (records[count] = 0; count && records[count - 1] && records[count - 1] == first - BLOCK;
             records[--count] = 0) {
            first -= BLOCK;
            size += BLOCK;
        }
        paging->blocks -= size / BLOCK;
        ok &= vm_give_blocks(paging->vm, first, size);
    }
    return ok;
}

bool paging_detach(struct paging *paging, uint64_t start, uint64_t end)
{
    bool ok = true;

    start = round_up(start, BLOCK);
    end = round_down(end, BLOCK);
    for (uint64_t from; start < end; end = from) {
        from = max_u64(start, round_down(end - 1, GIB));

        uint64_t *records = block_record(paging, from);

        ok &= !records || give_blocks(paging, records, (end - from) / BLOCK);
    }
    return ok;
}

void *paging_span(const struct paging *paging, uint64_t address, uint64_t *size)
{
    uint64_t physical = block_at(paging, address) + address % BLOCK;
    uint64_t adjacent = BLOCK - address % BLOCK;

    while (adjacent < *size && block_at(paging, address + adjacent) == physical + adjacent)
        adjacent += BLOCK;
    *size = min_u64(*size, adjacent);
    return vm_at(paging->vm, physical);
}

static uint64_t closed_entry(uint64_t open, struct code_list code, size_t page)
{
    uint64_t known = page < code.count ? code.pages[page] : CODE_ASSUMED;

    if (!open || (open & PTE_NO_EXEC) || known == CODE_NONE)
        return open;
    if (known == CODE_UNEXAMINED || known == CODE_ASSUMED)
        return open | PTE_NO_EXEC | PTE_CODE(known);
    return known | PTE_USED | PTE_USER | PTE_CODE(CODE_COPIED);
}

/* A change of rights, on its way through a range. */
struct change {
    int rights;
    struct code_list code;
    uint64_t start;
    bool stale; /* the host may have cached an entry that has changed */
};

/* Writes the entries of a range inside one block. */
static bool write_entries(const struct paging *paging, struct change *change, uint64_t start,
                          uint64_t end)
{
    uint64_t *open = page_entry(paging, 0, start);
    uint64_t *closed = paging->has_closed_view ? page_entry(paging, CLOSED_VIEW, start) : NULL;
    uint64_t first = (block_at(paging, start) + start % BLOCK) | PTE_USED | PTE_USER |
                     (change->rights & PROT_WRITE ? PTE_WRITABLE : 0) |
                     (change->rights & PROT_EXEC ? 0 : PTE_NO_EXEC);
    uint64_t copies = 0; /* a block of copies that must be forgotten */
    bool ok = true;

    for (size_t i = 0; i < (end - start) / PAGE; i++) {
        uint64_t entry = change->rights ? first + i * PAGE : 0;

        change->stale |= open[i] && open[i] != entry;
        publish(&open[i], entry);
        if (!closed)
            continue;

        uint64_t old = closed[i], block = round_down(old & PTE_FRAME, BLOCK);

        publish(&closed[i], closed_entry(entry, change->code, (start - change->start) / PAGE + i));
        change->stale |= old && !(old & CODE_MASK) && old != closed[i];
        if ((old & CODE_MASK) != PTE_CODE(CODE_COPIED) || old == closed[i] || block == copies)
            continue;
        ok &= !copies || vm_forget(paging->vm, copies, BLOCK);
        copies = block;
    }
    return (!copies || vm_forget(paging->vm, copies, BLOCK)) && ok;
}

static bool write_range(const struct paging *paging, struct change *change, uint64_t end)
{
    bool ok = true;

    for (uint64_t at = change->start, next; at < end; at = next) {
        next = min_u64(round_down(at, BLOCK) + BLOCK, end);
        ok &= write_entries(paging, change, at, next);
    }
    return ok;
}

bool paging_protect(struct paging *paging, uint64_t start, uint64_t end, int rights,
                    struct code_list code)
{
    struct change change = {.rights = rights, .code = code, .start = start};
    bool ok = write_range(paging, &change, end);
    void *host;

    if (change.stale)
        FOR_SPANS (host, at, size, paging, start, end)
            ok &= vm_forget(paging->vm, physical_of(paging, host), size);
    return ok;
}

bool paging_clear(struct paging *paging, uint64_t start, uint64_t end, bool had_file)
{
    bool ok = write_range(paging, &(struct change){.start = start}, end);
    void *host;

    FOR_SPANS (host, at, size, paging, start, end)
        ok &= had_file ? vm_wipe(paging->vm, physical_of(paging, host), size)
                       : madvise(host, size, MADV_DONTNEED) == 0;
    return ok;
}

bool paging_map(struct paging *paging, uint64_t start, uint64_t end, int fd, uint64_t offset,
                bool shared)
{
    int flags = (shared ? MAP_SHARED : MAP_PRIVATE) | MAP_FIXED | MAP_NORESERVE;
    void *host;

    FOR_SPANS (host, at, size, paging, start, end)
        if (mmap(host, size, PROT_READ | PROT_WRITE, flags, fd, (off_t)(offset + at - start)) ==
            MAP_FAILED)
            return false;
    return true;
}

bool paging_advise(const struct paging *paging, uint64_t start, uint64_t end, int advice)
{
    void *host;

    FOR_SPANS (host, at, size, paging, start, end)
        if (madvise(host, size, advice))
            return false;
    return true;
}

bool paging_refresh(const struct paging *paging, uint64_t page)
{
    return vm_forget(paging->vm, block_at(paging, page) + page % BLOCK, PAGE);
}

static uint64_t observe_page(const struct paging *paging, uint64_t view, uint64_t address)
{
    const uint64_t *at = address < USER_TOP ? page_entry(paging, view, address) : NULL;

    return at ? observe(at) : 0;
}

uint8_t paging_peek(const struct paging *paging, bool closed_view, uint64_t address)
{
    uint64_t entry = observe_page(paging, closed_view ? CLOSED_VIEW : 0, address);

    return entry ? ((const uint8_t *)table_at(paging, entry))[address % PAGE] : 0;
}

enum code paging_code_at(const struct paging *paging, uint64_t address, const uint8_t **copy)
{
    uint64_t entry = observe_page(paging, CLOSED_VIEW, address);

    if (!(entry & CODE_MASK))
        return CODE_NONE;
    if ((entry & CODE_MASK) == PTE_CODE(CODE_COPIED))
        *copy = (const uint8_t *)table_at(paging, entry) + address % PAGE;
    return (enum code)(((entry & CODE_MASK) >> CODE_SHIFT) - 1);
}

bool paging_create(struct paging *paging, struct vm *vm, bool has_closed_view)
{
    *paging = (struct paging){
        .vm = vm, .root = tables_take(vm, 2 * PAGE, 2 * PAGE), .has_closed_view = has_closed_view};
    if (!paging->root)
        return false;
    table_at(paging, paging->root)[USER_TOP >> TOP_SHIFT] = vm->ring0_entry;
    if (has_closed_view)
        table_at(paging, paging->root + CLOSED_VIEW)[USER_TOP >> TOP_SHIFT] = vm->ring0_entry;
    return true;
}

static void give_directory(struct paging *paging, uint64_t entry, bool lists_blocks)
{
    uint64_t *directory = table_at(paging, entry);

    if (lists_blocks)
        give_blocks(paging, directory + PTE_COUNT, PTE_COUNT);
    for (size_t i = 0; i < PTE_COUNT; i++)
        if (directory[i])
            tables_give(paging->vm, directory[i] & PTE_FRAME);
    tables_give(paging->vm, entry & PTE_FRAME);
}

static void give_view(struct paging *paging, uint64_t view)
{
    const uint64_t *top = table_at(paging, paging->root + view);

    for (size_t i = USER_TOP >> TOP_SHIFT; i-- > 0;) {
        if (!top[i])
            continue;
        for (size_t j = PTE_COUNT; j-- > 0;)
            if (table_at(paging, top[i])[j])
                give_directory(paging, table_at(paging, top[i])[j], view == 0);
        tables_give(paging->vm, top[i] & PTE_FRAME);
    }
}

void paging_destroy(struct paging *paging)
{
    if (paging->root && paging->vm->memory) {
        give_view(paging, 0);
        if (paging->has_closed_view)
            give_view(paging, CLOSED_VIEW);
        ring0_keep_root(paging->vm, paging->root);
        tables_give(paging->vm, paging->root);
    }
    *paging = (struct paging){0};
}
