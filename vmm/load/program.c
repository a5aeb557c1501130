/* Reading a program's segments, as Linux would map them. */
#include "vmm/load/program.h"

#include <errno.h>
#include <gelf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HEADERS_MAX   1024
#define PIE_BIAS      (4 * MIB)
#define ALIGNMENT_MAX (1 * GIB)
#define ADDRESS_MAX   (1 * TIB)
#define IMAGE_MAX     (4 * GIB) /* from the first byte that the file gives to the last */

struct loader {
    struct program *program;
    const char *name;
    struct failure *failure;
    GElf_Ehdr header;
    GElf_Phdr loads[SEGMENTS_MAX];
};

#define refuse(loader, format, ...) \
    fail_as((loader)->failure, FAILURE_NOT_RUNNABLE, "%s: " format, (loader)->name, ##__VA_ARGS__)

static bool read_header(struct loader *loader)
{
    struct program *program = loader->program;
    const GElf_Ehdr *header = &loader->header;
    char magic[SELFMAG] = {0};

    if (!S_ISREG(program->stat.st_mode))
        return refuse(loader, "is %s, not a program",
                      S_ISDIR(program->stat.st_mode) ? "a folder" : "a special file");
    if (pread(program->fd, magic, sizeof(magic), 0) < 0)
        return refuse(loader, "cannot be read: %m");
    if (memcmp(magic, ELFMAG, SELFMAG) != 0)
        return refuse(loader, "is %s; a guest is a static x86-64 Linux program",
                      memcmp(magic, "#!", 2) == 0 ? "a script, not an ELF file"
                                                  : "not an ELF file");
    elf_version(EV_CURRENT);
    errno = 0;
    program->elf = elf_begin(program->fd, ELF_C_READ, NULL);
    if (!program->elf && errno == ENOMEM)
        return fail_memory(loader->failure);
    if (!program->elf || !gelf_getehdr(program->elf, &loader->header))
        return refuse(loader, "its ELF header is damaged or cut short");
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_machine != EM_X86_64)
        return refuse(loader, "is not for 64-bit x86; a guest is a static x86-64 Linux program");
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return refuse(loader, "is an ELF file, but no executable; link it with -static");
    if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > HEADERS_MAX)
        return refuse(loader, "its program headers are damaged, or past the limit of %d segments",
                      SEGMENTS_MAX);
    program->position_independent = header->e_type == ET_DYN;
    program->header_count = header->e_phnum;
    return true;
}

static bool add_load(struct loader *loader, const GElf_Phdr *load)
{
    struct program *program = loader->program;
    const GElf_Phdr *last =
        program->segment_count ? &loader->loads[program->segment_count - 1] : NULL;
    uint64_t file_size = (uint64_t)program->stat.st_size;

    if (program->segment_count == SEGMENTS_MAX)
        return refuse(loader, "has more than the limit of %d loadable segments", SEGMENTS_MAX);
    if (load->p_filesz &&
        (load->p_offset > file_size || load->p_filesz > file_size - load->p_offset))
        return refuse(loader, "is cut short: a segment lies past the end of the file");
    if (load->p_vaddr > ADDRESS_MAX || load->p_memsz > ADDRESS_MAX)
        return refuse(loader,
                      "does not fit: it has a segment of %#" PRIx64 " bytes at %#" PRIx64
                      ", and a guest is a Linux program, not a kernel",
                      load->p_memsz, load->p_vaddr);
    if (load->p_filesz > load->p_memsz ||
        (load->p_filesz && (load->p_vaddr - load->p_offset) % PAGE) ||
        (last && load->p_vaddr < last->p_vaddr + last->p_memsz))
        return refuse(loader, "its segment at %#" PRIx64 " is damaged, or overlaps another",
                      load->p_vaddr);
    if (program->position_independent && load->p_align <= ALIGNMENT_MAX &&
        !(load->p_align & (load->p_align - 1)))
        program->bias = max_u64(program->bias, load->p_align);
    loader->loads[program->segment_count++] = *load;
    return true;
}

static bool read_program_headers(struct loader *loader)
{
    struct program *program = loader->program;

    program->bias = program->position_independent ? PIE_BIAS : 0;
    for (int i = 0; i < loader->header.e_phnum; i++) {
        GElf_Phdr header;

        errno = 0;
        if (!gelf_getphdr(program->elf, i, &header))
            return errno == ENOMEM ? fail_memory(loader->failure)
                                   : refuse(loader, "its program headers are damaged or cut short");
        if (header.p_type == PT_INTERP)
            return refuse(loader, "is dynamically linked; a guest must be static, so link it with "
                                  "-static or -static-pie");
        if (header.p_type == PT_GNU_STACK)
            program->executable_stack = header.p_flags & PF_X;
        if (header.p_type == PT_LOAD && header.p_memsz && !add_load(loader, &header))
            return false;
    }
    return true;
}

