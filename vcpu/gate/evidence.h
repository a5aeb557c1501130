/*
 * Decides, a page at a time, where a file's FPU instructions are, or that this cannot be known.
 * docs/gates.md has the rules. The file may hold anything, and may change or shrink at any moment.
 * A page's result depends on the file alone, not on which pages were examined before.
 */
#ifndef VCPU_EVIDENCE_H
#define VCPU_EVIDENCE_H

#include "vcpu/x86.h"

/* What is known of one file's code. Calls on one of these must not overlap. */
struct evidence;

struct code_page {
    uint8_t bytes[PAGE];       /* as examined: the caller compares them with what the guest has */
    uint64_t sites[PAGE / 64]; /* a bit for each byte at which an FPU instruction starts */
};

/* Borrows `fd`, and reads nothing yet. NULL if memory ran out. */
struct evidence *evidence_create(int fd);
/* Takes NULL. */
void evidence_destroy(struct evidence *evidence);

/*
 * Examines the page at that offset in the file. Returns 1 if there is evidence, and fills `page`,
 * with zeros past the file's end; 0 if the page stays closed whole; -1 if memory ran out.
 * Bytes outside the executable segments are taken never to run.
 */
int evidence_examine(struct evidence *evidence, uint64_t offset, struct code_page *page);

#endif
