#include "vcpu/gate/binary.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "vcpu/x86.h"

#define SIZE_READ_MAX (UINT64_C(1) << 30) /* the rest of a longer file is taken to be missing */
#define SECTIONS_MAX  1024
#define ADDRESS_END   (UINT64_C(1) << 56)

uint8_t *binary_shadow(const struct binary *binary)
{
    void *shadow = mmap(NULL, binary->size + PAGE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    return shadow == MAP_FAILED ? NULL : shadow;
}

void binary_free_shadow(const struct binary *binary, uint8_t *shadow)
{
    if (shadow)
        munmap(shadow, binary->size + PAGE);
}

static bool read_pages(struct binary *binary, uint64_t first, uint64_t end)
{
    uint64_t at = first * PAGE, stop = end * PAGE < binary->size ? end * PAGE : binary->size;

    while (at < stop) {
        ssize_t count = pread(binary->fd, binary->bytes + at, stop - at, (off_t)at);

        if (count > 0)
            at += (uint64_t)count;
        else if (count == 0 || errno != EINTR)
            return false;
    }
    memset(binary->page_is_read + first, true, end - first);
    return true;
}

const uint8_t *binary_read(struct binary *binary, uint64_t offset, uint64_t size)
{
    if (offset > binary->size || size > binary->size - offset)
        return NULL;
    for (uint64_t page = offset / PAGE; page * PAGE < offset + size; page++) {
        uint64_t first = page;

        while (page * PAGE < offset + size && !binary->page_is_read[page])
            page++;
        if (page > first && !read_pages(binary, first, page))
            return NULL;
    }
    return binary->bytes + offset;
}

const struct binary_segment *binary_segment_at(const struct binary *binary, uint64_t address)
{
    for (size_t i = 0; i < binary->segment_count; i++)
        if (address - binary->segments[i].address < binary->segments[i].size)
            return &binary->segments[i];
    return NULL;
}

const struct binary_segment *binary_code_at(const struct binary *binary, uint64_t address)
{
    const struct binary_segment *segment = binary_segment_at(binary, address);

    return segment && segment->executable ? segment : NULL;
}

const uint8_t *binary_at(struct binary *binary, uint64_t address, uint64_t size)
{
    const struct binary_segment *segment = binary_segment_at(binary, address);

    if (!segment || size > segment->size - (address - segment->address))
        return NULL;
    return binary_read(binary, segment->offset + (address - segment->address), size);
}

static bool overlap(uint64_t a, uint64_t a_size, uint64_t b, uint64_t b_size)
{
    return a < b + b_size && b < a + a_size;
}

static bool add_segment(struct binary *binary, const Elf64_Phdr *header)
{
    struct binary_segment new = {header->p_vaddr, header->p_offset, header->p_filesz,
                                 header->p_flags & PF_X};

    if (!new.size || new.offset >= binary->size)
        return true;
    if (new.size > binary->size - new.offset)
        new.size = binary->size - new.offset;
    if (binary->segment_count == BINARY_SEGMENTS_MAX || new.address >= ADDRESS_END)
        return false;
    for (size_t i = 0; i < binary->segment_count; i++) {
        const struct binary_segment *old = &binary->segments[i];

        if (overlap(old->address, old->size, new.address, new.size) ||
            (old->executable &&
             new.executable &&overlap(old->offset, old->size, new.offset, new.size)))
            return false;
    }
    binary->segments[binary->segment_count++] = new;
    return true;
}

static const void *read_headers(struct binary *binary, uint64_t offset, uint64_t size)
{
    return offset % sizeof(uint64_t) ? NULL : binary_read(binary, offset, size);
}

/* The compiler's own are among the first: only those with a priority come before them. */
static void add_hooks(struct binary *binary, const Elf64_Shdr *section)
{
    uint64_t count = section->sh_size / sizeof(*binary->hooks);

    if (count > BINARY_HOOKS_MAX / 2)
        count = BINARY_HOOKS_MAX / 2;

    const uint8_t *rows = binary_at(binary, section->sh_addr, count * sizeof(*binary->hooks));

    if (rows && binary->hook_count + count <= BINARY_HOOKS_MAX) {
        memcpy(binary->hooks + binary->hook_count, rows, count * sizeof(*binary->hooks));
        binary->hook_count += count;
    }
}

static bool parse(struct binary *binary)
{
    const Elf64_Ehdr *header = read_headers(binary, 0, sizeof(*header));

    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64 ||
        header->e_phentsize != sizeof(Elf64_Phdr))
        return false;
    binary->header = *header;

    const Elf64_Phdr *segments =
        read_headers(binary, header->e_phoff, header->e_phnum * sizeof(*segments));

    for (size_t i = 0; segments && i < header->e_phnum; i++) {
        if (segments[i].p_type == PT_LOAD && !add_segment(binary, &segments[i]))
            return false;
        if (segments[i].p_type == PT_GNU_EH_FRAME)
            binary->unwind_index = segments[i].p_vaddr;
    }
    if (header->e_shentsize == sizeof(Elf64_Shdr) && header->e_shnum <= SECTIONS_MAX &&
        header->e_shstrndx < header->e_shnum)
        binary->sections =
            read_headers(binary, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr));
    binary->section_count = binary->sections ? header->e_shnum : 0;
    for (size_t i = 0; i < binary->section_count; i++)
        if (binary->sections[i].sh_type == SHT_INIT_ARRAY ||
            binary->sections[i].sh_type == SHT_FINI_ARRAY)
            add_hooks(binary, &binary->sections[i]);
    return true;
}

