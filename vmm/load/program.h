/* A static ELF program, read and checked once however many guests run it. */
#ifndef VMM_PROGRAM_H
#define VMM_PROGRAM_H

#include <libelf.h>
#include <sys/stat.h>

#include "vcpu/failure.h"
#include "vcpu/gate/patch.h"

#define SEGMENTS_MAX 64

/* Whole pages, at the addresses that the guest sees. */
struct segment {
    uint64_t start, file_end, end; /* zeros follow file_end */
    int rights;
};

struct program {
    int fd;
    Elf *elf;
    struct stat stat;
    uint64_t bias, entry, headers, header_count;
    bool position_independent, executable_stack;
    struct segment segments[SEGMENTS_MAX]; /* in order, and apart */
    size_t segment_count;
    /* The segments' contents, laid out by address from segments[0].start. Guests share its pages.
     */
    int image_fd;
    uint8_t *image;
    uint64_t image_size;
    /* From program_scan(). */
    struct code code;
    struct scan scan;
    struct patch patch;
};

/* Takes `fd`. `name` is for messages. Release with program_destroy() in any case. */
bool program_load(struct program *program, int fd, const char *name, struct failure *failure);
void program_destroy(struct program *program);

static inline uint8_t *program_image_at(const struct program *program, uint64_t address)
{
    return program->image + (address - program->segments[0].start);
}

/* Fills in `code` and `scan`, whose `doubt` says if the guest must be pinned. False: no memory. */
bool program_scan(struct program *program);

/* The function around `address`, and how far into it that is. NULL if there is no such symbol. */
const char *program_function(const struct program *program, uint64_t address, uint64_t *offset);

#endif
