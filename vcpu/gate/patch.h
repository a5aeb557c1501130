/*
 * The `patch` gate's copies of one file's code, in which each FPU instruction traps. Every
 * space that maps the file shares them. Calls must not overlap with others on the same VM.
 */
#ifndef VCPU_PATCH_H
#define VCPU_PATCH_H

#include "vcpu/gate/evidence.h"
#include "vcpu/gate/gate.h"
#include "vcpu/kvm/paging.h"

/*
 * `push es` and `pop es`, which 64-bit mode lacks. They fault, so RIP stays on the instruction.
 * Where ring 0 is emulated, `out %al, (%dx)` is quicker than the first, as it needs no handler.
 */
#define INVALID_BYTE  0x06
#define OUTPUT_BYTE   0xee
#define XGETBV_BYTE   0x07 /* for `xgetbv`, which uses the FPU only with some operands */
#define XGETBV_LENGTH 3

struct patch {
    struct vm *vm;
    enum patches patches;
    int fd;
    struct evidence *evidence;
    uint64_t *pages; /* as in struct code_list */
    size_t page_count;
    uint64_t *blocks; /* that hold the copies, end to end */
    size_t copies;
};

/* Borrows `fd`, and reads nothing yet. False if memory ran out. Release it in any case. */
bool patch_create(struct patch *patch, struct vm *vm, enum patches patches, int fd,
                  uint64_t file_size);
/* No space maps the copies any more. Also takes a zeroed struct. */
void patch_destroy(struct patch *patch);

/* What is known of a range's pages. For PATCHES_LEAKS they are examined now, with no scan exit. */
struct code_list patch_list(struct patch *patch, uint64_t offset, uint64_t size);

/* Gathers the evidence for a page that is CODE_UNEXAMINED. False, with errno, if memory ran out. */
bool patch_examine(struct patch *patch, uint64_t offset);

/* Makes a page's copy at that physical address. The end of its block holds the copies' sites. */
void patch_page(const struct vm *vm, uint64_t physical, const struct code_page *page);

/* The byte that the closed view has patched in at an address, or 0. Any thread may ask. */
uint8_t patch_site_at(const struct paging *paging, uint64_t address);

#endif
