/*
 * The one path by which the monitor reaches a guest's memory. Each function checks range, overflow
 * and rights first, and gives -EFAULT for a bad range with nothing copied. An aligned value of 2, 4
 * or 8 bytes is read and written whole.
 */
#ifndef VMM_ACCESS_H
#define VMM_ACCESS_H

#include <sys/uio.h>

#include "vmm/mm/memory.h"

int guest_read(const struct memory *memory, void *to, guest_addr from, uint64_t size);
int guest_write(const struct memory *memory, guest_addr to, const void *from, uint64_t size);

/* -ENAMETOOLONG if there is no NUL in `capacity` bytes. */
int guest_read_string(const struct memory *memory, char *to, guest_addr from, uint64_t capacity);

/* On failure `*expected` gets what was there, and the result is -EAGAIN. `at` is aligned. */
int guest_compare_exchange(const struct memory *memory, guest_addr at, uint32_t *expected,
                           uint32_t value);

/*
 * The buffer in place, or NULL. Pass it only to host system calls: they survive a page that has
 * vanished from a mapped file, and the monitor would not.
 */
void *guest_in_place(const struct memory *memory, guest_addr start, uint64_t size, int rights);

/* A scatter list, as for readv(). */
#define PIECES_MAX 1024

struct transfer {
    const struct memory *memory;
    size_t count;
    uint64_t size;
    struct piece {
        guest_addr start;
        uint64_t size;
    } pieces[PIECES_MAX];
};

/* Copy `size` bytes, `skip` bytes into the list. */
int transfer_read(const struct transfer *transfer, uint64_t skip, void *to, uint64_t size);
int transfer_write(const struct transfer *transfer, uint64_t skip, const void *from, uint64_t size);

/* As guest_in_place(), into `count` host vectors. */
int transfer_in_place(const struct transfer *transfer, int rights, struct iovec *vectors);

/* For memory.h's own use, on anonymous pages that it has just mapped, whatever their rights. */
void copy_pages(const struct memory *memory, guest_addr to, const void *from, uint64_t size);
void zero_pages(const struct memory *memory, guest_addr to, uint64_t size);

#endif