bool binary_open(struct binary *binary, int fd)
{
    struct stat status;

    *binary = (struct binary){.fd = fd};
    if (fstat(fd, &status) == 0 && status.st_size > 0)
        binary->size = (uint64_t)status.st_size;
    if (binary->size > SIZE_READ_MAX)
        binary->size = SIZE_READ_MAX;
    binary->bytes = binary_shadow(binary);
    binary->page_is_read = calloc(binary->size / PAGE + 1, sizeof(bool));
    if (!binary->bytes || !binary->page_is_read)
        return false;
    if (!parse(binary))
        binary->segment_count = 0;
    return true;
}

void binary_close(struct binary *binary)
{
    binary_free_shadow(binary, binary->bytes);
    free(binary->page_is_read);
    *binary = (struct binary){0};
}

bool binary_section_is(struct binary *binary, const Elf64_Shdr *section, const char *prefix)
{
    uint64_t names = binary->sections[binary->header.e_shstrndx].sh_offset;
    const uint8_t *name = binary_read(binary, names + section->sh_name, strlen(prefix));

    return name && memcmp(name, prefix, strlen(prefix)) == 0;
}

static bool is_metadata(struct binary *binary, const Elf64_Shdr *section)
{
    if (section->sh_flags & SHF_EXECINSTR)
        return false;
    return section->sh_type != SHT_PROGBITS || !(section->sh_flags & SHF_ALLOC) ||
           binary_section_is(binary, section, ".eh_frame") ||
           binary_section_is(binary, section, ".gcc_except_table") ||
           binary_section_is(binary, section, ".got") ||
           binary_section_is(binary, section, ".interp");
}

uint64_t binary_metadata_end(struct binary *binary, uint64_t offset)
{
    const Elf64_Ehdr *header = &binary->header;
    uint64_t segments = header->e_phnum * sizeof(Elf64_Phdr);
    uint64_t sections = binary->section_count * sizeof(Elf64_Shdr), end = 0;

    if (offset < sizeof(*header))
        end = sizeof(*header);
    else if (offset - header->e_phoff < segments)
        end = header->e_phoff + segments;
    else if (offset - header->e_shoff < sections)
        end = header->e_shoff + sections;
    for (size_t i = 0; i < binary->section_count; i++) {
        const Elf64_Shdr *section = &binary->sections[i];

        if (section->sh_type == SHT_NOBITS || offset < section->sh_offset ||
            offset - section->sh_offset >= section->sh_size)
            continue;
        if (!is_metadata(binary, section) || section->sh_size > binary->size)
            return 0;
        end = section->sh_offset + section->sh_size;
    }
    return end;
}
