/*
 * QEMU's emulator lets the XSAVE family and `emms` pass CR0.TS, and the dynamic linker's lazy
 * binding uses the first. On such a host the ts gate has a closed view too, with only those sites.
 */
#ifndef VCPU_LEAKS_H
#define VCPU_LEAKS_H

#include "vcpu/gate/evidence.h"

#define LEAKS_NONE 2

/* As evidence_examine(), on the same file. LEAKS_NONE means that the page can run as it is. */
int leaks_examine(struct evidence *evidence, int fd, uint64_t offset, struct code_page *page);

#endif
