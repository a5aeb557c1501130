/*
 * A private copy of an ELF file, read a page at a time as it is needed. What has been read never
 * changes, whatever happens to the file. Addresses are the file's own, before any relocation.
 */
#ifndef VCPU_BINARY_H
#define VCPU_BINARY_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BINARY_SEGMENTS_MAX 16
#define BINARY_HOOKS_MAX    16

struct binary {
    int fd;
    uint64_t size;
    uint8_t *bytes;
    bool *page_is_read;

    Elf64_Ehdr header;
    struct binary_segment {
        uint64_t address, offset, size;
        bool executable;
    } segments[BINARY_SEGMENTS_MAX]; /* none, unless this is a sound x86-64 program or library */
    size_t segment_count;
    uint64_t unwind_index; /* the address of .eh_frame_hdr, or 0 */
    const Elf64_Shdr *sections;
    size_t section_count;
    uint64_t hooks[BINARY_HOOKS_MAX]; /* the first functions of .init_array and .fini_array */
    size_t hook_count;
};

/* Borrows `fd`. False if memory ran out. Release with binary_close() in any case. */
bool binary_open(struct binary *binary, int fd);
void binary_close(struct binary *binary);

/* By offset and by address. NULL unless all of the bytes are there. They last until it is closed.
 */
const uint8_t *binary_read(struct binary *binary, uint64_t offset, uint64_t size);
const uint8_t *binary_at(struct binary *binary, uint64_t address, uint64_t size);

/* The segment, and the executable segment, that holds the address; or NULL. */
const struct binary_segment *binary_segment_at(const struct binary *binary, uint64_t address);
const struct binary_segment *binary_code_at(const struct binary *binary, uint64_t address);

/* Whether the section's name starts so. */
bool binary_section_is(struct binary *binary, const Elf64_Shdr *section, const char *prefix);

/*
 * If the byte at `offset` belongs to a header, or to a table that tools wrote for other tools, the
 * offset at which that ends. Otherwise 0.
 */
uint64_t binary_metadata_end(struct binary *binary, uint64_t offset);

/* A byte of zero for each of the file's, which costs memory once it is touched. NULL on failure. */
uint8_t *binary_shadow(const struct binary *binary);
/* Takes NULL. */
void binary_free_shadow(const struct binary *binary, uint8_t *shadow);

#endif
