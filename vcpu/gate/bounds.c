#include "vcpu/gate/bounds.h"

#include <stdlib.h>
#include <string.h>

#include "fpu/core/count_of.h"

/* The start of an entry in .eh_frame, with the pointers that every x86-64 toolchain writes. */
struct frame_entry {
    uint32_t length, parent; /* an entry with no parent describes no function */
    int32_t start;           /* relative to itself */
    uint32_t size;
};

/* .eh_frame_hdr. Its rows are sorted, and relative to its own start. */
struct unwind_index {
    uint8_t version, frames_encoding, count_encoding, row_encoding;
    int32_t frames;
    uint32_t count;
};

struct unwind_row {
    int32_t start, entry;
};

enum {
    ENCODING_UDATA4 = 0x03,
    ENCODING_PCREL_SDATA4 = 0x1b,
    ENCODING_DATAREL_SDATA4 = 0x3b
};

/* The start of Go's table of functions, since Go 1.18. Stripping leaves it. */
struct go_header {
    uint32_t magic, sizes;
    uint64_t function_count, file_count, text, other_tables[4], rows;
};

struct go_row {
    uint32_t start, details;
};

#define GO_1_18 0xfffffff0
#define GO_1_20 0xfffffff1

static bool copy_at(struct binary *binary, uint64_t address, void *to, size_t size)
{
    const uint8_t *from = binary_at(binary, address, size);

    if (from)
        memcpy(to, from, size);
    return from;
}

/* Keeps the side of `boundary` that holds `address`. */
static void cut(struct stretch *stretch, uint64_t address, uint64_t boundary)
{
    if (boundary <= address && boundary > stretch->start)
        stretch->start = boundary;
    if (boundary > address && boundary < stretch->end)
        stretch->end = boundary;
}

/* For the last function that starts at or before `address`, once the next has cut the stretch. */
static void settle(struct stretch *stretch, uint64_t address, struct function function)
{
    cut(stretch, address, function.end);
    if (stretch->start == function.start && address < function.end)
        stretch->kind = STRETCH_FUNCTION;
}

static struct function function_of(const struct frame_entry *entry, uint64_t address)
{
    uint64_t start = address + offsetof(struct frame_entry, start) + (uint64_t)entry->start;
    bool valid = entry->parent && entry->length >= sizeof(*entry) - sizeof(entry->length) &&
                 entry->size <= INT32_MAX;

    return (struct function){start, valid ? start + entry->size : start};
}

/* False if there is no index that we can read. Cutting at each probe makes disorder harmless. */
static bool search_index(struct binary *binary, uint64_t address, struct stretch *stretch)
{
    uint64_t base = binary->unwind_index, found = 0;
    struct unwind_index index;
    struct unwind_row row;
    struct frame_entry entry;

    if (!base || !copy_at(binary, base, &index, sizeof(index)) || index.version != 1 ||
        index.frames_encoding != ENCODING_PCREL_SDATA4 || index.count_encoding != ENCODING_UDATA4 ||
        index.row_encoding != ENCODING_DATAREL_SDATA4)
        return false;
    for (uint64_t low = 0, high = index.count; low < high;) {
        uint64_t middle = (low + high) / 2;

        if (!copy_at(binary, base + sizeof(index) + middle * sizeof(row), &row, sizeof(row)))
            return true;
        cut(stretch, address, base + (uint64_t)row.start);
        if (base + (uint64_t)row.start > address) {
            high = middle;
        } else {
            low = middle + 1;
            found = base + (uint64_t)row.entry;
        }
    }
    if (found && copy_at(binary, found, &entry, sizeof(entry)))
        settle(stretch, address, function_of(&entry, found));
    return true;
}

static void search_list(const struct function_list *list, uint64_t address, struct stretch *stretch)
{
    size_t low = 0;

    for (size_t high = list->count; low < high;) {
        size_t middle = (low + high) / 2;

        cut(stretch, address, list->functions[middle].start);
        if (list->functions[middle].start > address)
            high = middle;
        else
            low = middle + 1;
    }
    if (low)
        settle(stretch, address, list->functions[low - 1]);
}

static bool add(struct function_list *list, const struct binary *binary, struct function function)
{
    if (function.end <= function.start || !binary_code_at(binary, function.start))
        return true;
    if (list->count == list->capacity) {
        size_t capacity = list->capacity ? 2 * list->capacity : 256;
        struct function *functions = reallocarray(list->functions, capacity, sizeof(*functions));

        if (!functions)
            return false;
        list->functions = functions;
        list->capacity = capacity;
    }
    list->functions[list->count++] = function;
    return true;
}

static int by_start_then_end(const void *a, const void *b)
{
    const struct function *x = a, *y = b;

    if (x->start != y->start)
        return x->start > y->start ? 1 : -1;
    return (x->end > y->end) - (x->end < y->end);
}