static bool place_segments(struct loader *loader)
{
    struct program *program = loader->program;
    bool has_entry = false;

    program->entry = loader->header.e_entry + program->bias;
    for (size_t i = 0; i < program->segment_count; i++) {
        const GElf_Phdr *load = &loader->loads[i];
        struct segment *segment = &program->segments[i];
        uint64_t address = load->p_vaddr + program->bias;

        *segment = (struct segment){
            .start = round_down(address, PAGE),
            .file_end = round_up(address + load->p_filesz, PAGE),
            .end = round_up(address + load->p_memsz, PAGE),
            .rights = (load->p_flags & PF_R ? PROT_READ : 0) |
                      (load->p_flags & PF_W ? PROT_WRITE : 0) |
                      (load->p_flags & PF_X ? PROT_EXEC : 0),
        };
        /* A page that two segments share is the later one's. */
        if (i > 0) {
            segment[-1].end = min_u64(segment[-1].end, segment->start);
            segment[-1].file_end = min_u64(segment[-1].file_end, segment->start);
        }
        if (loader->header.e_phoff - load->p_offset < load->p_filesz)
            program->headers = address + (loader->header.e_phoff - load->p_offset);
        has_entry |= (load->p_flags & PF_X) && program->entry - address < load->p_memsz;
        program->image_size = segment->file_end - program->segments[0].start;
    }
    if (!has_entry || !program->image_size)
        return refuse(loader, "has no entry point in its code; is it a shared library?");
    if (program->segments[0].start == 0)
        return refuse(loader, "does not fit: it has a segment at address 0");
    if (program->image_size > IMAGE_MAX)
        return refuse(loader, "does not fit: its segments span more than the limit of %d GiB",
                      (int)(IMAGE_MAX / GIB));
    return true;
}

/* A segment gets the whole pages of the file around it, but zeros where its variables begin. */
static bool read_segment(const struct loader *loader, size_t index)
{
    const struct program *program = loader->program;
    const GElf_Phdr *load = &loader->loads[index];
    const struct segment *segment = &program->segments[index];
    uint64_t head = load->p_vaddr % PAGE;
    uint64_t size = segment->file_end - segment->start;

    if (load->p_memsz > load->p_filesz)
        size = min_u64(size, load->p_filesz ? head + load->p_filesz : 0);
    for (uint64_t done = 0; done < size;) {
        ssize_t got = pread(program->fd, program_image_at(program, segment->start + done),
                            size - done, (off_t)(load->p_offset - head + done));

        if (got < 0)
            return refuse(loader, "cannot be read: %m");
        if (got == 0)
            break;
        done += (uint64_t)got;
    }
    return true;
}

static bool build_image(const struct loader *loader)
{
    struct program *program = loader->program;
    void *image = MAP_FAILED;

    program->image_fd = memfd_create("fpuvm-image", MFD_CLOEXEC);
    if (program->image_fd >= 0 && ftruncate(program->image_fd, (off_t)program->image_size) == 0)
        image = mmap(NULL, program->image_size, PROT_READ | PROT_WRITE, MAP_SHARED,
                     program->image_fd, 0);
    if (image == MAP_FAILED)
        return fail(loader->failure, "%s: no room for its image: %m", loader->name);
    program->image = image;
    for (size_t i = 0; i < program->segment_count; i++)
        if (!read_segment(loader, i))
            return false;
    return true;
}

bool program_load(struct program *program, int fd, const char *name, struct failure *failure)
{
    struct loader loader = {.program = program, .name = name, .failure = failure};

    *program = (struct program){.fd = fd, .image_fd = -1};
    if (fstat(fd, &program->stat))
        return refuse(&loader, "cannot be read: %m");
    return read_header(&loader) && read_program_headers(&loader) && place_segments(&loader) &&
           build_image(&loader);
}

void program_destroy(struct program *program)
{
    patch_destroy(&program->patch);
    scan_free(&program->scan);
    free((void *)program->code.ranges);
    if (program->image)
        munmap(program->image, program->image_size);
    if (program->image_fd >= 0)
        close(program->image_fd);
    elf_end(program->elf);
    close(program->fd);
}
