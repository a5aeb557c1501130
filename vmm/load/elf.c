#include "vmm/load/elf.h"

#include <errno.h>
#include <gelf.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "vmm/load/kernel.h"

#define HEADERS_MAX   1024
#define ALIGNMENT_MAX (1 * GIB)
#define ADDRESS_MAX   (1 * TIB)
#define UPPER_HALF    (UINT64_C(1) << 63)

struct reader {
    struct elf *elf;
    const char *name;
    struct failure *failure;
    Elf *file;
    GElf_Ehdr header;
    GElf_Phdr last_load;
    bool has_entry;
};

#define refuse(reader, format, ...) \
    fail_as((reader)->failure, FAILURE_NOT_RUNNABLE, "%s: " format, (reader)->name, ##__VA_ARGS__)

static bool refuse_kernel(const struct reader *reader, const char *kind)
{
    return refuse(reader,
                  "is %s, and a guest is a Linux program. Boot a kernel with QEMU or Firecracker; "
                  "to try the policies inside one, embed libvfpu, as fpu/examples/kernel does",
                  kind);
}

static bool read_header(struct reader *reader)
{
    struct elf *elf = reader->elf;
    const GElf_Ehdr *header = &reader->header;
    char magic[SELFMAG + 1] = {0};

    if (pread(elf->source->fd, magic, sizeof(magic), 0) < 0)
        return refuse(reader, "cannot be read: %m");
    if (memcmp(magic, "\xef\xbb\xbf#!", sizeof(magic)) == 0)
        return refuse(reader, "has a byte-order mark before its #!; save it without one");
    if (memcmp(magic, ELFMAG, SELFMAG) != 0)
        return refuse(reader, "is not an ELF file, nor a script that starts with #!");
    elf_version(EV_CURRENT);
    errno = 0;
    reader->file = elf_begin(elf->source->fd, ELF_C_READ, NULL);
    if (!reader->file && errno == ENOMEM)
        return fail_memory(reader->failure);
    if (!reader->file || !gelf_getehdr(reader->file, &reader->header))
        return refuse(reader, "its ELF header is damaged or cut short");
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_machine != EM_X86_64)
        return refuse(reader, "is not for 64-bit x86; a guest is an x86-64 Linux program");
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return refuse(reader, "is an ELF file, but no executable; link it first");
    if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > HEADERS_MAX)
        return refuse(reader, "its program headers are damaged, or past the limit of %d segments",
                      SEGMENTS_MAX);
    elf->position_independent = header->e_type == ET_DYN;
    elf->header_count = header->e_phnum;
    elf->entry = header->e_entry;
    elf->alignment = PAGE;
    return true;
}

static bool lies_in_file(const struct reader *reader, const GElf_Phdr *header)
{
    uint64_t size = (uint64_t)reader->elf->source->stat.st_size;

    return !header->p_filesz ||
           (header->p_offset <= size && header->p_filesz <= size - header->p_offset);
}

static bool check_load(const struct reader *reader, const GElf_Phdr *load)
{
    if (reader->elf->segment_count == SEGMENTS_MAX)
        return refuse(reader, "has more than the limit of %d loadable segments", SEGMENTS_MAX);
    if (!lies_in_file(reader, load))
        return refuse(reader, "is cut short: a segment lies past the end of the file");
    if (load->p_vaddr >= UPPER_HALF)
        return refuse_kernel(reader, "a kernel, with a segment in the upper half of memory");
    if (load->p_vaddr > ADDRESS_MAX || load->p_memsz > ADDRESS_MAX - load->p_vaddr)
        return refuse(reader, "does not fit: it has a segment of %#" PRIx64 " bytes at %#" PRIx64,
                      load->p_memsz, load->p_vaddr);
    if (load->p_filesz > load->p_memsz ||
        (load->p_filesz && (load->p_vaddr - load->p_offset) % PAGE) ||
        load->p_vaddr < reader->last_load.p_vaddr + reader->last_load.p_memsz)
        return refuse(reader, "its segment at %#" PRIx64 " is damaged, or overlaps another",
                      load->p_vaddr);
    return true;
}

