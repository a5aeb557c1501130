/* Telling a kernel from a program, so that the refusal can say what the file is. */
#ifndef VMM_KERNEL_H
#define VMM_KERNEL_H

#include "vmm/load/elf.h"

/* Such as "a Multiboot kernel", or NULL. Unless `has_segments`, it looks only at the file. */
const char *kernel_kind(const struct elf *elf, bool has_segments);

#endif
