/*
 * A file that guests map. The patch gate's evidence belongs here, so it holds wherever and however
 * often the file is mapped, and outlasts the process that caused it to be gathered.
 */
#ifndef VMM_SOURCE_H
#define VMM_SOURCE_H

#include <sys/stat.h>

#include "vcpu/gate/patch.h"
#include "vmm/mm/memory.h"

struct source {
    struct memory *memory;
    TAILQ_ENTRY(source) link;
    uint64_t holds; /* one for each page that is mapped, and one for each other user */
    int fd;
    char *path;       /* as the first guest to map it saw it; NULL for shared anonymous memory */
    struct stat stat; /* at that time */
    bool writable;    /* shared mappings write to it */
    bool distrusted;  /* it may change, so its code stays closed whole */
    bool examined;
    struct patch patch;    /* from when it is first mapped as code behind the patch gate */
    struct budget *budget; /* that pays for shared anonymous memory */
};

/* These two return a source with one hold, or NULL with errno set. `fd` stays the caller's. */
struct source *source_open(struct memory *memory, int fd, const char *path, bool writable);
struct source *source_create(struct memory *memory, struct budget *budget, uint64_t size);

/* If shared mappings still write to the file, they take over a charge of `size` bytes for it. */
bool source_take_charge(struct memory *memory, const struct stat *file, struct budget *budget,
                        uint64_t size);

/* Both take NULL. */
void source_hold(struct source *source, uint64_t holds);
void source_release(struct source *source, uint64_t holds);

/* Frees the sources that only their evidence has kept, down to `kept` of them. */
void sources_trim(struct memory *memory, size_t kept);

/* Call before mapping it as code. False if memory ran out. */
bool source_prepare_code(struct source *source);

bool source_is_file(const struct source *source, dev_t device, ino_t inode);

/* Whether the file is as it was when it was opened. */
bool source_is_unchanged(const struct source *source);

/* The file's present size, in whole pages. */
uint64_t source_size(const struct source *source);

#endif