static void add_load(struct reader *reader, const GElf_Phdr *load)
{
    struct elf *elf = reader->elf;
    struct segment *segment = &elf->segments[elf->segment_count++];
    uint64_t start = round_down(load->p_vaddr, PAGE), file_end = load->p_vaddr + load->p_filesz;

    /* A segment gets the whole pages of the file around it, but zeros where its variables begin. */
    *segment = (struct segment){
        .start = start,
        .end = round_up(load->p_vaddr + load->p_memsz, PAGE),
        .file_end = !load->p_filesz                   ? start
                    : load->p_memsz == load->p_filesz ? round_up(file_end, PAGE)
                                                      : file_end,
        .offset = round_down(load->p_offset, PAGE),
        .rights = (load->p_flags & PF_R ? PROT_READ : 0) | (load->p_flags & PF_W ? PROT_WRITE : 0) |
                  (load->p_flags & PF_X ? PROT_EXEC : 0),
    };
    /* A page that two segments share is the later one's. */
    if (segment > elf->segments) {
        segment[-1].end = min_u64(segment[-1].end, start);
        segment[-1].file_end = min_u64(segment[-1].file_end, start);
    }
    if (load->p_align <= ALIGNMENT_MAX && !(load->p_align & (load->p_align - 1)))
        elf->alignment = max_u64(elf->alignment, load->p_align);
    if (reader->header.e_phoff - load->p_offset < load->p_filesz)
        elf->headers = load->p_vaddr + (reader->header.e_phoff - load->p_offset);
    reader->has_entry |= (load->p_flags & PF_X) && elf->entry - load->p_vaddr < load->p_filesz;
    reader->last_load = *load;
}

static bool read_interpreter(const struct reader *reader, const GElf_Phdr *header)
{
    char *name = reader->elf->interpreter;
    uint64_t size = header->p_filesz;

    if (size < 2 || size > PATH_MAX || !lies_in_file(reader, header) ||
        pread(reader->elf->source->fd, name, size, (off_t)header->p_offset) != (ssize_t)size ||
        !name[0] || name[size - 1])
        return refuse(reader, "the name of its interpreter is damaged or cut short");
    return true;
}

static bool read_program_headers(struct reader *reader)
{
    struct elf *elf = reader->elf;

    for (int i = 0; i < reader->header.e_phnum; i++) {
        GElf_Phdr header;

        errno = 0;
        if (!gelf_getphdr(reader->file, i, &header))
            return errno == ENOMEM ? fail_memory(reader->failure)
                                   : refuse(reader, "its program headers are damaged or cut short");
        if (header.p_type == PT_INTERP && !elf->interpreter[0] &&
            !read_interpreter(reader, &header))
            return false;
        if (header.p_type == PT_GNU_STACK)
            elf->executable_stack = header.p_flags & PF_X;
        elf->has_tls |= header.p_type == PT_TLS;
        if (header.p_type != PT_LOAD || !header.p_memsz)
            continue;
        if (!check_load(reader, &header))
            return false;
        add_load(reader, &header);
    }
    if (!reader->has_entry || !elf->entry)
        return refuse(reader, "has no entry point in its code; is it a shared library?");
    if (!elf->position_independent && elf->segments[0].start == 0)
        return refuse(reader, "does not fit: it has a segment at address 0");
    return true;
}

int elf_read(struct elf *elf, const char *name, struct failure *failure)
{
    struct reader reader = {.elf = elf, .name = name, .failure = failure};
    bool ok = read_header(&reader) && read_program_headers(&reader);

    elf_end(reader.file);
    if (!ok && failure->kind == FAILURE_MONITOR)
        return -ENOMEM;

    /* Only libc brings these two, and a program that holds a kernel as data is no kernel. */
    const char *kind = ok && (elf->interpreter[0] || elf->has_tls) ? NULL : kernel_kind(elf, ok);

    return (kind ? refuse_kernel(&reader, kind) : ok) ? 0 : -ENOEXEC;
}
