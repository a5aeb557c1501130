/*
 * The `patch` gate's copies of one file's code, in which each FPU instruction raises #UD. Every
 * space that maps the file shares them. Calls must not overlap with others on the same VM.
 */
#ifndef VCPU_PATCH_H
#define VCPU_PATCH_H

#include "vcpu/gate/evidence.h"
#include "vcpu/kvm/paging.h"

/*
 * `push es` and `pop es`, which 64-bit mode lacks. They fault, so RIP stays on the instruction.
 * With int3, KVM would not show a queued #BP when a timer interrupts it.
 */
#define TRAPPING_BYTE 0x06
#define XGETBV_BYTE   0x07 /* for `xgetbv`, which uses the FPU only with some operands */
#define XGETBV_LENGTH 3

struct patch {
    struct vm *vm;
    struct evidence *evidence;
    uint64_t *pages; /* as in struct code_list */
    size_t page_count;
    uint64_t *blocks; /* that hold the copies, end to end */
    size_t copies;
};

/* Borrows `fd`, and reads nothing yet. False if memory ran out. Release it in any case. */
bool patch_create(struct patch *patch, struct vm *vm, int fd, uint64_t file_size);
/* No space maps the copies any more. Also takes a zeroed struct. */
void patch_destroy(struct patch *patch);

/* What is known of the pages from that offset on. */
struct code_list patch_list(const struct patch *patch, uint64_t offset);

/* Gathers the evidence for a page that is CODE_UNEXAMINED. False, with errno, if memory ran out. */
bool patch_examine(struct patch *patch, uint64_t offset);

/* Turns a page's true bytes into its copy. */
void patch_page(uint8_t copy[PAGE], const struct code_page *page);

#endif
