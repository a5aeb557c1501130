#include "vmm/mm/access.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <vfpu/copy.h>

/* `*fragile` says that the range holds pages of a file. On x86 any right allows reading. */
static void *translate(const struct memory *memory, guest_addr start, uint64_t size, int rights,
                       bool *fragile)
{
    guest_addr checked = start;

    *fragile = false;
    if (!size)
        return memory->space.window;
    if (!memory_in_window(memory, start, size))
        return NULL;
    FOR_REGIONS (region, &memory->regions, start, start + size) {
        if (region->start > checked ||
            !(rights == PROT_READ ? region->rights : region->rights & rights))
            return NULL;
        *fragile |= region->backing >= BACKING_FILE;
        checked = region->end;
    }
    return checked >= start + size ? memory->space.window + start : NULL;
}

void *guest_in_place(const struct memory *memory, guest_addr start, uint64_t size, int rights)
{
    bool fragile;

    return translate(memory, start, size, rights, &fragile);
}

/* The kernel makes the copy, so that a missing page is an error and not SIGBUS. */
static int copy_with_care(void *to, const void *from, uint64_t size)
{
    const struct iovec local = {to, size}, remote = {(void *)from, size};

    return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == (ssize_t)size ? 0 : -EFAULT;
}

static int copy(const struct memory *memory, void *to, const void *from, uint64_t size,
                bool fragile)
{
    /* Once a word's page is known to be there, the plain copy keeps the word whole. */
    uint64_t word;

    if (fragile && size > sizeof(word))
        return copy_with_care(to, from, size);
    if (fragile && (copy_with_care(&word, from, size) || copy_with_care(&word, to, size)))
        return -EFAULT;
    memory->copied[vfpu_copy_choice(to, from, size)] += size;
    vfpu_memcpy(to, from, size);
    return 0;
}

int guest_read(const struct memory *memory, void *to, guest_addr from, uint64_t size)
{
    bool fragile;
    const void *host = translate(memory, from, size, PROT_READ, &fragile);

    return host ? copy(memory, to, host, size, fragile) : -EFAULT;
}

int guest_write(const struct memory *memory, guest_addr to, const void *from, uint64_t size)
{
    bool fragile;
    void *host = translate(memory, to, size, PROT_WRITE, &fragile);

    return host ? copy(memory, host, from, size, fragile) : -EFAULT;
}

int guest_read_string(const struct memory *memory, char *to, guest_addr from, uint64_t capacity)
{
    /* In steps that never cross a page, since the string may end just before a bad one. */
    const uint64_t step = 128;

    for (uint64_t done = 0, size; done < capacity; done += size) {
        size = min_u64(step - (from + done) % step, capacity - done);
        if (guest_read(memory, to + done, from + done, size))
            return -EFAULT;
        if (memchr(to + done, '\0', size))
            return 0;
    }
    return -ENAMETOOLONG;
}

int guest_compare_exchange(const struct memory *memory, guest_addr at, uint32_t *expected,
                           uint32_t value)
{
    bool fragile;
    uint32_t *host = translate(memory, at, sizeof(value), PROT_WRITE, &fragile);
    uint32_t seen;

    if (!host || (fragile && copy_with_care(&seen, host, sizeof(seen))))
        return -EFAULT;
    return __atomic_compare_exchange_n(host, expected, value, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST)
               ? 0
               : -EAGAIN;
}

static int transfer_copy(const struct transfer *transfer, uint64_t skip, char *buffer,
                         uint64_t size, bool to_guest)
{
    for (const struct piece *piece = transfer->pieces; size; piece++) {
        uint64_t skipped = min_u64(skip, piece->size);
        uint64_t part = min_u64(size, piece->size - skipped);

        if (to_guest ? guest_write(transfer->memory, piece->start + skipped, buffer, part)
                     : guest_read(transfer->memory, buffer, piece->start + skipped, part))
            return -EFAULT;
        skip -= skipped;
        buffer += part;
        size -= part;
    }
    return 0;
}

int transfer_read(const struct transfer *transfer, uint64_t skip, void *to, uint64_t size)
{
    return transfer_copy(transfer, skip, to, size, false);
}

int transfer_write(const struct transfer *transfer, uint64_t skip, const void *from, uint64_t size)
{
    return transfer_copy(transfer, skip, (char *)from, size, true);
}

int transfer_in_place(const struct transfer *transfer, int rights, struct iovec *vectors)
{
    for (size_t i = 0; i < transfer->count; i++) {
        const struct piece *piece = &transfer->pieces[i];

        vectors[i] = (struct iovec){
            guest_in_place(transfer->memory, piece->start, piece->size, rights), piece->size};
        if (!vectors[i].iov_base)
            return -EFAULT;
    }
    return 0;
}

void copy_pages(const struct memory *memory, guest_addr to, const void *from, uint64_t size)
{
    memory->copied[vfpu_copy_pages_choice(size / PAGE)] += size;
    vfpu_copy_pages(memory->space.window + to, from, size / PAGE);
}

void zero_pages(const struct memory *memory, guest_addr to, uint64_t size)
{
    memory->copied[vfpu_copy_pages_choice(size / PAGE)] += size;
    vfpu_zero_pages(memory->space.window + to, size / PAGE);
}
