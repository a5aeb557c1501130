/*
 * The page tables of one address space, and the blocks of physical memory behind them. Ranges are
 * whole pages below USER_TOP; the caller checks that. Functions that return bool set errno.
 *
 * For the patch gate there are two views, open and closed, which differ only in the pages of code.
 */
#ifndef VCPU_PAGING_H
#define VCPU_PAGING_H

#include "vcpu/kvm/vm.h"

/* Ring 0's pages lie above. */
#define USER_TOP UINT64_C(0x7f0000000000)

/* Set in CR3, this selects the closed view. */
#define CLOSED_VIEW PAGE

struct paging {
    struct vm *vm;
    uint64_t root;
    bool has_closed_view;
    size_t blocks;
    size_t tables; /* of the last level, in each view */
};

/* What the closed view has for a page. */
enum code {
    CODE_UNEXAMINED, /* its true bytes, not executable: entering it is a scan exit */
    CODE_ASSUMED,    /* the same, but entering it is an assumed trap */
    CODE_COPIED,     /* a copy, in which each FPU instruction traps */
    CODE_NONE,       /* what the open view has: it is no code, or needs no patch */
};

/* For each page from a range's start: the address of its copy, or another enum code. */
struct code_list {
    const uint64_t *pages;
    size_t count; /* the pages after these are CODE_ASSUMED */
};

/* Release with paging_destroy() in any case, when no vCPU runs on it. */
bool paging_create(struct paging *paging, struct vm *vm, bool has_closed_view);
void paging_destroy(struct paging *paging);

/* Puts blocks behind a range, where it has none. A guest sees no change. On failure some may stay.
 */
bool paging_attach(struct paging *paging, uint64_t start, uint64_t end);

/* Gives back whatever blocks lie wholly inside a range that has no rights. */
bool paging_detach(struct paging *paging, uint64_t start, uint64_t end);

/* The rest need a range that is attached. */

/* The monitor's address for `address`. Cuts `*size` to the bytes that are adjacent there too. */
void *paging_span(const struct paging *paging, uint64_t address, uint64_t *size);

/* Sets ring 3's PROT_* rights, on every vCPU. */
bool paging_protect(struct paging *paging, uint64_t start, uint64_t end, int rights,
                    struct code_list code);

/* Takes all rights away, and leaves zeros. `had_file`: the range may hold paging_map()'s pages. */
bool paging_clear(struct paging *paging, uint64_t start, uint64_t end, bool had_file);

/* Puts a file's pages in a range that is clear. */
bool paging_map(struct paging *paging, uint64_t start, uint64_t end, int fd, uint64_t offset,
                bool shared);

/* As madvise(), on the monitor's pages. */
bool paging_advise(const struct paging *paging, uint64_t start, uint64_t end, int advice);

/* For a page that faulted though its entry allows the access: drops what the host has cached. */
bool paging_refresh(const struct paging *paging, uint64_t page);

/* Any thread may ask at any time, of any address. For CODE_COPIED, `*copy` is the copy's byte. */
enum code paging_code_at(const struct paging *paging, uint64_t address, const uint8_t **copy);

/* Likewise: a byte of code that has just run, or 0 if it is not mapped. */
uint8_t paging_peek(const struct paging *paging, bool closed_view, uint64_t address);

#endif
