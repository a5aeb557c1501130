/* What a program's section table tells: where its instructions are, and its functions' names. */
#include <errno.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "vmm/load/program.h"

static bool is_loaded_code(const struct program *program, uint64_t address, uint64_t size)
{
    for (size_t i = 0; i < program->segment_count; i++) {
        const struct segment *segment = &program->segments[i];

        if (address >= segment->start && address < segment->file_end)
            return (segment->rights & PROT_EXEC) && size <= segment->file_end - address;
    }
    return false;
}

static int by_address(const void *a, const void *b)
{
    const struct code_range *x = a, *y = b;

    return (x->address > y->address) - (x->address < y->address);
}

/* Fills `ranges`, and returns a doubt or NULL. */
static const char *find_code(struct program *program, struct code_range *ranges)
{
    size_t count = 0;
    bool has_entry = false;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(program->elf, section));) {
        GElf_Shdr header;

        if (!gelf_getshdr(section, &header))
            return "has a damaged section table";
        if (!(header.sh_flags & SHF_EXECINSTR) || !(header.sh_flags & SHF_ALLOC) || !header.sh_size)
            continue;

        uint64_t address = header.sh_addr + program->bias;

        if (!is_loaded_code(program, address, header.sh_size))
            return "has a code section outside its executable segments";
        ranges[count++] =
            (struct code_range){address, header.sh_size, program_image_at(program, address)};
        has_entry |= program->entry - address < header.sh_size;
    }
    qsort(ranges, count, sizeof(*ranges), by_address);
    for (size_t i = 1; i < count; i++)
        if (ranges[i].address < ranges[i - 1].address + ranges[i - 1].size)
            return "has code sections that overlap";
    program->code.range_count = count;
    return has_entry ? NULL : "starts outside its code sections";
}

static const char *find_writable_code(const struct program *program)
{
    for (size_t i = 0; i < program->segment_count; i++)
        if ((program->segments[i].rights & PROT_EXEC) && (program->segments[i].rights & PROT_WRITE))
            return "has a writable executable segment";
    return program->executable_stack ? "has an executable stack" : NULL;
}

bool program_scan(struct program *program)
{
    const char *doubt = find_writable_code(program);
    size_t sections = 0;

    if (!doubt && (elf_getshdrnum(program->elf, &sections) || sections <= 1))
        doubt = "has no section table";
    if (!doubt) {
        struct code_range *ranges = calloc(sections, sizeof(*ranges));

        if (!ranges)
            return false;
        program->code =
            (struct code){.ranges = ranges, .position_independent = program->position_independent};
        errno = 0;
        doubt = find_code(program, ranges);
        if (doubt && errno == ENOMEM)
            return false;
    }
    if (!doubt)
        return scan_code(&program->scan, &program->code);
    snprintf(program->scan.doubt, sizeof(program->scan.doubt), "%s", doubt);
    return true;
}

const char *program_function(const struct program *program, uint64_t address, uint64_t *offset)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(program->elf, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;
        Elf_Data *table;

        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB ||
            !(table = elf_getdata(section, NULL)))
            continue;
        for (int i = 0; gelf_getsym(table, i, &symbol); i++) {
            *offset = address - program->bias - symbol.st_value;
            if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && *offset < symbol.st_size)
                return elf_strptr(program->elf, header.sh_link, symbol.st_name);
        }
    }
    return NULL;
}
