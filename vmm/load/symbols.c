#include "vmm/load/symbols.h"

#include <gelf.h>
#include <stdio.h>

static bool find_address(Elf *elf, uint64_t offset, uint64_t *address)
{
    GElf_Phdr header;

    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type == PT_LOAD && offset - header.p_offset < header.p_filesz) {
            *address = header.p_vaddr + (offset - header.p_offset);
            return true;
        }
    }
    return false;
}

static bool find_function(Elf *elf, uint64_t address, struct symbol *found)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;
        Elf_Data *table;

        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) ||
            !(table = elf_getdata(section, NULL)))
            continue;
        for (int i = 0; gelf_getsym(table, i, &symbol); i++) {
            found->distance = address - symbol.st_value;
            if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || found->distance >= symbol.st_size)
                continue;

            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);

            return name && snprintf(found->name, sizeof(found->name), "%s", name) > 0;
        }
    }
    return false;
}

bool symbol_at(int fd, uint64_t offset, struct symbol *symbol)
{
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    uint64_t address;
    bool found = elf && find_address(elf, offset, &address) && find_function(elf, address, symbol);

    elf_end(elf);
    return found;
}
