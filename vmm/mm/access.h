/*
 * The one path by which the monitor reaches a guest's memory. Each function checks range, overflow
 * and rights first, and gives -EFAULT for a bad range with nothing copied. An aligned value of 2, 4
 * or 8 bytes is read and written whole.
 */
#ifndef VMM_ACCESS_H
#define VMM_ACCESS_H

#include <sys/uio.h>

#include "vmm/mm/space.h"

int guest_read(struct space *space, void *to, guest_addr from, uint64_t size);
int guest_write(struct space *space, guest_addr to, const void *from, uint64_t size);

/* Only checks. `rights` is PROT_READ or PROT_WRITE. */
int guest_check(struct space *space, guest_addr start, uint64_t size, int rights);

/* -ENAMETOOLONG if there is no NUL in `capacity` bytes. */
int guest_read_string(struct space *space, char *to, guest_addr from, uint64_t capacity);

/* On failure `*expected` gets what was there, and the result is -EAGAIN. `at` is aligned. */
int guest_compare_exchange(struct space *space, guest_addr at, uint32_t *expected, uint32_t value);

/* A scatter list, as for readv(). */
#define PIECES_MAX 1024

struct transfer {
    struct space *space;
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

/*
 * The buffers in place, from `skip` bytes into the list. Returns a count of vectors, or -EFAULT.
 * One buffer may take several, so they may cover less than the list. Pass them only to a real
 * system call: the kernel survives a page that has vanished from a mapped file, and libc would not.
 */
int transfer_in_place(const struct transfer *transfer, uint64_t skip, int rights,
                      struct iovec vectors[PIECES_MAX]);

#endif
