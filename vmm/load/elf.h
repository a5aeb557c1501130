/* An ELF file's segments, read and checked as Linux would. */
#ifndef VMM_ELF_H
#define VMM_ELF_H

#include <limits.h>

#include "vcpu/failure.h"
#include "vmm/mm/source.h"

#define SEGMENTS_MAX 64

/* At the addresses in the file. */
struct segment {
    uint64_t start, end; /* whole pages */
    uint64_t file_end;   /* zeros follow */
    uint64_t offset;     /* of `start` */
    int rights;
};

struct elf {
    struct source *source;
    uint64_t entry, headers, header_count, alignment;
    bool position_independent, executable_stack;
    bool has_tls;
    struct segment segments[SEGMENTS_MAX]; /* in order, and apart */
    size_t segment_count;
    char interpreter[PATH_MAX]; /* or "" */
};

/* Reads `elf->source`. `name` is for messages. Returns 0, or the -errno that execve() would. */
int elf_read(struct elf *elf, const char *name, struct failure *failure);

#endif