static bool finish(struct function_list *list, bool ok)
{
    if (!ok)
        list->count = 0;
    if (list->count)
        qsort(list->functions, list->count, sizeof(*list->functions), by_start_then_end);
    list->made = ok;
    return ok;
}

static const Elf64_Shdr *section_named(struct binary *binary, const char *name)
{
    for (size_t i = 0; i < binary->section_count; i++)
        if (binary_section_is(binary, &binary->sections[i], name) &&
            !binary_section_is(binary, &binary->sections[i], ".eh_frame_hdr"))
            return &binary->sections[i];
    return NULL;
}

static bool add_frames(struct function_list *list, struct binary *binary)
{
    const Elf64_Shdr *section = section_named(binary, ".eh_frame");
    const uint8_t *bytes = section ? binary_at(binary, section->sh_addr, section->sh_size) : NULL;
    struct frame_entry entry;

    for (uint64_t at = 0; bytes && at + sizeof(entry) <= section->sh_size;
         at += sizeof(entry.length) + entry.length) {
        memcpy(&entry, bytes + at, sizeof(entry));
        if (!add(list, binary, function_of(&entry, section->sh_addr + at)))
            return false;
    }
    return true;
}

static bool add_symbols(struct function_list *list, struct binary *binary, uint32_t type)
{
    const Elf64_Shdr *section = NULL;
    Elf64_Sym symbol;

    for (size_t i = 0; i < binary->section_count; i++)
        if (binary->sections[i].sh_type == type)
            section = &binary->sections[i];

    const uint8_t *bytes =
        section ? binary_read(binary, section->sh_offset, section->sh_size) : NULL;

    for (uint64_t at = 0; bytes && at + sizeof(symbol) <= section->sh_size; at += sizeof(symbol)) {
        memcpy(&symbol, bytes + at, sizeof(symbol));
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
            !add(list, binary,
                 (struct function){symbol.st_value, symbol.st_value + symbol.st_size}))
            return false;
    }
    return true;
}

static bool add_go_functions(struct function_list *list, struct binary *binary)
{
    const Elf64_Shdr *section = section_named(binary, ".gopclntab");
    struct go_header header;
    struct go_row rows[2];

    if (!section)
        section = section_named(binary, ".data.rel.ro.gopclntab");
    if (!section || !copy_at(binary, section->sh_addr, &header, sizeof(header)) ||
        (header.magic != GO_1_18 && header.magic != GO_1_20) ||
        !binary_code_at(binary, header.text))
        return true;
    for (uint64_t i = 0; i < header.function_count; i++) {
        if (!copy_at(binary, section->sh_addr + header.rows + i * sizeof(*rows), rows,
                     sizeof(rows)))
            break;
        if (!add(list, binary,
                 (struct function){header.text + rows[0].start, header.text + rows[1].start}))
            return false;
    }
    return true;
}

bool bounds_by_unwinding(struct bounds *bounds, struct binary *binary, uint64_t address,
                         struct stretch *stretch)
{
    struct function_list *list = &bounds->unwound;

    if (search_index(binary, address, stretch))
        return true;
    if (!list->made && !finish(list, add_frames(list, binary)))
        return false;
    search_list(list, address, stretch);
    return true;
}

/* What a linker makes of stubs, or puts together from pieces. */
static bool is_one_function(struct binary *binary, const Elf64_Shdr *section)
{
    static const char *const names[] = {".plt", ".iplt", ".init", ".fini"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (binary_section_is(binary, section, names[i]))
            return true;
    return false;
}

bool bounds_by_names(struct bounds *bounds, struct binary *binary, uint64_t address,
                     struct stretch *stretch)
{
    struct function_list *list = &bounds->named;
    const Elf64_Shdr *home = NULL;

    for (size_t i = 0; i < binary->section_count; i++) {
        const Elf64_Shdr *section = &binary->sections[i];

        if (!(section->sh_flags & SHF_EXECINSTR))
            continue;
        cut(stretch, address, section->sh_addr);
        cut(stretch, address, section->sh_addr + section->sh_size);
        if (address >= section->sh_addr && address < section->sh_addr + section->sh_size)
            home = section;
    }
    if (!home) {
        stretch->kind = binary->section_count ? STRETCH_DATA : STRETCH_GAP;
        return true;
    }
    if (stretch->start == home->sh_addr && is_one_function(binary, home)) {
        stretch->kind = STRETCH_FUNCTION;
        return true;
    }
    if (!list->made &&
        !finish(list, add_symbols(list, binary, SHT_SYMTAB) &&
                          add_symbols(list, binary, SHT_DYNSYM) && add_go_functions(list, binary)))
        return false;
    search_list(list, address, stretch);
    return true;
}

void bounds_free(struct bounds *bounds)
{
    free(bounds->unwound.functions);
    free(bounds->named.functions);
    *bounds = (struct bounds){0};
}
